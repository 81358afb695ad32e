"""Learning curves from run folders."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import EngFormatter

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import reading
from bellmark.reports import figures
from bellmark.runs.folder import read_settings
from bellmark.runs.metrics import read_metrics

AXIS_LABELS = {"steps": "Steps", "seconds": "Seconds", "episodes": "Episodes"}
SMOOTHING_POINTS = 30


def plot(runs: list[Path], out: Path | None = None, metric: str = "return", against: str = "steps") -> Path:
    """One smoothed line for each run. A plot of `return` also marks the periodic evaluations."""
    if not runs:
        raise BellmarkError("Name at least one run folder to plot.")
    out = out or runs[0] / "curve.png"
    figures.check_suffix(out)
    figure = figures.blank(8, 4.5)
    axes, titles, handles, labels = figure.subplots(), [], [], []
    for run in runs:
        settings, lines = read_settings(run), read_metrics(run)
        with reading(run):
            gamma = settings["resolved"]["settings"]["gamma"]
            titles.append(f"{settings['algorithm']} on {settings['environment']['name']} (gamma {gamma})")
            x, y = _series(lines, against, metric)
        if not len(x):
            known = {name for line in lines for name in line} - AXIS_LABELS.keys()
            if metric == "return" or not known:
                raise BellmarkError(f"{run} has not logged a finished episode yet. Train longer, or try --metric loss.")
            raise unknown_name("metric", metric, known)
        (curve,) = axes.plot(x, _smoothed(y), linewidth=2, marker="." if len(x) == 1 else "")
        axes.plot(x, y, color=curve.get_color(), alpha=0.2, linewidth=1)
        handles.append(curve)
        labels.append(str(run) if len(runs) > 1 else "training")
        evaluations = _series(lines, against, f"evaluation_{metric}")
        if len(evaluations[0]):
            (marks,) = axes.plot(*evaluations, "o", color=curve.get_color(), markerfacecolor="white")
            if run == runs[-1]:
                handles.append(marks)
                labels.append("evaluation")
    # Names are the user's text: a dollar sign in one must not start a formula.
    axes.set_title(", ".join(dict.fromkeys(titles)), loc="left", parse_math=False)
    for text in axes.legend(handles, labels, frameon=False).get_texts():
        text.set_parse_math(False)
    axes.set(xlabel=AXIS_LABELS[against], ylabel=metric.replace("_", " ").capitalize())
    if against != "seconds":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figures.save(figure, out)
    return out


def _series(lines: list[dict[str, float]], against: str, metric: str) -> np.ndarray:
    return np.array([(line[against], line[metric]) for line in lines if metric in line], float).reshape(-1, 2).T


def _smoothed(values: np.ndarray) -> np.ndarray:
    """A centred moving mean, whose window narrows toward both ends so that it never lags."""
    index = np.arange(len(values))
    reach = np.minimum(len(values) // SMOOTHING_POINTS, np.minimum(index, index[::-1]))
    sums = np.concatenate([[0], np.cumsum(values)])
    return (sums[index + reach + 1] - sums[index - reach]) / (2 * reach + 1)
