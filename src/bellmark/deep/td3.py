"""Twin delayed DDPG (Fujimoto et al. 2018).

An actor seeks out its critic's errors, so DDPG's values run too high. TD3 takes the lower of two critics, adds noise to
the target's action so that a narrow peak counts for little, and updates the actor less often (`policy_delay`).
"""

from torch import Tensor

from bellmark.deep.actor_critic_update import Knobs, Networks
from bellmark.deep.ddpg import DDPGRule
from bellmark.deep.off_policy import OffPolicyLearner
from bellmark.deep.sampler import Transitions


class TD3Rule(DDPGRule):
    def next_values(self, networks: Networks, batch: Transitions, noise: Tensor, knobs: Knobs) -> Tensor:
        """min over i of Q_target,i(s', mu_target(s') + clipped noise)"""
        smoothing = (knobs.target_noise * noise).clamp(-knobs.target_noise_clip, knobs.target_noise_clip)
        actions = self.policy(networks.actor.target, networks.buffers, batch.next_observations).sample(smoothing)
        return self.q(networks.critics.target, networks.buffers, batch.next_observations, actions).amin(0)


class TD3Learner(OffPolicyLearner):
    rule = TD3Rule
