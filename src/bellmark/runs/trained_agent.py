"""What all agents for an environment share: their file, their environment, and reading what a user shows them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from bellmark.core.agent_file import AgentRecord
from bellmark.core.displayed import Displayed
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import user_path
from bellmark.core.seeding import generator
from bellmark.envs.actions import actions_of
from bellmark.envs.codecs import MASK_KEY
from bellmark.runs.agents import Interface
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy

Array = np.ndarray


def describe(
    settings: Any, interface: Interface, setup: Setup, steps: int, policy: GivenPolicy | None = None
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


class TrainedAgent(Displayed, ABC):
    def __init__(self, record: AgentRecord, joint: bool) -> None:
        """With `joint`, it chooses among the combinations of an action's parts, and not each part separately."""
        description = record.description
        self.interface = Interface.from_json(description["environment"])
        self.actions = actions_of(self.interface.action_space, joint)
        self.steps = int(description["steps"])
        self.gamma: float = description["settings"]["gamma"]
        self._record = record.without_run()
        self._numbers = {name: number for number, name in enumerate(description["states"])}
        self._rng = np.random.default_rng()

    def __getstate__(self) -> dict[str, Any]:
        """A copy works out its cached properties again, since some hold closures."""
        is_cached = {name: isinstance(getattr(type(self), name, None), cached_property) for name in vars(self)}
        return {name: value for name, value in vars(self).items() if not is_cached[name]}

    @abstractmethod
    def choose(self, frames: Array, masks: Array) -> Array:
        """Actions' codes for a batch of encoded observations, (batch, stack, size)."""

    def chances_as_played(self, frames: Array, masks: Array) -> Array:
        """(batch, actions): the chance that `act` takes each."""
        return (np.arange(masks.shape[1]) == self.choose(frames, masks)[:, None]).astype(float)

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
        frames = self._frames(observation)
        if mask is None and self.interface.observations.has_mask:
            mask = observation[MASK_KEY]
        if mask is None and self.interface.masked and required:
            raise BellmarkError("This agent was trained with action masks. Pass mask=info['action_mask'].")
        try:
            return frames, np.ones(self.actions.count, bool) if mask is None else self.actions.read_mask(mask)
        except BellmarkError as error:
            raise BellmarkError(f"The agent cannot use this mask: {error}.") from None
