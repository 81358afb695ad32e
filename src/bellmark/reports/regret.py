"""A bandit simulation's picture: total regret with its bands and bound, and the share of best pulls."""

import os
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import EngFormatter, PercentFormatter

from bellmark.core.files import user_path
from bellmark.reports import figures

if TYPE_CHECKING:
    from bellmark.bandits.simulation import Simulation


def plot_regret(simulation: Simulation, path: str | os.PathLike[str]) -> None:
    """Draws it in a .png, .svg or .pdf."""
    figures.check_suffix(path := user_path(path))
    figure, steps = figures.blank(10, 4.4), simulation.steps
    left, right = figure.subplots(1, 2)
    for place, (name, regret) in enumerate(simulation.policies.items()):
        style = {"color": f"C{place}", "linestyle": "-" if place < 10 else "-."}
        x, y, half = (np.append(0, part) for part in (steps, regret.curve, regret.band))
        left.plot(x, y, label=name, **style)
        left.fill_between(x, y - half, y + half, color=style["color"], alpha=0.2, linewidth=0)
        right.plot(steps, regret.best_curve, **style)
    if simulation.bound is not None:
        left.plot(steps, simulation.bound, "k--", linewidth=1, label="Lai-Robbins bound (for large t)")
    left.set(ylabel="Total regret, with 95% bands", ylim=(0, None))
    right.set(ylabel="Pulls of a best arm", ylim=(0, 1.02))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (left, right):
        axes.set(xlabel="Steps", xlim=(0, steps[-1]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    left.legend(frameon=False, fontsize="small")
    figure.suptitle(f"{simulation.arms}; {simulation.runs:,} runs", x=0.01, ha="left")
    figures.save(figure, path)
