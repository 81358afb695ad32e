"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018).

It maximises reward plus alpha times entropy. The actor draws its action as a function of noise, so it can climb the
critics through that action. Alpha moves so as to hold the entropy at a target.
"""

from torch import Tensor

from bellmark.deep.actor_critic_update import ActorCriticRule, Knobs, Networks
from bellmark.deep.off_policy import OffPolicyLearner
from bellmark.deep.policy_losses import states_passed, temperature_loss
from bellmark.deep.sampler import Transitions


class SACRule(ActorCriticRule):
    reports = ("policy_loss", "entropy", "temperature")

    def next_values(self, networks: Networks, batch: Transitions, noise: Tensor, knobs: Knobs) -> Tensor:
        """min over i of Q_target,i(s', a') - alpha log pi(a' | s'), with a' drawn from pi"""
        policy = self.policy(networks.actor.online, networks.buffers, batch.next_observations)
        actions, log_probabilities = policy.sample_with_log_probability(noise)
        values = self.q(networks.critics.target, networks.buffers, batch.next_observations, actions).amin(0)
        states = states_passed(batch.discounts, knobs.gamma, knobs.n_step)  # The entropy in s' stands for that in each.
        return values - self._log_temperature(networks.actor.online).exp() * states * log_probabilities

    def actor_loss(
        self, actor: Tensor, networks: Networks, observations: Tensor, noise: Tensor, knobs: Knobs
    ) -> tuple[Tensor, ...]:
        """alpha log pi(a | s) - min over i of Q_i(s, a), with a drawn from pi; and the loss of alpha"""
        policy, log_temperature = self.policy(actor, networks.buffers, observations), self._log_temperature(actor)
        actions, log_probabilities = policy.sample_with_log_probability(noise)
        values = self.q(networks.critics.online, networks.buffers, observations, actions).amin(0)
        temperature = log_temperature.detach().exp()
        tuning = temperature_loss(log_temperature, log_probabilities, knobs.target_entropy * actions.shape[1])
        # The last term is 0, but has the gradient of alpha's loss.
        loss = temperature * log_probabilities - values + knobs.learn_temperature * (tuning - tuning.detach())
        return loss.mean(), -log_probabilities.mean(), temperature * networks.buffers["reward_unit"]

    def _log_temperature(self, actor: Tensor) -> Tensor:
        return self.actor.named(actor)["actor_log_temperature"][0]


class SACLearner(OffPolicyLearner):
    rule = SACRule
