"""A model as a list of its transitions: what tables, functions and worlds all come down to."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError, users_code

Transitions = Callable[[Any], Iterable[tuple[Any, Any, Any, Any]] | None]
MOST_TRANSITIONS = 50_000_000
# Where successors are counted or sampled, this one stands for an ending.
ENDS = -1
# The one action of a chain or a reward process.
ONLY_ACTION = "go"


@dataclass(frozen=True)
class Layout:
    """Where a grid's states lie."""

    # (rows, columns) from the top left: each cell's state, or -1 for a wall.
    cells: np.ndarray
    # For each action, the rows down and the columns right that it moves.
    moves: Sequence[tuple[int, int]]
    # For a grid of ours: each cell's letter in its map, what entering it pays, and each column's wind.
    kinds: np.ndarray | None = None
    rewards: np.ndarray | None = None
    wind: Sequence[int] = ()


@dataclass(frozen=True)
class Listing:
    """One entry of each array for each transition. A successor of len(states) ends the episode without a state."""

    states: Sequence[Any]
    actions: Sequence[Any]
    state: np.ndarray
    action: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    # The chance of beginning in each state.
    start: np.ndarray | None = None
    layout: Layout | None = None

    def pairs(self) -> np.ndarray:
        """For each transition, its place in a flat table of (states, actions)."""
        return self.state.astype(np.int64) * len(self.actions) + self.action

    def legal(self) -> np.ndarray:
        """(states, actions): whether the state has the action. A terminal state has none."""
        legal = np.zeros((len(self.states), len(self.actions)), bool)
        legal[self.state, self.action] = True
        return legal

    @classmethod
    def explore(
        cls,
        transitions: Transitions,
        states: Iterable[Hashable] = (),
        start: Mapping[Any, float] | None = None,
        actions: Iterable[Hashable] = (),
    ) -> Listing:
        """Calls `transitions(state)` for (action, next_state, probability, reward), on every state that it leads to."""
        known = list(dict.fromkeys([*states, *(start or ())]))
        numbers = {state: number for number, state in enumerate(known)}
        action_numbers = {action: number for number, action in enumerate(actions)}
        indices: list[int] = []
        amounts: list[float] = []
        for number, state in enumerate(known):  # It grows on the way.
            try:
                for action, successor, probability, reward in transitions(state) or ():
                    if successor not in numbers:
                        if probability == 0:
                            continue
                        numbers[successor] = len(known)
                        known.append(successor)
                    indices += (number, action_numbers.setdefault(action, len(action_numbers)), numbers[successor])
                    amounts += (float(probability), float(reward))
            except Exception:
                with users_code(f"Listing the (action, next_state, probability, reward) of state {state!r:.60}"):
                    raise
            if len(indices) > 3 * MOST_TRANSITIONS:
                raise BellmarkError(
                    f"The function has listed over {MOST_TRANSITIONS:,} transitions, the limit, and has reached state "
                    f"{state!r:.60}. Does it have a last state?"
                )
        chances = None if start is None else np.array([start.get(state, 0) for state in known], float)
        columns = (*np.array(indices, np.int32).reshape(-1, 3).T, *np.array(amounts).reshape(-1, 2).T)
        return cls(known, list(action_numbers), *columns, start=chances)  # type: ignore[misc]
