"""Advantage actor-critic (Mnih et al. 2016), with the environments in step.

After a few steps in each environment, make one update: raise the log probability of each action by its advantage, and
move v(s) toward the return. `on_policy.py` has the loop and the loss's other terms.
"""

from torch import Tensor

from bellmark.deep.on_policy import Knobs, OnPolicyLearner, Samples
from bellmark.deep.policy_losses import score_function
from bellmark.deep.returns import standardised


class A2CLearner(OnPolicyLearner):
    @staticmethod
    def policy_loss(log_probabilities: Tensor, batch: Samples, knobs: Knobs) -> Tensor:
        return score_function(log_probabilities, batch.advantages)

    def _learn(self) -> None:
        advantages, returns = self._advantages(self.settings.trace_decay)
        self._pass_over(standardised(advantages) if self.settings.standardise else advantages, returns)
