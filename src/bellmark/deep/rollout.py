"""The steps that the present policy has taken since its last update."""

from typing import NamedTuple

import numpy as np

from bellmark.core.machine import require_memory
from bellmark.core.protocols import State
from bellmark.deep.returns import generalised_advantages

Array = np.ndarray


class Columns(NamedTuple):
    """Each is (steps, environments, ...). Values are in the critic's units."""

    observations: Array
    masks: Array
    actions: Array
    log_probabilities: Array
    values: Array
    rewards: Array
    terminal: Array
    # Whether an episode ended with the step, and if it was cut short there, the value of where it stopped.
    ended: Array
    cut_values: Array
    # An environment that only waited or was reset took no step.
    valid: Array


class Rollout:
    def __init__(self, steps: int, frames: Array, mask_size: int, width: int) -> None:
        """`frames` is what all the environments show at one step."""
        shape = (steps, len(frames))
        size = steps * (frames.nbytes + len(frames) * (mask_size + 4 * width + 64))
        require_memory(
            size, f"A rollout of {steps:,} steps in {len(frames)} environments", "Lower rollout_steps or envs."
        )
        self.columns = Columns(
            observations=np.zeros((steps, *frames.shape), frames.dtype),
            masks=np.ones((*shape, mask_size), bool),
            actions=np.zeros((*shape, width), np.float32),
            log_probabilities=np.zeros(shape, np.float32),
            **{name: np.zeros(shape) for name in ("values", "rewards", "cut_values")},
            **{name: np.zeros(shape, bool) for name in ("terminal", "ended", "valid")},
        )
        self.capacity, self.length = steps, 0
        # The environments that have ended an episode in it.
        self.finished = np.zeros(len(frames), bool)

    def clear(self) -> None:
        self.length, self.finished[:] = 0, False

    @property
    def filled(self) -> Columns:
        return Columns(*(column[: self.length] for column in self.columns))

    def advantages(self, last_values: Array, gamma: float, trace_decay: float, offset: float, unit: float) -> Array:
        """In the critic's units, in which an output q is the value offset + unit * q."""
        steps = self.filled
        next_values = np.where(steps.ended, steps.cut_values, np.vstack([steps.values[1:], last_values]))
        discounts = gamma * ~steps.terminal
        rewards = (steps.rewards - (1 - discounts) * offset) / unit
        return generalised_advantages(
            rewards, discounts, steps.values, next_values, steps.ended, steps.valid, trace_decay
        )

    def state(self) -> State:
        return self.filled._asdict()

    def load_state(self, state: State) -> None:
        self.length = len(state["valid"])
        for name, column in self.filled._asdict().items():
            column[:] = state[name]
        self.finished[:] = state["ended"].any(axis=0)
