"""What many runs say about their methods: in each environment, and over all that can be put on one scale."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, some_names, unknown_name
from bellmark.core.files import exists
from bellmark.envs.atari_scores import published_scores
from bellmark.envs.source import recipe_for
from bellmark.experiments import statistics
from bellmark.experiments.entries import Entry, differing_settings, read_entries, run_folders
from bellmark.experiments.scores import Reopening, Score, kept_score, score_of
from bellmark.experiments.settings import Measure
from bellmark.experiments.statistics import Estimate
from bellmark.runs.folder import LAST
from bellmark.runs.progress import Display

LEVEL = 0.05
# With more methods than this, each is set only against the best.
MOST_PAIRED = 6
# From three runs, a 95% bootstrap interval holds the truth only about three times in four.
RUNS_FOR_AN_INTERVAL = 5
BETTER, UNCLEAR, TOO_FEW = "better", "no clear difference", "too few seeds to tell"
OBSERVED = "observed"


class Improvement(NamedTuple):
    """`first` is the one more likely to win. `p_value` allows for the number of pairs."""

    first: str
    second: str
    probability: Estimate
    p_value: float
    verdict: str


@dataclass(frozen=True)
class Panel:
    """The methods in one environment, or in several on one scale."""

    title: str
    kind: str
    minimise: bool
    # By method: an array of the seeds' scores for each environment.
    scores: dict[str, list[np.ndarray]]
    # By method, if this is one environment.
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    rom: str | None = None

    @functools.cached_property
    def iqm(self) -> dict[str, Estimate]:
        """From the best to the worst."""
        found = {method: statistics.interquartile_mean(scores) for method, scores in self.scores.items()}
        return dict(sorted(found.items(), key=lambda item: item[1].value, reverse=not self.minimise))

    @functools.cached_property
    def improvements(self) -> list[Improvement]:
        pairs = list(itertools.combinations(self.iqm, 2))
        shown = pairs if len(self.iqm) <= MOST_PAIRED else pairs[: len(self.iqm) - 1]
        return [self._improvement(first, second, len(pairs)) for first, second in shown]

    def _improvement(self, first: str, second: str, pairs: int) -> Improvement:
        sign = -1 if self.minimise else 1
        ours, theirs = ([sign * scores for scores in self.scores[method]] for method in (first, second))
        chance = statistics.improvement(ours, theirs)
        if chance.value < 0.5:
            first, second, chance = second, first, Estimate(1 - chance.value, 1 - chance.high, 1 - chance.low)
        if pairs * statistics.least_p_value(ours, theirs) > LEVEL:
            return Improvement(first, second, chance, min(1.0, pairs * statistics.p_value(ours, theirs)), TOO_FEW)
        p_value = min(1.0, pairs * statistics.p_value(ours, theirs, max(statistics.RESAMPLES, 200 * pairs)))
        return Improvement(first, second, chance, p_value, BETTER if p_value <= LEVEL else UNCLEAR)


@dataclass(frozen=True)
class Comparison:
    panels: list[Panel]
    pooled: Panel | None
    # By setting, and then by method.
    settings: dict[str, dict[str, str]]
    notes: list[str]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for panel in self.panels for method in panel.scores))

    @property
    def sections(self) -> list[Panel]:
        return [self.pooled, *self.panels] if self.pooled else self.panels


def compare(
    folders: Sequence[Path],
    measure: Measure,
    display: Display,
    envs: Sequence[Any] = (),
    code: Any = None,
    scales: Mapping[str, Sequence[float]] | str | None = None,
) -> Comparison:
    """`envs` and `code` name the user's own again, for the runs that have no score yet."""
    notes: list[str] = []
    runs = run_folders(folders, notes)
    if unsaved := [run for run in runs if not exists(run / LAST)]:
        notes.append(f"Left out, since they have not saved yet: {some_names(map(str, unsaved), len(unsaved))}.")
    if not (entries := read_entries([run for run in runs if run not in unsaved])):
        raise BellmarkError("None of these runs has saved yet.")
    measure = _as_scored(entries, measure)
    named = {_key(env): env for env in envs}
    grouped: dict[tuple[str, str], dict[str, list[tuple[Entry, Score]]]] = {}
    for number, entry in enumerate(entries):
        display.show(number / len(entries), f"scoring {entry.folder}")
        score = _score(entry, measure, named, code)
        grouped.setdefault((entry.environment, score.kind), {}).setdefault(entry.method, []).append((entry, score))
    titles = Counter(title for title, _ in grouped)
    panels = [
        _panel(title if titles[title] == 1 else f"{title} ({kind})", kind, methods)
        for (title, kind), methods in grouped.items()
    ]
    pooled = _pooled(panels, scales, notes)
    return Comparison(panels, pooled, differing_settings(entries), notes + _cautions(entries, panels))


def _as_scored(entries: list[Entry], measure: Measure) -> Measure:
    """One way to score them all: unless it is given, the way that they were scored, if they agree."""
    kept = [kept_score(entry.folder) for entry in entries]
    protocols, counts = {one.get("protocol") for one in kept} - {None}, {len(one.get("returns", ())) for one in kept}
    return measure.updated(
        protocol=measure.protocol or (protocols.pop() if len(protocols) == 1 else None),
        score_episodes=measure.score_episodes or (len(counts) == 1 and counts.pop()) or None,
    )


