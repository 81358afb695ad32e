"""Deep Q-learning (Mnih et al. 2013 and 2015).

Each step: act epsilon-greedily, store the transition, and move Q toward r + gamma max Q_target on a batch from replay.
The update itself is in `dqn_update.py`. It runs while the environments take their step.
"""

import numpy as np

from bellmark.core.protocols import State
from bellmark.deep.dqn_settings import NETWORK_SETTINGS, ValueNetwork
from bellmark.deep.dqn_update import Results, UpdateRule
from bellmark.deep.exploring import Explorer
from bellmark.deep.learner import REWARD_TRANSFORMS
from bellmark.deep.q_agent import QAgent
from bellmark.deep.q_network import QNetwork
from bellmark.deep.replay_learner import HURRIED_WARMUP, ReplayLearner
from bellmark.deep.world_model import WorldModel
from bellmark.envs.known import KnownWorld
from bellmark.envs.pool import Step
from bellmark.exploration.schedules import linear
from bellmark.runs.checks import Checks, checks_for
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy

# With `hurry`, the share of the first budget that epsilon's fall may take.
HURRIED_EXPLORATION = 0.3


class DQNLearner(ReplayLearner):
    joint_actions = True

    def __init__(self, asked: ValueNetwork, setup: Setup, policy: GivenPolicy | None = None) -> None:
        """Given a `policy`, it learns that policy's v(s)."""
        self._dqn, self._policy = asked.as_dqn, policy
        super().__init__(asked, setup, self._dqn)

    @property
    def epsilon(self) -> float:
        settings = self._dqn
        if settings.exploration != "epsilon-greedy":
            return float(self.steps < self._warm_at)
        share = (self.steps - self._warm_at) / settings.epsilon_steps
        if settings.hurry:
            share = max(share, (self._progress - HURRIED_WARMUP) / HURRIED_EXPLORATION)
        return linear(settings.epsilon_start, settings.epsilon_end, share)

    def _act(self) -> np.ndarray:
        experience, epsilon = self._experience, self.epsilon
        if epsilon < 1:
            self._seen.put(experience.stacks.frames)
            self._estimate()
            self._values.download()
        values = self._values.host * self._scaling.reward_unit
        return self._explorer.choose(values, experience.stacks.frames[:, -1], experience.masks, epsilon, self._rng)

    def _remember(self, step: Step, actions: np.ndarray | None = None) -> None:
        transform = REWARD_TRANSFORMS.get(self._dqn.rewards)
        rewards = step.rewards if transform is None else transform(step.rewards)
        # Truncation is not here: an episode that was cut short still has a future to bootstrap from.
        terminal = step.terminated | step.life_lost if self._dqn.life_loss else step.terminated
        self._replay.add(step, actions, rewards, terminal)
        self._scaling.observe(step)

    def _learn_once(self) -> None:
        self._learn_from_batch()
        if self._model is not None:
            self._model.learn(self._transitions)
            for _ in range(self._dqn.planning if self._model.is_ready else 0):
                self._learn_from_batch(imagined_by=self._model)

    def _learn_from_batch(self, imagined_by: WorldModel | None = None) -> None:
        settings, weights = self._dqn, self._q.weights
        self._sample(settings.importance_exponent if settings.prioritised else 0.0)
        if imagined_by is not None:
            imagined_by.imagine(self._transitions)
        self._update()
        self._updates += 1
        if settings.prioritised and imagined_by is None:
            self._errors.download()
            self._replay.prioritise(self._errors.host, settings.priority_exponent)
        if self._updates % settings.target_every == 0:
            weights.target.lerp_(weights.online, settings.target_rate)
        self._q.move_average(self._updates)

    def report(self) -> dict[str, float]:
        line = super().report() | {"epsilon": self.epsilon}
        return line | ({"model_loss": self._model.loss.item()} if self._model and "loss" in line else {})

    def state(self) -> State:
        return super().state() | {"explorer": self._explorer.state()}

    def load_state(self, state: State) -> None:
        self._explorer.load_state(state["explorer"])
        super().load_state(state)

    def _agent(self) -> QAgent:
        return QAgent(self.record(), self._setup.network)

    def _build(self) -> None:
        """Gives acting and updating their tensors, once; from then on they are called without arguments."""
        settings, actions, predicts = self._dqn, self._actions.count, self._policy is not None
        self._make_replay(mask_size=actions * (self._interface.masked and not predicts))
        module = QNetwork(self._interface, settings, self._factory, predicts)
        self._adopt(module, scale_rewards=settings.rewards == "scale")
        self._q, self._explorer = self._trainee(), Explorer(settings, module.inputs, actions)
        self._model = None
        if settings.planning:
            self._model = WorldModel(module.inputs, actions, settings.gamma, module.reward_unit)
            self._tensors |= self._model.tensors()
        self._values = self._shared((settings.envs, 1 if predicts else actions))
        self._errors, self._rate = self._shared(settings.batch_size), self._shared(())
        rule, weights = UpdateRule.of(self._q.network, settings), self._q.weights
        results = Results(self._errors.tensor, self._tally("loss", "value"))
        self._estimate, self._update = self._bind(
            (rule, [getattr(settings, name) for name in NETWORK_SETTINGS]),
            (rule.action_values, (weights.online, self._buffers, self._seen.tensor, self._values.tensor)),
            (rule.update, (weights, self._buffers, self._rate.tensor, self._transitions, results)),
        )

    def _before_updates(self) -> None:
        self._scaling.refresh()
        self._rate.put(self.learning_rate)

    def _new_checks(self) -> Checks | None:
        return checks_for(
            self._setup, self._dqn.check, self._dqn.gamma, self._policy, self._estimate_in, is_costly=True
        )

    def _estimate_in(self, world: KnownWorld) -> np.ndarray:
        agent, frames = self._agent(), world.rows[world.playable, None]
        return np.concatenate([agent.estimates(frames[first : first + 256]) for first in range(0, len(frames), 256)])
