"""The one shape in which learners see environments: a pool of them, stepped together."""

from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import State


@dataclass
class Step:
    """What one step did in each environment. Observations are rows, as `ObservationCodec` writes them.

    The pool may overwrite the arrays at its next step.
    """

    # Whether an action was taken. If not, the next six fields mean nothing for that environment.
    acted: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    life_lost: np.ndarray
    # The action's true successor, which is never the start of the next episode.
    reached: np.ndarray
    reached_masks: np.ndarray
    # Whether a new episode has begun, and what to act on next.
    started: np.ndarray
    observations: np.ndarray
    masks: np.ndarray

    @classmethod
    def blank(cls, count: int, size: int, dtype: np.dtype, actions: int) -> Step:
        return cls(
            acted=np.zeros(count, bool),
            rewards=np.zeros(count),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
            life_lost=np.zeros(count, bool),
            reached=np.zeros((count, size), dtype),
            reached_masks=np.ones((count, actions), bool),
            started=np.zeros(count, bool),
            observations=np.zeros((count, size), dtype),
            masks=np.ones((count, actions), bool),
        )

    @classmethod
    def join(cls, parts: list[Step]) -> Step:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def ended(self) -> np.ndarray:
        return self.acted & (self.terminated | self.truncated)


class Pool(Protocol):
    """A step is split in two, so that a learner can work while the environments do."""

    count: int

    def start(self, saved: list[State] | None = None) -> Step:
        """Begins an episode in each environment, or takes up the `saved` one.

        `started` is true where a new episode began, and so wherever a saved one could not be restored.
        """

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        """Takes the actions' codes. The pool may skip environments that are not `needed`."""

    def receive(self) -> Step: ...

    def state(self) -> list[State]:
        """One entry for each environment."""

    def close(self) -> None: ...


class EnvFault(BellmarkError):
    """One environment of a pool misbehaved. Whoever counts the steps adds the step's number."""

    def __init__(self, cause: str, index: int = 0) -> None:
        super().__init__(cause, index)
        self.cause, self.index = cause, index

    def __str__(self) -> str:
        return f"The environment failed: {self.cause}."

    def at_step(self, where: str) -> BellmarkError:
        error = BellmarkError(f"The environment failed at {where}: {self.cause}. `bellmark check` examines it further.")
        error.__cause__ = self.__cause__
        return error
