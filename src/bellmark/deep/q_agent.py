"""A trained network of values: DQN's, or deep TD's."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.user_code import UserCode
from bellmark.deep import execution
from bellmark.deep.dqn_settings import DQN, DeepTD
from bellmark.deep.networks import QNetwork
from bellmark.runs.value_agent import ValueAgent


class QAgent(ValueAgent):
    """Its values are in the environment's units, unless training clipped its rewards."""

    def __init__(self, record: AgentRecord, network: UserCode | None = None) -> None:
        super().__init__(record)
        description = record.description
        self.settings = (DeepTD if self._predicts else DQN)(**description["settings"])
        self._dqn = self.settings.as_dqn
        if description["network"] is not None and network is None:
            raise BellmarkError(
                f"This agent uses your own network, {description['network']}, and an agent file holds no code. "
                "Name it again with --network file.py:Name (network= in Python)."
            )
        if description["network"] is None and network is not None:
            raise BellmarkError(f"This agent uses bellmark's own network, so {network.name} does not apply.")
        # Ours is laid out without memory, so that a damaged file cannot ask for more than it holds.
        with torch.random.fork_rng([]), torch.device("cpu" if network else "meta"):
            self._network = QNetwork(self.interface, self._dqn, network.value if network else None, self._predicts)
        load_tensors(self._network, record.tensors, assign=network is None)
        self._network.requires_grad_(False)
        self._unit = self._network.reward_unit.item()

    @contextmanager
    def playing(self, seed: int) -> Iterator[None]:
        # Batches are small, and idle threads would spin on the cores that the environments need.
        with execution.threads(1), super().playing(seed):
            yield

    def estimates(self, frames: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self._network(torch.from_numpy(frames)).mean(2).numpy() * self._unit

    def _legal_values(self, frames: np.ndarray, legal: np.ndarray) -> np.ndarray:
        values = self.estimates(frames)[0]
        best = values[legal].max()
        # Advantage learning stretches each action's gap to the best by 1 / (1 - its share).
        return np.where(legal, best - (1 - self._dqn.advantage_learning) * (best - values), -np.inf)

    def _explore(self, values: np.ndarray, legal: np.ndarray) -> np.ndarray:
        from bellmark.exploration.rules import chances_of

        return chances_of(self._dqn.exploration, self._dqn.level, values, legal)


def load_tensors(network: QNetwork, tensors: dict[str, np.ndarray], assign: bool = False) -> None:
    expected = {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in network.state_dict().items()}
    loaded = {name: torch.tensor(array) for name, array in tensors.items() if not name.startswith("policy.")}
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
