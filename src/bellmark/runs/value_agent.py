"""An agent made of estimated values, whatever holds them: a table, weights or a network.

One that learned control acts greedily. One that evaluated a policy has a value for each state, and follows that policy.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.runs.policies import GivenPolicy, sample_actions
from bellmark.runs.trained_agent import TrainedAgent

Array = np.ndarray


class ValueAgent(TrainedAgent):
    def __init__(self, record: AgentRecord) -> None:
        super().__init__(record, joint=True)
        follows = record.description["follows"]
        self._predicts = follows is not None
        stored = {name: array for name, array in record.tensors.items() if name.startswith("policy.")}
        self._policy = GivenPolicy(self.interface, stored) if follows == "policy" else None

    @abstractmethod
    def estimates(self, frames: Array) -> Array:
        """(batch, actions) in the environment's units; or (batch, 1), if it evaluated a policy."""

    @abstractmethod
    def _explore(self, values: Array, legal: Array) -> Array:
        """The chance of each action at the end of training."""

    def act(self, observation: Any, mask: Any = None, deterministic: bool | None = None) -> Any:
        """The best legal action. With `deterministic=False`, it explores as it did at the end of training."""
        frames, legal = self._see(observation, mask, required=True)
        if self._predicts and deterministic:
            return self.actions.decode(int(self._followed(frames, legal[None])[0].argmax()))
        if deterministic is False and not self._predicts:
            chances = self._explore(self.estimates(frames)[0].astype(float), legal)
            return self.actions.decode(int(self._rng.choice(len(chances), p=chances)))
        return self.actions.decode(int(self.choose(frames, legal[None])[0]))

    def action_values(self, observation: Any, mask: Any = None) -> Array:
        """The discounted return expected of each action, and minus infinity for those that a mask forbids."""
        if self._predicts:
            raise BellmarkError("This agent evaluated a policy, so it has each state's value and no action values.")
        frames, legal = self._see(observation, mask, required=False)
        return self._legal_values(frames, legal)

    def action_probabilities(self, observation: Any, mask: Any = None) -> Array:
        """The chance that `act` takes each action."""
        frames, legal = self._see(observation, mask, required=True)
        return self.chances_as_played(frames, legal[None])[0]

    def value(self, observation: Any, mask: Any = None) -> float:
        """The value of the best legal action, or that of the policy evaluated."""
        if self._predicts:
            return float(self.estimates(self._frames(observation))[0, 0])
        return float(self._legal_values(*self._see(observation, mask, required=True)).max())

    def choose(self, frames: Array, masks: Array) -> Array:
        if self._predicts:
            return sample_actions(self._followed(frames, masks), self._rng)
        return np.where(masks, self.estimates(frames), -np.inf).argmax(axis=1)

    def chances_as_played(self, frames: Array, masks: Array) -> Array:
        return self._followed(frames, masks) if self._predicts else super().chances_as_played(frames, masks)

    def _legal_values(self, frames: Array, legal: Array) -> Array:
        return np.where(legal, self.estimates(frames)[0], -np.inf)

    def _followed(self, frames: Array, masks: Array) -> Array:
        if self._policy is None:
            raise BellmarkError(
                "This agent holds the values of a policy that is not in it, since that was code or a recording. "
                "It cannot act; ask for agent.value(observation)."
            )
        return self._policy.for_batch(frames[:, -1], masks)
