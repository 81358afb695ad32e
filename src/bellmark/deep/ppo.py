"""Proximal policy optimisation (Schulman et al. 2017).

It learns from each rollout several times over. The clipped objective takes away the gain from moving an action's chance
far from what it was when the rollout was played. `on_policy.py` has the loop and the loss's other terms.
"""

from torch import Tensor

from bellmark.deep.on_policy import Knobs, OnPolicyLearner, Samples
from bellmark.deep.policy_losses import clipped_surrogate
from bellmark.deep.returns import standardised


class PPOLearner(OnPolicyLearner):
    @staticmethod
    def policy_loss(log_probabilities: Tensor, batch: Samples, knobs: Knobs) -> Tensor:
        ratios = (log_probabilities - batch.log_probabilities).exp()
        return clipped_surrogate(ratios, batch.advantages, knobs.clip)

    def _learn(self) -> None:
        advantages, returns = self._advantages(self.settings.trace_decay)
        advantages = standardised(advantages) if self.settings.standardise else advantages
        for _ in range(self.settings.epochs):
            self._pass_over(advantages, returns)
