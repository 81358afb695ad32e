"""Keeping a critic's outputs near 1, whatever the size of the rewards and however far they lie from zero.

An output q stands for the value offset + unit * q. That changes no value and no policy, only how fast they are learned.
"""

from typing import Any

import numpy as np

from bellmark.core.protocols import State
from bellmark.deep.trainee import Trainee

LONGEST_HORIZON = 1_000
# The unit is renewed once it is off by this factor.
SLACK = 2.0
CRITIC_HEADS = r"critics\.\d+\.head\.\w+"


class ValueScale:
    def __init__(self, network: Any, critics: Trainee, gamma: float, is_fixed: bool) -> None:
        """`network` has a `value_offset` and a `reward_unit`."""
        self._network, self._critics, self._gamma, self._is_fixed = network, critics, gamma, is_fixed
        # The sums of the products of 1, the reward, and 1 - discount; and the least and the most reward.
        self._products, self._range = np.zeros((3, 3)), np.array([np.inf, -np.inf])
        self._is_fitted = False

    @property
    def offset(self) -> float:
        return self._network.value_offset.item()

    @property
    def unit(self) -> float:
        return self._network.reward_unit.item()

    def observe(self, rewards: np.ndarray, terminal: np.ndarray) -> float:
        """Returns the factor by which the critics' outputs have changed, so as to stand for the same values."""
        if self._is_fixed or not len(rewards):
            return 1.0
        terms = np.array([np.ones(len(rewards)), rewards, 1 - self._gamma * ~terminal])
        self._products += terms @ terms.T
        self._range[:] = min(self._range[0], rewards.min()), max(self._range[1], rewards.max())
        means = self._products / self._products[0, 0]
        if not self._is_fitted and means[0, 2]:  # What earning the reward nearest to 0 at every step is worth.
            self._network.value_offset.fill_(np.clip(0, *self._range) / means[0, 2])
        # The size of the TD errors of a critic that gives 0, and of their sum over a horizon.
        weights = np.array([0, 1, -self.offset])
        square = weights @ means @ weights
        square = square if square > 1e-12 * means[1, 1] else means[1, 1]
        unit = (square / max(means[0, 2], 1 / LONGEST_HORIZON)) ** 0.5
        if not unit or (self._is_fitted and 1 / SLACK < unit / self.unit < SLACK):
            return 1.0
        factor = self.unit / unit if self._is_fitted else 1.0
        self._network.reward_unit.fill_(min(max(unit, 1e-30), 1e38))
        self._critics.scale(CRITIC_HEADS, factor)
        self._is_fitted = True
        return factor

    def state(self) -> State:
        return {"products": self._products, "range": self._range, "is_fitted": self._is_fitted}

    def load_state(self, state: State) -> None:
        self._products[:], self._range[:], self._is_fitted = state["products"], state["range"], state["is_fitted"]
