"""What a solver or a learner holds at one moment, beside the exact answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.envs.known import KnownWorld
from bellmark.envs.source import EnvSource
from bellmark.runs.checks import rms

Array = np.ndarray


@dataclass(frozen=True)
class View:
    """Arrays are in the order of `world.mdp.states`."""

    world: KnownWorld
    gamma: float
    # A solver's sweeps, or a learner's steps.
    steps: int
    values: Array
    # None where no exact answer exists.
    exact: Array | None
    # (states, actions): NaN where a state lacks the action, or none has a value; and the mask of the best.
    action_values: Array
    greedy: Array
    finished: bool = False
    episodes: int = 0
    # Each state's largest eligibility trace, if the learner keeps any.
    traces: Array | None = None
    # The index of the state that the learner is in; None between episodes.
    state: int | None = None

    @property
    def error(self) -> float | None:
        """The root mean square, over the states that can be reached."""
        return None if self.exact is None else rms((self.values - self.exact)[self.world.playable])


def known_world_of(source: EnvSource) -> KnownWorld:
    if source.known is None:
        raise BellmarkError(f"{source.name} has no model that is known to be exact, so it cannot be stepped through.")
    return source.known


def checked_count(count: Any) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise BellmarkError(f"Give a whole number of steps from 0 up, not {count!r:.60}.")
    return int(count)
