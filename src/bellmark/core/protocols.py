"""What the run driver asks of a learner, and what passes between them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bellmark.core.agent_file import AgentRecord

# Dictionaries and lists, nested to any depth, of JSON values and NumPy arrays.
State = dict[str, Any]
Notify = Callable[[str], None]


@dataclass
class Ring:
    """Rows that never change once written. Row number i lies at `i % capacity`, until a newer row takes its place.

    A checkpoint writes each row once, however many checkpoints it lives through.
    """

    columns: dict[str, np.ndarray]
    end: int = 0

    @property
    def capacity(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def row_bytes(self) -> int:
        return sum(column[0].nbytes for column in self.columns.values())

    @property
    def start(self) -> int:
        return max(0, self.end - self.capacity)


@dataclass(frozen=True)
class Trial:
    """The outcome of evaluating a learner in mid-run."""

    returns: list[float]
    # What it cost, in steps of training.
    cost: int
    # The longest episode's steps, and whether it was cut short there.
    longest: int
    cut_short: bool


class Leg(NamedTuple):
    """How far one call of `advance` may go, and where the run's schedules stand."""

    # From 0 to 1 over the run's first budget, and 1 after it.
    progress: float
    last_step: int = sys.maxsize
    last_episode: int = sys.maxsize
    # That budget, if it is a count. A learner that takes many steps in a call follows it by itself.
    horizon_steps: int = 0
    horizon_episodes: int = 0


class Learner(Protocol):
    steps: int
    episodes: int
    # Whether it stops just where a leg ends, and is so quick that a line of metrics for every 2,000 steps is too many.
    is_quick: bool
    rings: Mapping[str, Ring]

    def advance(self, leg: Leg) -> None:
        """Learns for a moment."""

    def evaluate(self, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]) -> Trial | None:
        """Plays with the present weights and changes nothing. Gives None if `abandon` turns true on the way.

        Unless `full_length` is set, episodes far longer than any in training are cut short.
        """

    def trial_cost(self, episodes: int) -> int:
        """What `evaluate` is likely to cost, in steps of training."""

    def report(self) -> dict[str, float]:
        """The metrics since the last call."""

    def conclude(self) -> dict[str, float]:
        """Called when a budget is met: gives the metrics that the last report left out, and any notices."""

    def record(self) -> AgentRecord:
        """A copy of the agent as it is now."""

    def state(self) -> State:
        """All that a checkpoint needs besides `rings`."""

    def load_state(self, state: State) -> None:
        """The inverse of `state`, called once `rings` are filled."""

    def close(self) -> None: ...
