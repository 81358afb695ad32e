"""Learning curves from run folders: a smoothed line for one run, and a mean with its confidence band for seeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import reading
from bellmark.core.intervals import half_interval
from bellmark.reports import figures
from bellmark.reports.series import (
    EXACT,
    PLUNGING,
    SMOOTHING_POINTS,
    USUAL,
    label_of,
    series_of,
    smoothed,
    without_the_plunge,
)
from bellmark.runs.folder import read_settings, seed_folders
from bellmark.runs.metrics import NOISY, Line, read_metrics

AXIS_LABELS = {"steps": "Steps", "seconds": "Seconds", "episodes": "Episodes"}
BAND_POINTS = 500


@dataclass(frozen=True)
class Curves:
    """One run, or the seeds in one folder."""

    folder: Path
    settings: dict[str, Any]
    logs: list[list[Line]]
    colour: Any = None

    @classmethod
    def read(cls, folder: Path) -> Curves:
        runs = seed_folders(folder) or [folder]
        return cls(folder, read_settings(runs[0]), [read_metrics(run) for run in runs])

    @property
    def title(self) -> str:
        gamma = self.settings["resolved"]["settings"].get("gamma", 1.0)
        return f"{self.settings['algorithm']} on {self.settings['environment']['name']} (gamma {gamma})"

    @property
    def metrics(self) -> set[str]:
        return set.intersection(*({name for line in log for name in line} for log in self.logs)) - AXIS_LABELS.keys()


def plot(runs: list[Path], out: Path | None = None, metric: str | None = None, against: str | None = None) -> Path:
    """Without a `metric`: the return, and beside it the checks against the exact answer, if there are any."""
    if not runs:
        raise BellmarkError("Name at least one run folder to plot.")
    out = out or runs[0] / "curve.png"
    figures.check_suffix(out)
    figures.save(figure_of(runs, metric, against), out)
    return out


def figure_of(runs: list[Path], metric: str | None = None, against: str | None = None) -> Figure:
    if against not in (None, *AXIS_LABELS):
        raise unknown_name("axis", str(against), AXIS_LABELS)
    groups = [Curves.read(run) for run in runs]
    with reading(runs[0]):
        titles = dict.fromkeys(group.title for group in groups)
        against = against or ("episodes" if "episodes" in groups[0].settings["resolved"]["horizon"] else "steps")
        metrics = _metrics(groups, metric)
        figure = figures.blank(8 if len(metrics) == 1 else 4.4 * len(metrics), 4.5 if len(metrics) == 1 else 4)
        for axes, name in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
            draw_panel(axes, groups, name, against)
    # Names are the user's text: a dollar sign in one must not start a formula.
    figure.suptitle(", ".join(titles), x=0.01, ha="left", parse_math=False, wrap=True)
    return figure


def _metrics(groups: list[Curves], metric: str | None) -> list[str]:
    known = [group.metrics for group in groups]
    chosen = [metric] if metric else [name for name in USUAL if all(name in names for names in known)] or ["return"]
    for group, names in zip(groups, known, strict=True):
        if chosen[0] not in names:
            if chosen[0] == "return" or not names:
                others = f", or try --metric {min(names)}" if names else ""
                raise BellmarkError(f"{group.folder} has not logged a finished episode yet. Train longer{others}.")
            raise unknown_name("metric", chosen[0], names)
    return chosen


def draw_panel(axes: Axes, groups: list[Curves], metric: str, against: str) -> None:
    shown: list[tuple[Any, str]] = []
    heights = []
    for group in groups:
        series = [series_of(log, against, metric) for log in group.logs]
        (x, y), half, words = series[0], None, [str(group.folder)] if len(groups) > 1 else []
        if len(series) > 1:
            x, y, half = _band(series, metric in NOISY, hold=against == "seconds")
        elif metric not in (*EXACT, "rms_error"):  # A smoothed check would show values that never were.
            y, words = smoothed(y), words or ["training"] * (metric == "return")
        (curve,) = axes.plot(x, y, color=group.colour, linewidth=1.8, marker="." if np.isfinite(y).sum() < 10 else "")
        if half is None:
            axes.plot(*series[0], color=curve.get_color(), alpha=0.2, linewidth=1)
        else:
            axes.fill_between(x, y - half, y + half, color=curve.get_color(), alpha=0.25, linewidth=0)
            gaps = any(np.isnan(values).any() for _, values in series)
            words.append(f"mean of {'those that end, of ' * gaps}{len(series)} seeds, 95% band")
        shown += [(curve, ": ".join(words))] if words else []
        heights.append(np.interp(np.linspace(x[0], x[-1], BAND_POINTS), x, y))
        if len(series) == 1 and len((marked := series_of(group.logs[0], against, f"evaluation_{metric}"))[0]):
            (marks,) = axes.plot(*marked, "o", color=curve.get_color(), markerfacecolor="white")
            shown += [(marks, "evaluation")] if group is groups[-1] else []
            heights.append(marked[1])
    if metric in EXACT:
        exact = series_of(groups[0].logs[0], against, EXACT[metric][0])
        shown.append((axes.step(*exact, "--", color="black", linewidth=1, where="post")[0], EXACT[metric][1]))
        heights.append(np.repeat(exact[1], BAND_POINTS // 10))
    if metric in PLUNGING and (limits := without_the_plunge(heights, axes.get_ylim()[0])):
        axes.set_ylim(limits)
    if shown:
        for text in axes.legend(*zip(*shown, strict=True), frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    axes.set(xlabel=AXIS_LABELS[against], ylabel=label_of(metric))
    if against != "seconds":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _band(
    series: list[np.ndarray], smooth: bool = False, hold: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over the stretch that every seed has logged. A line of metrics speaks for the time since the one before.

    With `hold`, it goes on until half of them have ended, and those that have keep their last value.
    """
    ends = [x[-1] for x, _ in series]
    last = float(np.median(ends) if hold else min(ends))
    grid = np.unique(np.linspace(min(last, *(x[0] for x, _ in series)), last, BAND_POINTS))
    sampled = [y.take(np.searchsorted(x, grid), mode="clip") for x, y in series]
    values = np.ma.masked_invalid([smoothed(y, 3 * SMOOTHING_POINTS) for y in sampled] if smooth else sampled)
    half = half_interval(values.std(axis=0, ddof=1).filled(0), values.count(axis=0))
    return grid, values.mean(axis=0).filled(np.nan), half
