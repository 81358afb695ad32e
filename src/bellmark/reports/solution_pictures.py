"""Pictures of a solution: values and arrows on a grid, a state diagram, or values and actions by state."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.mdp.listing import Layout
from bellmark.mdp.model import MDP
from bellmark.mdp.solution import Solution
from bellmark.mdp.solving import open_model
from bellmark.reports import figures
from bellmark.reports.diagrams import diagram, fits_a_diagram
from bellmark.reports.solution_text import heading, printable

MOST_PANELS, PANELS_IN_A_ROW = 24, 3
# The longest sides of grids on which numbers, and arrows, can still be made out.
LABELLED_SIDE, ARROWED_SIDE = 21, 60


def draw(subject: Any, path: str | os.PathLike[str], sweeps: Sequence[int] = ()) -> None:
    """Saves a .png, .svg or .pdf of a solution, or the state diagram of a small model or chain.

    Each of `sweeps` adds a panel with the values after that many.
    """
    out = user_path(path)
    figures.check_suffix(out)
    figures.save(figure_of(subject, sweeps), out)


def figure_of(subject: Any, sweeps: Sequence[int] = ()) -> Figure:
    sweeps = np.ravel(sweeps).tolist()
    mdp, solution = open_model(subject), subject if isinstance(subject, Solution) else None
    if solution is None and (sweeps or not fits_a_diagram(mdp)):
        raise BellmarkError(f"Only a small model can be drawn unsolved, and this is {mdp}. Draw its solution.")
    if len(sweeps) >= MOST_PANELS:
        raise BellmarkError(f"A picture has room for {MOST_PANELS - 1} sweeps.")
    panels = [(f"k = {count}", subject.after(count)) for count in sweeps] + [("final" if sweeps else "", solution)]
    columns = min(len(panels), PANELS_IN_A_ROW)
    rows, (width, height) = math.ceil(len(panels) / columns), _panel_size(mdp, solution)
    with rc_context({"text.parse_math": False}):  # Names are the user's text, and may hold dollar signs.
        figure = figures.blank(max(columns * width, 6), rows * height + 0.4)
        for number, (title, shown) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number, title=title)
            if shown is not None and mdp.parts.layout is not None:
                _grid(axes, shown, mdp.parts.layout)
            elif shown is None or fits_a_diagram(mdp):
                diagram(axes, mdp, shown)
            else:
                _by_state(axes, shown)
        if solution is not None:
            figure.suptitle(heading(solution))
        figure.draw_without_rendering()  # Ticks are made at the first drawing, and must not parse formulas either.
    return figure


def _panel_size(mdp: MDP, solution: Solution | None) -> tuple[float, float]:
    if solution is not None and mdp.parts.layout is not None:
        rows, columns = mdp.parts.layout.cells.shape
        cell = min(0.85, 12 / max(rows, columns))
        return max(columns * cell, 2), max(rows * cell, 1) + 0.4
    return (8, 7.5) if fits_a_diagram(mdp) else (8, 4.5)


def _grid(axes: Any, solution: Solution, layout: Layout) -> None:
    cells, parts = layout.cells, solution.mdp.parts
    values = np.ma.masked_where(cells < 0, solution.values[cells])
    low, spread = values.min(), np.ptp(values) or 1
    # Only the light half of the colours, so that dark text and arrows show on all of them.
    axes.imshow(values, cmap=colormaps["YlGnBu"].with_extremes(bad="#1e293b"), vmin=low, vmax=low + 1.9 * spread)
    axes.set(xticks=[], yticks=[])
    if max(cells.shape) > ARROWED_SIDE:
        axes.set_xlabel(f"from {low:.4g} (yellow) to {values.max():.4g} (blue)")
        return
    labelled = max(cells.shape) <= LABELLED_SIDE
    place = np.zeros((parts.dynamics.size, 2))
    place[cells[cells >= 0]] = np.argwhere(cells >= 0)
    if labelled:
        axes.hlines(np.arange(cells.shape[0]) + 0.5, -0.5, cells.shape[1] - 0.5, "white", linewidth=1)
        axes.vlines(np.arange(cells.shape[1]) + 0.5, -0.5, cells.shape[0] - 0.5, "white", linewidth=1)
        for state in cells[cells >= 0]:
            label = f"{solution.values[state]:.{3 if spread < 1000 else 5}g}".replace("-", "−")
            axes.text(*place[state][::-1], label, ha="center", va="center", fontsize=9)
    owners = parts.dynamics.owners
    pairs = np.flatnonzero(solution.tied & np.append(solution.mdp.has_future, False)[owners])
    moves = np.array(layout.moves, float)[parts.pair_actions[pairs]]
    pairs, moves = pairs[moves.any(axis=1)], moves[moves.any(axis=1)]
    if len(pairs):
        tails, length = (place[owners[pairs]] + 0.28 * moves, 0.19) if labelled else (place[owners[pairs]], 0.45)
        shape = {"units": "xy", "width": 0.035, "headwidth": 4, "headlength": 3.5, "headaxislength": 3.5}
        axes.quiver(*tails.T[::-1], *moves.T[::-1], angles="xy", scale_units="xy", scale=1 / length, **shape)


def _by_state(axes: Any, solution: Solution) -> None:
    mdp = solution.mdp
    states = np.flatnonzero(~mdp.is_terminal)
    states = states[:: 1 + len(states) // 5_000]
    axes.plot(states, solution.values[states], linewidth=2)
    axes.set(xlabel="State", ylabel="Value (line)")
    _name_ticks(axes.xaxis, mdp.states)
    if len(mdp.actions) > 1:
        twin = axes.twinx()
        twin.plot(states, [mdp.action_index(name) for name in solution.policy[states]], ".", color="C1", markersize=4)
        twin.set_ylabel("Action (dots)")
        _name_ticks(twin.yaxis, mdp.actions)


def _name_ticks(axis: Any, names: Sequence[Any]) -> None:
    places = range(0, len(names), math.ceil((len(names) - 1) / 5) or 1)
    axis.set_ticks(places, [printable(names[place]) for place in places])