def _key(env: Any) -> tuple[str, str]:
    """Its name and the hash of its code, as a run records them."""
    if isinstance(env, str) and not user_code.names_a_file(env) and user_code.names_a_built_in_game(env):
        return env, ""
    recipe = recipe_for(env, None)
    return recipe.name, recipe.code


def _score(entry: Entry, measure: Measure, named: Mapping[tuple[str, str], Any], code: Any) -> Score:
    settings, place = entry.settings, entry.settings["environment"]
    env, own = named.get((place["name"], place.get("code", ""))), settings["network"] or settings.get("features")
    fits = own is not None and code is not None and user_code.resolve(code).digest == own["code"]
    is_edited = (env is None and any(name == place["name"] for name, _ in named)) or (own and code and not fits)
    try:
        return score_of(entry.folder, measure, Reopening(env, None, code if fits else None))
    except BellmarkError as error:
        cause = "The code that you name has been edited since it ran." if is_edited and not measure.metric else error
        other_way = "" if measure.metric else " With --metric return, it is scored from its log instead."
        raise BellmarkError(f"Cannot score {entry.folder}. {cause}{other_way}") from error.__cause__


def _panel(title: str, kind: str, methods: dict[str, list[tuple[Entry, Score]]]) -> Panel:
    scores = {method: [np.array([score.value for _, score in runs])] for method, runs in methods.items()}
    entries = {method: [entry for entry, _ in runs] for method, runs in methods.items()}
    one = next(iter(methods.values()))[0][1]
    return Panel(title, kind, one.minimise, scores, entries, one.rom)


def _pooled(panels: list[Panel], scales: Mapping[str, Sequence[float]] | str | None, notes: list[str]) -> Panel | None:
    if not (scales is None or isinstance(scales, Mapping) or scales == OBSERVED):
        raise BellmarkError(f"A scale is NAME=WORST,BEST for each environment, or the word {OBSERVED}.")
    for name in scales.keys() - {panel.title for panel in panels} if isinstance(scales, Mapping) else ():
        raise unknown_name("environment", name, [panel.title for panel in panels])
    if len(panels) < 2:
        return None
    methods = list(dict.fromkeys(method for panel in panels for method in panel.scores))
    whole = [panel for panel in panels if len(panel.scores) == len(methods)]
    ends = [(panel, span) for panel in whole if (span := _span(panel, scales))]
    if len(ends) < 2 or len({panel.kind for panel, _ in ends}) > 1:
        why = (
            "no two environments have runs of every method"
            if len(whole) < 2
            else "they are on different scales. Give --scale NAME=WORST,BEST for each, or --scale observed"
            if len(ends) < 2
            else "they were measured in different ways"
        )
        notes.append(f"The environments' scores are not pooled, since {why}.")
        return None
    if left := [panel.title for panel in panels if not any(panel is pooled for pooled, _ in ends)]:
        notes.append(f"Not pooled, for lack of a scale or of some method's runs: {some_names(left, len(left))}.")
    scores = {m: [(panel.scores[m][0] - worst) / (best - worst) for panel, (worst, best) in ends] for m in methods}
    how = "worst run 0, best run 1" if scales == OBSERVED else "as given" if scales else "random play 0, human 1"
    return Panel(f"All {len(ends)} environments", f"{ends[0][0].kind}, normalised ({how})", False, scores)


def _span(panel: Panel, scales: Mapping[str, Sequence[float]] | str | None) -> tuple[float, float] | None:
    """The scores that count as 0 and as 1."""
    if scales == OBSERVED:
        scores = np.concatenate([own[0] for own in panel.scores.values()])
        low, high = scores.min(), scores.max() + (scores.min() == scores.max())
        return (high, low) if panel.minimise else (low, high)
    if isinstance(scales, Mapping) and panel.title in scales:
        try:
            worst, best = map(float, scales[panel.title])
        except TypeError, ValueError:
            worst = best = 0.0
        if not (np.isfinite(worst + best) and (best < worst if panel.minimise else best > worst)):
            raise BellmarkError(f"The scale of {panel.title} must be two numbers: a bad score, and then a better one.")
        return worst, best
    published = published_scores().get(panel.rom or "")
    return (published and (published["random"], published["human"])) or None


def _cautions(entries: list[Entry], panels: list[Panel]) -> list[str]:
    notes = []
    if unfinished := [str(entry.folder) for entry in entries if not entry.standing.finished]:
        notes.append(f"Scored as they stand, though unfinished: {some_names(unfinished, len(unfinished))}.")
    for panel in panels:
        for method, own in panel.entries.items():
            unit, first_budget = own[0].horizon
            used = [getattr(entry.standing.totals, unit.replace("minutes", "seconds")) for entry in own]
            if max(used) > 1.2 * min(used):
                notes.append(f"In {panel.title}, the seeds of {method} trained for different numbers of {unit}.")
            elif min(used) > 1.2 * first_budget * (60 if unit == "minutes" else 1) + 1_000 * (unit == "steps"):
                notes.append(
                    f"In {panel.title}, {method} was extended. Its schedules ran over the first {first_budget:,} "
                    f"{unit}, so it differs from a run that had the whole budget from the start."
                )
    if 1 < (fewest := min(len(own) for panel in panels for own in panel.entries.values())) < RUNS_FOR_AN_INTERVAL:
        notes.append(
            f"With {fewest} seeds, one environment's bootstrap intervals are too narrow. The verdicts come from a "
            "permutation test, which holds for any number."
        )
    return notes
