"""An agent made of estimated values, whatever holds them: a table, weights or a network.

One that learned control acts greedily. One that evaluated a policy has a value for each state, and follows that policy.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import user_path
from bellmark.core.seeding import generator
from bellmark.runs.agents import Interface
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy, sample_actions

Array = np.ndarray


def describe(
    settings: Any, interface: Interface, setup: Setup, steps: int, policy: GivenPolicy | None
) -> dict[str, Any]:
    """An agent file's description."""
    source = setup.source
    return {
        "algorithm": settings.algorithm,
        "settings": settings.model_dump(mode="json"),
        "environment": interface.to_json(),
        "network": setup.network and setup.network.name,
        "steps": steps,
        "follows": policy and ("policy" if policy.can_be_saved and not source.recorded else "nothing"),
        "states": source.state_names,
        "by_name_only": source.recorded is not None,
    }


class ValueAgent(ABC):
    def __init__(self, record: AgentRecord) -> None:
        description = record.description
        self.interface = Interface.from_json(description["environment"])
        self.steps: int = description["steps"]
        self.gamma: float = description["settings"]["gamma"]
        self._record = record.without_run()
        self._predicts = description["follows"] is not None
        self._numbers = {name: number for number, name in enumerate(description["states"])}
        stored = {name: array for name, array in record.tensors.items() if name.startswith("policy.")}
        self._policy = GivenPolicy(self.interface, stored) if description["follows"] == "policy" else None
        self._rng = np.random.default_rng()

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
            return self.interface.actions.decode(int(self._followed(frames, legal[None])[0].argmax()))
        if deterministic is False and not self._predicts:
            chances = self._explore(self.estimates(frames)[0].astype(float), legal)
            return self.interface.actions.decode(int(self._rng.choice(len(chances), p=chances)))
        return self.interface.actions.decode(int(self.choose(frames, legal[None])[0]))

    def action_values(self, observation: Any, mask: Any = None) -> Array:
        """The discounted return expected of each action, and minus infinity for those that a mask forbids."""
        if self._predicts:
            raise BellmarkError("This agent evaluated a policy, so it has each state's value and no action values.")
        frames, legal = self._see(observation, mask, required=False)
        return self._legal_values(frames, legal)

    def action_probabilities(self, observation: Any, mask: Any = None) -> Array:
        """The chance that `act` takes each action."""
        frames, legal = self._see(observation, mask, required=True)
        if self._predicts:
            return self._followed(frames, legal[None])[0]
        return (np.arange(len(legal)) == self.choose(frames, legal[None])[0]).astype(float)

    def value(self, observation: Any, mask: Any = None) -> float:
        """The value of the best legal action, or that of the policy evaluated."""
        if self._predicts:
            return float(self.estimates(self._frames(observation))[0, 0])
        return float(self._legal_values(*self._see(observation, mask, required=True)).max())

    def choose(self, frames: Array, masks: Array) -> Array:
        if self._predicts:
            return sample_actions(self._followed(frames, masks), self._rng)
        return np.where(masks, self.estimates(frames), -np.inf).argmax(axis=1)

    @contextmanager
    def playing(self, seed: int) -> Iterator[None]:
        own, self._rng = self._rng, generator(seed, "acting")
        try:
            yield
        finally:
            self._rng = own

    def make_env(self, env: Any = None, render_mode: str | None = None, **arguments: Any) -> Any:
        """The environment as this agent sees it: unchanged, except for Atari's frame pipeline."""
        return self.interface.make_env(env, render_mode, **arguments)

    def record(self) -> AgentRecord:
        return self._record

    def save(self, path: str | os.PathLike[str]) -> None:
        self._record.write(user_path(path))

    def __repr__(self) -> str:
        algorithm = self._record.description["algorithm"]
        return f"<{algorithm} agent for {self.interface.name}: {self.steps:,} steps, gamma {self.gamma}>"

    def _frames(self, observation: Any) -> Array:
        """A state that has a name may be asked for by it. Recorded states have nothing else."""
        if self._numbers and (isinstance(observation, str) or self._record.description["by_name_only"]):
            if str(observation) not in self._numbers:
                raise unknown_name("state", str(observation), list(self._numbers)[:10_000], "It was never seen.")
            observation = self._numbers[str(observation)]
        return self.interface.frames(observation)

    def _see(self, observation: Any, mask: Any, required: bool) -> tuple[Array, Array]:
        return self._frames(observation), self.interface.legal(observation, mask, required)

    def _legal_values(self, frames: Array, legal: Array) -> Array:
        return np.where(legal, self.estimates(frames)[0], -np.inf)

    def _followed(self, frames: Array, masks: Array) -> Array:
        if self._policy is None:
            raise BellmarkError(
                "This agent holds the values of a policy that is not in it, since that was code or a recording. "
                "It cannot act; ask for agent.value(observation)."
            )
        return self._policy.for_batch(frames[:, -1], masks)
