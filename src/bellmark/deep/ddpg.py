"""Deep deterministic policy gradient (Lillicrap et al. 2016).

The critic learns Q(s, a) as DQN does, with the target actor's action in place of a maximum. The actor mu(s) climbs the
critic: its gradient is dQ/da times dmu/dtheta. `actor_critic_update.py` has both steps, and the soft target updates.
"""

from torch import Tensor

from bellmark.deep.actor_critic_update import ActorCriticRule, Knobs, Networks
from bellmark.deep.off_policy import OffPolicyLearner
from bellmark.deep.policy_losses import excess
from bellmark.deep.sampler import Transitions

# Beyond this, tanh is within 0.5% of its bound.
SATURATED = 3.0


class DDPGRule(ActorCriticRule):
    def next_values(self, networks: Networks, batch: Transitions, noise: Tensor, knobs: Knobs) -> Tensor:
        """Q_target(s', mu_target(s'))"""
        actions = self.policy(networks.actor.target, networks.buffers, batch.next_observations).action
        return self.q(networks.critics.target, networks.buffers, batch.next_observations, actions)[0]

    def actor_loss(
        self, actor: Tensor, networks: Networks, observations: Tensor, noise: Tensor, knobs: Knobs
    ) -> tuple[Tensor, ...]:
        """-Q(s, mu(s))"""
        policy = self.policy(actor, networks.buffers, observations)
        values = self.q(networks.critics.online, networks.buffers, observations, policy.action, critics=1)[0]
        return ((excess(policy.outputs, -SATURATED, SATURATED) - values).mean(),)


class DDPGLearner(OffPolicyLearner):
    rule = DDPGRule
