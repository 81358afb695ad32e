"""The state diagram of a small model: circles for states, dots for actions, and arrows with their chances."""

from typing import Any

import numpy as np
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from bellmark.mdp.model import MDP
from bellmark.mdp.solution import Solution
from bellmark.reports.solution_text import printable

MOST_STATES, MOST_TRANSITIONS = 16, 100
RADIUS = 0.13
CHOSEN, OTHER, INK = "#2563eb", "#94a3b8", "#1e293b"


def fits_a_diagram(mdp: MDP) -> bool:
    return len(mdp.states) <= MOST_STATES and len(mdp.parts.dynamics.successors) <= MOST_TRANSITIONS


def diagram(axes: Any, mdp: MDP, solution: Solution | None) -> None:
    """States lie on a ring, as complex numbers. With a solution they show their values, and its actions are blue."""
    names = [*mdp.states, *[None] * (mdp.parts.dynamics.size - len(mdp.states))]
    places = dict(zip(names, -np.exp(-2j * np.pi * np.arange(len(names)) / len(names)), strict=True))
    paying = mdp.parts.dynamics.rewards.any()
    is_costs = mdp.minimize if solution is None else solution.settings.minimize
    sign = "" if is_costs else "+"  # A cost with a plus would look like a gain.
    for index, (state, here) in enumerate(places.items()):
        actions = [] if state is None else mdp.actions_in(state)
        label = "(end)" if state is None else printable(state)
        if solution is not None and actions:
            label += f"\n{_short(solution.values[index])}"
        corner = (here.real - 0.8 * RADIUS, here.imag - 0.8 * RADIUS)
        box = FancyBboxPatch(corner, 1.6 * RADIUS, 1.6 * RADIUS, "round,pad=0")
        axes.add_patch(Circle(_xy(here), RADIUS) if actions else box).set(facecolor="white", edgecolor=INK, zorder=3)
        axes.text(*_xy(here), label, ha="center", va="center", fontsize=10, zorder=4)
        bearings: list[complex] = []
        for action in actions:
            successors, reward = mdp.successors(state, action), _short(mdp.reward(state, action), sign)
            colour = CHOSEN if solution is not None and action in solution.tied_in(index) else OTHER
            if len(mdp.actions) == 1:
                source = here
                axes.text(
                    *_xy(here * (1 + RADIUS * 1.7 * np.exp(1.1j))), reward * int(paying), ha="center", va="center"
                )
            else:
                bearings.append(_bearing(here, [places[name] for name in successors if name != state], bearings))
                source = here + 0.4 * bearings[-1]
                axes.plot(*_xy(np.array([here, source])), color=colour, marker="o", markersize=6)
                _tag(axes, source + 0.07j, f"{printable(action)} {reward}", INK)
            for name, chance in successors.items():
                _arrow(axes, source, places[name], "" if len(successors) == 1 else f"{chance:.3g}", colour)
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.55, 1.55), aspect="equal")
    axes.axis("off")


def _short(number: float, sign: str = "") -> str:
    """Four digits, or the whole number while that is shorter than with an exponent."""
    return f"{number:{sign},.0f}" if 1e3 <= abs(number) < 1e7 else f"{number:{sign}.4g}"


def _bearing(here: complex, others: list[complex], taken: list[complex]) -> complex:
    """Toward where an action leads, or outward if it stays; turned until it is clear of the state's other actions."""
    aim = (np.mean(others) - here) * np.exp(0.3j) if others else here
    options = [aim / abs(aim) * np.exp(0.65j * turn) for turn in (0, 1, -1, 2, -2, 3, -3, 4, -4)]
    return next((option for option in options if all(abs(option - other) > 0.6 for other in taken)), options[0])


def _arrow(axes: Any, source: complex, target: complex, label: str, colour: str) -> None:
    """A cubic curve that bends left, so that the way back lies apart; or a loop outside the ring."""
    if source == target:
        controls = [source * (1 + 0.55 * np.exp(turn)) for turn in (-0.55j, 0.55j)]
    else:
        bend = (target - source) * (0.5j if abs(target - source) < 0.45 else 0.12j)
        controls = [source + share * (target - source) + bend for share in (1 / 3, 2 / 3)]
    tip = target + RADIUS * (controls[1] - target) / abs(controls[1] - target)
    points = np.array([source, *controls, tip])
    curve = Path(np.transpose(_xy(points)), [Path.MOVETO, *[Path.CURVE4] * 3])
    axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=14, color=colour, linewidth=1.3))
    if label:
        _tag(axes, points @ [0.216, 0.432, 0.288, 0.064], label, colour if colour == CHOSEN else INK)


def _tag(axes: Any, place: complex, text: str, colour: str) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.85}
    axes.text(*_xy(place), text, ha="center", va="center", fontsize=8, color=colour, bbox=backing, zorder=5)


def _xy(place: Any) -> tuple[Any, Any]:
    return place.real, place.imag
