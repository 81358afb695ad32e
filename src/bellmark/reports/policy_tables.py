"""A table's policy and values, one row for each state, in a form that `--policy` reads back."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.envs.actions import Choices
from bellmark.runs.policy_agent import PolicyAgent

MOST_STATES = 2_000_000


def columns_of(agent: Any) -> dict[str, list[Any]]:
    """A policy that draws has a row for each action. One that was only evaluated has no actions."""
    if not agent.cells or not isinstance(agent.actions, Choices):
        raise BellmarkError(
            "Only a table of states and finite actions can be exported, and this agent has linear weights. They are "
            "agent.weights in Python."
        )
    places, rows = _states(agent)
    estimates, masks = agent.estimates(rows[:, None]), np.ones((len(rows), agent.actions.count), bool)
    if (stored := agent.record().tensors.get("masks")) is not None:
        masks = stored | ~stored.any(axis=1, keepdims=True)  # A state that it never met has none.
    if agent.record().description["follows"] is not None:
        return places | {"value": estimates[:, 0].tolist()}
    names = [str(name) for name in agent.actions.names]
    if isinstance(agent, PolicyAgent):
        chances = agent.chances_as_played(rows[:, None], masks)
        states, actions = np.nonzero(chances)
        repeated = {name: [column[state] for state in states.tolist()] for name, column in places.items()}
        chosen = {
            "action": [names[action] for action in actions.tolist()],
            "probability": chances[states, actions].tolist(),
        }
        return repeated | chosen | {"value": estimates[states, 0].tolist()}
    legal = np.where(masks, estimates, -np.inf)
    by_action = {f"value_of_{name}": column for name, column in zip(names, estimates.T.tolist(), strict=True)}
    best = [names[action] for action in legal.argmax(axis=1).tolist()]
    return places | {"action": best, "value": legal.max(axis=1).tolist()} | by_action


def _states(agent: Any) -> tuple[dict[str, list[Any]], np.ndarray]:
    """The columns that say which state a row is, and each state's encoded observation."""
    axes = agent.cells
    if (count := math.prod(cells for _, cells in axes)) > MOST_STATES:
        raise BellmarkError(f"This table has {count:,} states, and at most {MOST_STATES:,} are exported.")
    indices = np.indices([cells for _, cells in axes]).reshape(len(axes), -1)
    rows = np.zeros((count, agent.interface.observations.size), np.float32)
    ranges: dict[str, list[Any]] = {}
    for number, ((axis, cells), index) in enumerate(zip(axes, indices, strict=True)):
        width = 1 if axis.values else (axis.high - axis.low) / cells
        rows[:, axis.column] = axis.low + width * (index + 0.5 * (not axis.values))
        first = axis.low + axis.start + width * index
        ranges |= {f"from_{number}": first.tolist(), f"to_{number}": (first + width * (not axis.values)).tolist()}
    if not all(axis.values for axis, _ in axes):
        return ranges, rows
    return {"state": agent.record().description["states"] or list(_names(axes))}, rows


def _names(axes: list[Any]) -> Iterator[str]:
    values = [range(first := int(axis.low) + axis.start, first + cells) for axis, cells in axes]
    return map(str, values[0] if len(values) == 1 else itertools.product(*values))
