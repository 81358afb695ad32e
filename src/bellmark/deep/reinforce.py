"""REINFORCE with a network (Williams 1992).

Each environment plays one whole episode. Then each action's log probability is raised by the return that followed it,
less a baseline. The critic is only that baseline, and the value of where an episode was cut short.
"""

import numpy as np
from torch import Tensor

from bellmark.deep.on_policy import Knobs, OnPolicyLearner, Samples
from bellmark.deep.policy_losses import score_function
from bellmark.deep.returns import standardised


class ReinforceLearner(OnPolicyLearner):
    @staticmethod
    def policy_loss(log_probabilities: Tensor, batch: Samples, knobs: Knobs) -> Tensor:
        return score_function(log_probabilities, batch.advantages)

    def _playing(self) -> np.ndarray:
        return ~self._rollout.finished

    def _learn(self) -> None:
        advantages, returns = self._advantages(trace_decay=1.0)
        whole_returns = returns + self._value_scale.offset / self._value_scale.unit
        self._pass_over(standardised(advantages) if self.settings.baseline else whole_returns, returns)
