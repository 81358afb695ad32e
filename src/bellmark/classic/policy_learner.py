"""The classic learner and agent, where the weights hold a policy beside its critic."""

import numpy as np

from bellmark.classic.agent import Weighted
from bellmark.classic.learner import ClassicLearner
from bellmark.classic.plan import rule_of
from bellmark.classic.policies import gaussian_of, output_limits
from bellmark.classic.rules.rule import Rule
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.user_code import UserCode
from bellmark.envs.actions import Actions, Ranges
from bellmark.exploration.rules import chances_of
from bellmark.runs.checks import PolicyChecks
from bellmark.runs.policies import sample_actions
from bellmark.runs.policy_agent import PolicyAgent

Array = np.ndarray


def outputs_for(actions: Actions) -> int:
    return 2 * actions.width or actions.count


class LinearPolicyAgent(Weighted, PolicyAgent):
    """`weights` is (features, columns): v(s), the policy's outputs, and any weights of the advantage."""

    samples = True

    def __init__(self, record: AgentRecord, features: UserCode | None = None) -> None:
        PolicyAgent.__init__(self, record, joint=True)
        self._outputs = outputs_for(self.actions)
        self._take_weights(record, features, lambda: rule_of(self.settings).columns(self._outputs))

    def action_values(self, observation: object, mask: object = None) -> Array:
        """Those of qac's and advantage-ac's critics, with minus infinity where a mask forbids the action."""
        if self.weights.shape[1] == 1 + self._outputs:
            return super().action_values(observation, mask)
        if self.actions.width:
            raise BellmarkError("Continuous actions have no list of values. Ask for agent.value(observation).")
        frames, legal = self._see(observation, mask, required=True)
        estimates, chances = self.estimates(frames)[0], self._chances(frames, legal[None])[0]
        edges = estimates[1 + self._outputs :]
        return np.where(legal, estimates[0] + edges - chances @ edges, -np.inf)

    def _choose(self, frames: Array, masks: Array, sample: bool) -> Array:
        if not isinstance(self.actions, Ranges):
            chances = self._chances(frames, masks)
            return sample_actions(chances, self._rng) if sample else chances.argmax(axis=1)
        outputs, numbers = self._policy_outputs(frames).clip(*output_limits(self.actions)), range(self.actions.width)
        means, deviations = np.array([[gaussian_of(row, n) for n in numbers] for row in outputs]).transpose(2, 0, 1)
        return np.asarray(self._rng.normal(means, deviations) if sample else means, np.float32)

    def _chances(self, frames: Array, masks: Array) -> Array:
        each = zip(self._policy_outputs(frames), masks, strict=True)
        return np.array([chances_of("softmax", 1.0, preferences, legal) for preferences, legal in each])

    def _value(self, frames: Array) -> float:
        return float(self.estimates(frames)[0, 0])

    def _policy_outputs(self, frames: Array) -> Array:
        return self.estimates(frames)[:, 1 : 1 + self._outputs]


class LinearPolicyLearner(ClassicLearner):
    def _agent(self) -> LinearPolicyAgent:
        return LinearPolicyAgent(self.record(), self._own)

    def _columns(self) -> int:
        return rule_of(self.settings).columns(outputs_for(self._actions))

    def _new_rule(self) -> Rule:
        return rule_of(self.settings)(self._options, self._values, self._actions)

    def _new_checks(self) -> PolicyChecks | None:
        return PolicyChecks.of(self._setup, self._options.check, self._options.gamma, self._agent)
