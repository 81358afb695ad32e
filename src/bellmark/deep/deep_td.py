"""TD prediction with a network for v(s). It is DQN's learner with one output, acting by the policy that it is given."""

import numpy as np

from bellmark.core.protocols import State
from bellmark.deep.dqn import DQNLearner
from bellmark.deep.dqn_settings import DeepTD
from bellmark.envs.pool import Step
from bellmark.runs.agents import Interface
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy, sample_actions


class DeepTDLearner(DQNLearner):
    def __init__(self, settings: DeepTD, setup: Setup) -> None:
        given = setup.given["policy"].value if "policy" in setup.given else None
        super().__init__(settings, setup, GivenPolicy.of(given, Interface.of(setup.source, None), setup.source.known))

    def _act(self) -> np.ndarray:
        assert self._policy is not None
        chances = self._policy.for_batch(self._experience.stacks.frames[:, -1], self._experience.masks)
        return sample_actions(chances, self._rng)

    def _remember(self, step: Step, actions: np.ndarray | None = None) -> None:
        super()._remember(step)

    def report(self) -> State:
        return {name: value for name, value in super().report().items() if name != "epsilon"}
