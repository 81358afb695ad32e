"""An agent that is a policy, with the critic that it learned beside it, whatever holds them."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.envs.actions import Ranges
from bellmark.runs.trained_agent import TrainedAgent

Array = np.ndarray


class PolicyAgent(TrainedAgent):
    # Whether it draws its action unless it is told not to.
    samples: ClassVar[bool]

    @abstractmethod
    def _choose(self, frames: Array, masks: Array, sample: bool) -> Array:
        """The actions' codes."""

    @abstractmethod
    def _chances(self, frames: Array, masks: Array) -> Array:
        """Shaped like the masks."""

    @abstractmethod
    def _value(self, frames: Array) -> float: ...

    def act(self, observation: Any, mask: Any = None, deterministic: bool | None = None) -> Any:
        """A legal action: the policy's likeliest if `deterministic`, and otherwise a draw from it."""
        frames, legal = self._see(observation, mask, required=True)
        sample = self.samples if deterministic is None else not deterministic
        return self.actions.decode(self._choose(frames, legal[None], sample)[0])

    def action_probabilities(self, observation: Any, mask: Any = None) -> Array:
        """The chance that the policy draws each action."""
        if isinstance(self.actions, Ranges):
            raise BellmarkError("Continuous actions have no list of chances. act(deterministic=False) draws one.")
        frames, legal = self._see(observation, mask, required=True)
        return self._chances(frames, legal[None])[0]

    def action_values(self, observation: Any, mask: Any = None) -> Array:
        algorithm = self._record.description["algorithm"]
        raise BellmarkError(f"This {algorithm} agent has no list of action values. Ask for agent.value(observation).")

    def value(self, observation: Any, mask: Any = None) -> float:
        """The critic's estimate of the discounted return."""
        return self._value(self._frames(observation))

    def choose(self, frames: Array, masks: Array) -> Array:
        return self._choose(frames, masks, self.samples)

    def chances_as_played(self, frames: Array, masks: Array) -> Array:
        if self.actions.width:
            raise BellmarkError("That agent chooses an action part by part, so it cannot serve as a policy here.")
        return self._chances(frames, masks) if self.samples else super().chances_as_played(frames, masks)
