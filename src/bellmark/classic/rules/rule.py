"""What the learner needs of a rule, besides its compiled `learn(actor, memory, step)`."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bellmark.classic import acting
from bellmark.classic.settings import Options
from bellmark.classic.values import Values
from bellmark.core.protocols import State


class Rule:
    learn: Callable[..., None]
    choose: Callable[..., None] = staticmethod(acting.choose)
    # The last continuous action that it chose.
    amounts = np.zeros(0, np.float32)
    # Whether it needs the next action before it learns, and every action's chance there.
    looks_ahead = needs_chances = False
    # Whether its weights come from solving a system, as opposed to being there after every step.
    solves = False
    # A named tuple of all that it keeps between steps.
    memory: Any = ()

    def __init__(self, options: Options, values: Values) -> None:
        self.options, self.values = options, values

    @staticmethod
    def slots(options: Options) -> int:
        """How many of the latest states it looks back on."""
        return 2

    def make_room(self, steps: int) -> int:
        """Gets ready for that many more steps, or for fewer, and says how many."""
        return steps

    def make_room_for(self, saved: State) -> None:
        """Gives its memory the sizes of a saved one, whose arrays are bytes."""

    def next_pause(self, steps: int) -> int:
        """The next step after which `pause` is called."""
        return sys.maxsize

    def pause(self, steps: int) -> None:
        """Work in Python that changes what is learned, and so must come at the same steps in every run."""

    def learned(self) -> np.ndarray:
        """The agent's weights. Asking changes nothing that is learned later."""
        return self.values.weights

    def traces(self) -> np.ndarray | None:
        """Each weight's eligibility, if it keeps any."""
        return None

    def conclude(self, names: Sequence[Any]) -> None:
        """Raises if the run has ended without an answer. `names` are the states', if they have any."""

    def tensors(self) -> dict[str, np.ndarray]:
        """What the agent keeps besides the weights."""
        return {}
