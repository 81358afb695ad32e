"""Keeping a network's idea of the size of observations and rewards in step with what training sees."""

from typing import Any

import numpy as np

from bellmark.core.protocols import State
from bellmark.deep.statistics import RunningMoments
from bellmark.envs.pool import Step

# The statistics move slowly, so the network's copy is renewed only once this share of them is new.
RENEWAL = 0.02
LEAST_FRAMES = 1_000


class Scaling:
    """Numbers are tracked throughout. Images and rewards are measured at the start, and then left alone."""

    def __init__(self, network: Any, scale_rewards: bool, frozen: bool) -> None:
        """`network` has `inputs` and a `reward_unit`."""
        self._network, inputs = network, network.inputs
        self._has_numbers = any(field.kind == "numbers" for field in inputs.others)
        self._tracking = inputs.normalise and not frozen and (self._has_numbers or bool(inputs.images))
        self._awaiting_reward = scale_rewards and not frozen
        self._moments = RunningMoments(len(inputs.mean))
        self._fitted_at = 0
        # How many rewards were not zero, and the sum of their squares.
        self._rewards = np.zeros(2)

    @property
    def reward_unit(self) -> float:
        return self._network.reward_unit.item()

    def observe(self, step: Step) -> None:
        if self._tracking:
            self._moments.add(step.observations)
        if self._awaiting_reward:
            rewards = step.rewards[step.acted]
            self._rewards += (np.count_nonzero(rewards), rewards @ rewards)

    def refresh(self) -> None:
        if self._tracking and self._moments.count > self._fitted_at * (1 + RENEWAL):
            self._network.inputs.fit(*self._moments.mean_and_deviation(), self._fitted_at < LEAST_FRAMES)
            self._fitted_at = self._moments.count
            self._tracking = self._has_numbers or self._fitted_at < LEAST_FRAMES
        # Until a reward is seen every value is zero, in any unit.
        if self._awaiting_reward and self._rewards[1]:
            self._network.reward_unit.fill_(max((self._rewards[1] / self._rewards[0]) ** 0.5, 1e-30))
            self._awaiting_reward = False

    def state(self) -> State:
        flags = [self._tracking, self._awaiting_reward, self._fitted_at]
        return {"moments": self._moments.state(), "rewards": self._rewards, "flags": flags}

    def load_state(self, state: State) -> None:
        self._moments.load_state(state["moments"])
        self._rewards = state["rewards"]
        self._tracking, self._awaiting_reward, self._fitted_at = state["flags"]
