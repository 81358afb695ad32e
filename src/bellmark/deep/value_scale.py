"""Keeping a critic's outputs near 1, whatever the size of the rewards and however far they lie from zero.

An output q stands for the value offset + unit * q. That changes no value and no policy, only how fast they are learned.
"""

from typing import Any

import numpy as np

from bellmark.core.protocols import State
from bellmark.deep.trainee import Trainee

LONGEST_HORIZON = 1_000
# The unit is renewed once it is off by this factor; and the offset, once a new one would shrink the unit by that one.
SLACK, OFFSET_SLACK = 2.0, 4.0


class ValueScale:
    def __init__(self, network: Any, critics: Trainee, gamma: float, is_fixed: bool) -> None:
        """`network` has a `value_offset`, a `reward_unit` and `value_heads`."""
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
        """Returns the factor by which the critics' outputs have changed."""
        if self._is_fixed or not len(rewards):
            return 1.0
        terms = np.array([np.ones(len(rewards)), rewards, 1 - self._gamma * ~terminal])
        self._products += terms @ terms.T
        self._range[:] = min(self._range[0], rewards.min()), max(self._range[1], rewards.max())
        kept = self._unit_under(self.offset)
        offset = np.clip(0, *self._range) * self._products[0, 0] / self._products[0, 2] if self._products[0, 2] else 0.0
        unit = self._unit_under(offset)
        if not self._is_fitted or unit < kept / OFFSET_SLACK:
            # All that the critics held is error on the new scale, so they begin again from the offset. That is what
            # earning the reward nearest to 0 at every step is worth. Until rewards differ, any unit will do.
            self._network.value_offset.fill_(offset)
            self._is_fitted = unit > 0
            return self._change_unit(unit or abs(offset) or 1.0, factor=0.0)
        return 1.0 if not kept or 1 / SLACK < kept / self.unit < SLACK else self._change_unit(kept, self.unit / kept)

    def _unit_under(self, offset: float) -> float:
        """The size of the sum, over a horizon, of the TD errors of a critic that gives 0."""
        means, weights = self._products / self._products[0, 0], np.array([0, 1, -offset])
        square = weights @ means @ weights
        return float(square / max(means[0, 2], 1 / LONGEST_HORIZON)) ** 0.5 if square > 1e-12 * means[1, 1] else 0.0

    def _change_unit(self, unit: float, factor: float) -> float:
        self._network.reward_unit.fill_(min(max(unit, 1e-30), 1e38))
        self._critics.scale_last_outputs(self._network.value_heads, factor)
        return factor

    def state(self) -> State:
        return {"products": self._products, "range": self._range, "is_fitted": self._is_fitted}

    def load_state(self, state: State) -> None:
        self._products[:], self._range[:], self._is_fitted = state["products"], state["range"], state["is_fitted"]
