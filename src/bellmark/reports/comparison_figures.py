"""The pictures of a comparison: for each section its curves, interquartile means and performance profiles."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from bellmark.core.files import reading
from bellmark.experiments import statistics
from bellmark.experiments.comparison import Comparison, Panel
from bellmark.reports import curves, figures
from bellmark.runs.metrics import read_metrics

WIDTH, ROW_HEIGHT, LEGEND_LINE = 11, 3.1, 0.2
THRESHOLDS, LABEL_WIDTH = 200, 28
CURVES = ("return", "elo", "rms_error", "policy_loss")


def figure_of(comparison: Comparison, panels: list[Panel]) -> Figure:
    palette = colormaps["tab10" if len(comparison.methods) <= 10 else "tab20"]
    colours = {method: palette(place % palette.N) for place, method in enumerate(comparison.methods)}
    heights = [ROW_HEIGHT * (1 + bool(panel.entries)) + LEGEND_LINE * len(panel.scores) for panel in panels]
    figure = figures.blank(WIDTH, sum(heights))
    parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for part, panel in zip(parts, panels, strict=True):
        _section(part, panel, colours)
    return figure


def _section(part: SubFigure, panel: Panel, colours: dict[str, Any]) -> None:
    rows = part.subplots(1 + bool(panel.entries), 2, squeeze=False)
    if panel.entries:
        _curves(rows[0], panel, colours)
    _means(rows[-1, 0], panel, colours)
    _profiles(rows[-1, 1], panel, colours)
    for axes in rows[-1]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    # Names are the user's text: a dollar sign in one must not start a formula.
    part.suptitle(f"{panel.title}: {panel.kind}", x=0.01, ha="left", parse_math=False)
    lines, columns = (
        [Line2D([], [], color=colours[m]) for m in panel.iqm],
        max(1, 110 // (8 + max(map(len, panel.iqm)))),
    )
    legend = part.legend(lines, list(panel.iqm), loc="outside lower center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _curves(pair: Any, panel: Panel, colours: dict[str, Any]) -> None:
    groups = [
        curves.Curves(Path(), entries[0].settings, [read_metrics(entry.folder) for entry in entries], colours[method])
        for method, entries in panel.entries.items()
    ]
    logged = [group.metrics for group in groups]
    wanted = [name for name in (panel.kind.partition(" ")[0], *CURVES) if any(name in names for names in logged)]
    for axes, against in zip(pair, ("steps", "seconds"), strict=True):
        if not wanted:
            axes.set_axis_off()
            axes.text(0.5, 0.5, "No episode has ended yet", ha="center")
            continue
        with reading(next(iter(panel.entries.values()))[0].folder):
            shown = [group for group, names in zip(groups, logged, strict=True) if wanted[0] in names]
            curves.draw_panel(axes, shown, wanted[0], against)
        axes.set_title("In training: the mean of the seeds, and its 95% band", loc="left", fontsize="medium")
        if legend := axes.get_legend():
            legend.remove()


def _means(axes: Axes, panel: Panel, colours: dict[str, Any]) -> None:
    axes.use_sticky_edges = False
    for row, (method, (value, low, high)) in enumerate(panel.iqm.items()):
        scores = np.concatenate(panel.scores[method])
        axes.barh(row, high - low, 0.5, low, color=colours[method], alpha=0.35)
        axes.plot([value, value], [row - 0.3, row + 0.3], color=colours[method], linewidth=2.5)
        if panel.entries:  # Pooled scores can be so far apart that they would hide the intervals.
            axes.plot(scores, np.full(len(scores), row), ".", color=colours[method], markersize=5)
    labels = [textwrap.fill(method, LABEL_WIDTH, max_lines=2, placeholder="…") for method in panel.iqm]
    axes.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel="Score" + " (lower is better)" * panel.minimise)
    axes.set_title("Interquartile mean, and its 95% interval", loc="left", fontsize="medium")


def _profiles(axes: Axes, panel: Panel, colours: dict[str, Any]) -> None:
    every = np.concatenate([scores for own in panel.scores.values() for scores in own])
    low, high = every.min(), every.max()
    if not panel.entries:  # One game at fifty times the human's score would flatten the rest.
        high = min(high, max(2, np.quantile(every, 0.9)))
    margin = 0.03 * ((high - low) or abs(high) or 1)
    thresholds = np.linspace(low - margin, high + margin, THRESHOLDS)
    for method in panel.iqm:
        shares, lower, upper = statistics.profile(panel.scores[method], thresholds)
        axes.plot(thresholds, shares, color=colours[method], linewidth=1.8)
        axes.fill_between(thresholds, lower, upper, color=colours[method], alpha=0.2, linewidth=0)
    axes.set(xlabel="Score", ylabel="Share of runs above it", ylim=(-0.03, 1.03))
    axes.set_title("Performance profile", loc="left", fontsize="medium")
