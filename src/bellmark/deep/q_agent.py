"""A trained network of values: DQN's, or deep TD's."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.user_code import UserCode
from bellmark.deep import execution
from bellmark.deep.dqn_settings import DQN, DeepTD
from bellmark.deep.loading import load_network
from bellmark.deep.one_row import Layer, one_row_form
from bellmark.deep.q_network import QNetwork
from bellmark.runs.value_agent import ValueAgent


class QAgent(ValueAgent):
    """Its values are in the environment's units, unless training clipped its rewards."""

    def __init__(self, record: AgentRecord, network: UserCode | None = None) -> None:
        super().__init__(record)
        description = record.description
        self.settings = (DeepTD if self._predicts else DQN)(**description["settings"])
        self._dqn = self.settings.as_dqn
        self.network = load_network(
            record, network, lambda own: QNetwork(self.interface, self._dqn, own, self._predicts)
        )
        self._unit = self.network.reward_unit.item()

    @contextmanager
    def playing(self, seed: int) -> Iterator[None]:
        # Batches are small, and idle threads would spin on the cores that the environments need.
        with execution.threads(1), super().playing(seed):
            yield

    def estimates(self, frames: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.network(torch.from_numpy(frames)).mean(2).numpy() * self._unit

    def choose(self, frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if len(frames) > 1 or self._predicts or self._one_row is None:
            return super().choose(frames, masks)
        # What the actions have in common, such as a dueling head's value, cannot change which is best.
        outputs, quantiles = self._one_row(frames[0, -1]), self._dqn.quantiles
        outputs = outputs.reshape(-1, quantiles).sum(1) if quantiles > 1 else outputs
        return np.where(masks, outputs[-masks.shape[1] :], -np.inf).argmax(axis=1)

    @functools.cached_property
    def _one_row(self) -> Layer | None:
        return one_row_form(self.network.inputs, self.network.body)

    def _legal_values(self, frames: np.ndarray, legal: np.ndarray) -> np.ndarray:
        values = self.estimates(frames)[0]
        best = values[legal].max()
        # Advantage learning stretches each action's gap to the best by 1 / (1 - its share).
        return np.where(legal, best - (1 - self._dqn.advantage_learning) * (best - values), -np.inf)

    def _explore(self, values: np.ndarray, legal: np.ndarray) -> np.ndarray:
        from bellmark.exploration.rules import chances_of

        return chances_of(self._dqn.exploration, self._dqn.level, values, legal)
