"""A comparison as rows of text for people, and as plain data for programs."""

import math
from statistics import fmean
from typing import Any

import numpy as np

from bellmark.envs.atari_scores import human_normalised, published_scores
from bellmark.experiments.comparison import Comparison, Panel
from bellmark.experiments.statistics import Estimate

Rows = list[list[str]]


def scores_table(panel: Panel) -> Rows:
    rows = [["Method", "IQM", "95% interval", "Mean", "Runs", *["Steps", "Seconds"] * bool(panel.entries)]]
    for method, estimate in panel.iqm.items():
        scores = panel.scores[method]
        mean, runs = fmean(map(np.mean, scores)), sum(map(len, scores))
        rows.append([method, f"{estimate.value:,.5g}", _interval(estimate, ",.5g"), f"{mean:,.5g}", f"{runs:,}"])
        if totals := [entry.standing.totals for entry in panel.entries.get(method, ())]:
            rows[-1] += [f"{fmean(t.steps for t in totals):,.0f}", f"{fmean(t.seconds for t in totals):,.1f}"]
    return rows


def improvements_table(panel: Panel) -> Rows:
    rows = [
        [first, second, f"{chance.value:.0%}", _interval(chance, ".0%"), f"{p_value:.2g}", verdict]
        for first, second, chance, p_value, verdict in panel.improvements
    ]
    return rows and [["A run of", "beats one of", "Chance", "95% interval", "p", "Verdict"], *rows]


def atari_table(comparison: Comparison) -> Rows:
    """Each game's mean score beside the Nature paper's, and under them the median and the mean over the games."""
    games = [panel for panel in comparison.panels if panel.rom in published_scores()]
    methods = list(dict.fromkeys(method for panel in games for method in panel.scores))
    names = ["DQN (Nature, 2015)", *methods]
    rows = [["Game", "Random", "Human", *(word for name in names for word in (name, "Normalised"))]]
    shares: dict[int, list[Any]] = {}
    for panel in games:
        published = published_scores()[rom := str(panel.rom)]
        scores = [published["dqn_2015"], *(float(np.mean(panel.scores.get(method, math.nan))) for method in methods)]
        rows.append([panel.title, f"{published['random']:,g}", f"{published['human']:,g}"])
        for column, score in enumerate(scores):
            shares.setdefault(column, []).append(share := human_normalised(rom, score))
            rows[-1] += ["", ""] if math.isnan(score) else [f"{score:,.6g}", f"{share:.1%}"]
    for name, summary in (("Median", np.nanmedian), ("Mean", np.nanmean)) if len(games) > 1 else ():
        rows.append([name, "", "", *(word for own in shares.values() for word in ("", f"{summary(own):.1%}"))])
    return rows if games else []


def settings_table(comparison: Comparison) -> Rows:
    methods = comparison.methods
    rows = [[name, *(values.get(method, "") for method in methods)] for name, values in comparison.settings.items()]
    return rows and [["Setting", *methods], *rows]


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "environments": {panel.title: _panel_json(panel) for panel in comparison.panels},
        "pooled": comparison.pooled and _panel_json(comparison.pooled),
        "settings": comparison.settings,
        "notes": comparison.notes,
    }


def columns(comparison: Comparison) -> dict[str, list[Any]]:
    """One row for each run, with its method's summary in its environment."""
    names = ("environment", "method", "seed", "score", "measure", "human_normalised", "steps", "seconds")
    names += ("iqm", "iqm_low", "iqm_high", "folder")  # type: ignore[assignment]
    rows = []
    for panel in comparison.panels:
        for method, entries in panel.entries.items():
            summary = [None if math.isnan(number) else float(number) for number in panel.iqm[method]]
            for entry, score in zip(entries, panel.scores[method][0].tolist(), strict=True):
                totals, share = entry.standing.totals, human_normalised(panel.rom or "", score)
                run = entry.settings["seed"], score, panel.kind, share, totals.steps, round(totals.seconds, 3)
                rows.append((panel.title, method, *run, *summary, str(entry.folder)))
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _panel_json(panel: Panel) -> dict[str, Any]:
    methods = {
        method: {
            "iqm": float(iqm.value),
            "interval": _ends(iqm),
            "scores": np.concatenate(panel.scores[method]).tolist(),
        }
        for method, iqm in panel.iqm.items()
    }
    improvements = [
        one._asdict() | {"probability": float(one.probability.value), "interval": _ends(one.probability)}
        for one in panel.improvements
    ]
    return {"measure": panel.kind, "minimise": panel.minimise, "methods": methods, "improvements": improvements}


def _ends(estimate: Estimate) -> list[float] | None:
    return None if math.isnan(estimate.low) else [float(estimate.low), float(estimate.high)]


def _interval(estimate: Estimate, form: str) -> str:
    return "none from one seed" if math.isnan(estimate.low) else f"{estimate.low:{form}} to {estimate.high:{form}}"
