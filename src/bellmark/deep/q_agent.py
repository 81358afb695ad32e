"""A trained DQN agent: it acts greedily on its network's action values."""

import os
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.core.user_code import UserCode
from bellmark.deep import execution
from bellmark.deep.dqn_settings import DQN
from bellmark.deep.networks import QNetwork
from bellmark.runs.agents import Interface


class QAgent:
    def __init__(self, record: AgentRecord, network: UserCode | None = None) -> None:
        description = record.description
        self.settings = DQN(**description["settings"])
        self.interface = Interface.from_json(description["environment"])
        self.steps: int = description["steps"]
        self._record = AgentRecord({key: description[key] for key in description if key != "run"}, record.tensors)
        if description["network"] is not None and network is None:
            raise BellmarkError(
                f"This agent uses your own network, {description['network']}, and an agent file holds no code. "
                "Name it again with --network file.py:Name (network= in Python)."
            )
        if description["network"] is None and network is not None:
            raise BellmarkError(f"This agent uses bellmark's own network, so {network.name} does not apply.")
        # Ours is laid out without memory, so that a damaged file cannot ask for more than it holds.
        with torch.random.fork_rng([]), torch.device("cpu" if network else "meta"):
            self._network = QNetwork(self.interface, self.settings, network.value if network else None)
        load_tensors(self._network, record.tensors, assign=network is None)
        self._network.requires_grad_(False)
        self._rng = np.random.default_rng()

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    def act(self, observation: Any, mask: Any = None, deterministic: bool | None = None) -> Any:
        """The best legal action. With `deterministic=False`, it explores as often as at the end of training."""
        frames = self.interface.frames(observation)
        legal = self.interface.legal(observation, mask, required=True)
        if deterministic is False and self._rng.random() < self.settings.epsilon_end:
            return self.interface.actions.decode(int(self._rng.choice(np.flatnonzero(legal))))
        return self.interface.actions.decode(int(self.choose(frames, legal[None])[0]))

    def action_values(self, observation: Any, mask: Any = None) -> np.ndarray:
        """The discounted return expected of each action, and minus infinity for those that a mask forbids.

        They are in the environment's units, unless training clipped its rewards.
        """
        values = self._values(self.interface.frames(observation))[0] * self._network.reward_unit.item()
        legal = self.interface.legal(observation, mask, required=False)
        best = values[legal].max()
        # Advantage learning stretches each action's gap to the best by 1 / (1 - its share).
        return np.where(legal, best - (1 - self.settings.advantage_learning) * (best - values), -np.inf)

    def value(self, observation: Any, mask: Any = None) -> float:
        """The value of the best legal action."""
        self.interface.legal(observation, mask, required=True)
        return float(self.action_values(observation, mask).max())

    def choose(self, frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._values(frames), -np.inf).argmax(axis=1)

    def playing(self) -> AbstractContextManager[object]:
        # Batches are small, and idle threads would spin on the cores that the environments need.
        return execution.threads(1)

    def make_env(self, env: Any = None, render_mode: str | None = None, **arguments: Any) -> Any:
        """The environment as this agent sees it: unchanged, except for Atari's frame pipeline."""
        return self.interface.make_env(env, render_mode, **arguments)

    def record(self) -> AgentRecord:
        return self._record

    def save(self, path: str | os.PathLike[str]) -> None:
        self._record.write(user_path(path))

    def __repr__(self) -> str:
        return f"<DQN agent for {self.interface.name}: {self.steps:,} steps, gamma {self.gamma}>"

    def _values(self, frames: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self._network(torch.from_numpy(frames)).mean(2).numpy()


def load_tensors(network: QNetwork, tensors: dict[str, np.ndarray], assign: bool = False) -> None:
    expected = {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in network.state_dict().items()}
    loaded = {name: torch.tensor(array) for name, array in tensors.items()}
    for name in sorted(expected.keys() | loaded.keys()):
        found = (tuple(loaded[name].shape), loaded[name].dtype) if name in loaded else None
        if found != expected.get(name):
            raise BellmarkError(
                f"The saved weights do not fit this network: {name} is {found or 'absent'} in the file and "
                f"{expected.get(name, 'absent')} in the network. Use the network and settings that trained them."
            )
        if name.startswith(("inputs.", "body.head")) and not loaded[name].isfinite().all():
            raise BellmarkError(f"The saved weights are damaged: {name} is not finite.")
    network.load_state_dict(loaded, assign=assign)
