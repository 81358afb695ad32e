"""The learner of DDPG, TD3 and SAC: explore with noise, store each step, and update the critics and the actor."""

from typing import ClassVar

import numpy as np
import torch

from bellmark.core.protocols import State
from bellmark.deep.actor_critic_update import ActorCriticRule, Knobs, Networks
from bellmark.deep.noise import MEMORIES, WARM_UP, Noise, ParameterNoise
from bellmark.deep.optimisers import Descent
from bellmark.deep.policy_agent import NetworkAgent
from bellmark.deep.policy_networks import ActorWithCritics
from bellmark.deep.policy_settings import DDPG
from bellmark.deep.replay_learner import ReplayLearner
from bellmark.deep.settings import ARCHITECTURE
from bellmark.deep.value_scale import ValueScale
from bellmark.envs.pool import Step

# Steps of each environment between new draws of parameter noise; and rows of replay between looks at the rewards.
STEPS_FOR_EACH_SHIFT, ROWS_BETWEEN_SCALINGS = 50, 256


class OffPolicyLearner(ReplayLearner):
    rule: ClassVar[type[ActorCriticRule]]

    def _build(self) -> None:
        settings, envs, width = self.settings, self.settings.envs, self._actions.width
        self._make_replay(mask_size=0)
        self._adopt(network := ActorWithCritics(self._interface, settings, self._factory))
        actor, critics = self._trainee("actor", has_target=isinstance(settings, DDPG)), self._trainee("critics")
        is_fixed = settings.rewards != "scale" or self._setup.start_from is not None
        self._value_scale = ValueScale(network, critics, settings.gamma, is_fixed)
        self._scaled_at: int = 0
        self._shift_at: int = 0
        self._warm_up = Noise(MEMORIES["gaussian"] if settings.noise == "gaussian" else WARM_UP, envs, width, self._rng)
        self._noise = Noise(MEMORIES.get(settings.noise, ()), envs, width, self._rng)
        self._shifted = (
            ParameterNoise(actor.weights.online, settings.noise_scale) if settings.noise == "parameter" else None
        )
        self._acting_noise, self._chosen = self._shared((envs, width)), self._shared((envs, width))
        # The critics' noise, and the actor's.
        self._batch_noise, self._knobs = self._shared((2, settings.batch_size, width)), self._shared(len(Knobs._fields))
        self._knobs.put([getattr(settings, name, 0) for name in Knobs._fields])
        self._rule = rule = self.rule(
            actor.network, critics.network, Descent.of(settings), settings.precision == "bfloat16"
        )
        acting = actor.weights.online if self._shifted is None else self._shifted.weights
        common, batch = (Networks(actor.weights, critics.weights, self._buffers), self._knobs.tensor), self._transitions
        self._choose, self._update_critics, self._update_actor = self._bind(
            (rule, [getattr(settings, name, None) for name in ARCHITECTURE]),
            (rule.act, (acting, self._buffers, self._seen.tensor, self._acting_noise.tensor, self._chosen.tensor)),
            (rule.update_critics, (*common, batch, self._batch_noise.tensor[0], self._tally("value_loss", "value"))),
            (rule.update_actor, (*common, batch.observations, self._batch_noise.tensor[1], self._tally(*rule.reports))),
        )

    def _act(self) -> np.ndarray:
        if not self._updates:
            return self._warm_up.draw().clip(-1, 1).astype(np.float32)
        if self._shifted is None:
            self._acting_noise.put(getattr(self.settings, "noise_scale", 1.0) * self._noise.draw())
        elif self.steps >= self._shift_at:
            self._shift_at = self.steps + STEPS_FOR_EACH_SHIFT * self.settings.envs
            self._sample()
            self._shifted.renew(self._actions_under, self._rng)
        else:
            self._shifted.follow()
        self._seen.put(self._experience.stacks.frames)
        self._choose()
        self._chosen.download()
        self._check_finite(bool(np.isfinite(self._chosen.host).all()))
        return self._chosen.host.copy()

    def _remember(self, step: Step, actions: np.ndarray | None = None) -> None:
        # Truncation is not here: an episode that was cut short still has a future to bootstrap from.
        self._replay.add(step, actions, step.rewards, step.terminated)
        self._scaling.observe(step)

    def _before_updates(self) -> None:
        self._scaling.refresh()
        if not self._updates or self._replay.ring.end >= self._scaled_at + ROWS_BETWEEN_SCALINGS:
            self._value_scale.observe(*self._replay.outcomes_since(self._scaled_at))
            self._scaled_at = self._replay.ring.end
        self._knobs.host[0] = self.learning_rate
        self._knobs.upload()

    def _learn_once(self) -> None:
        self._sample()
        self._rng.standard_normal(dtype=np.float32, out=self._batch_noise.host)
        self._batch_noise.upload()
        self._update_critics()
        self._updates += 1
        if self._updates % self.settings.policy_delay == 0:
            self._update_actor()
            for trainee in self._trainees:
                trainee.move_average(self._updates // self.settings.policy_delay)

    def state(self) -> State:
        return super().state() | {
            "value_scale": self._value_scale.state(),
            "marks": [self._scaled_at, self._shift_at],
            "noise": [self._warm_up.parts, self._noise.parts, self._shifted and self._shifted.state()],
        }

    def load_state(self, state: State) -> None:
        self._value_scale.load_state(state["value_scale"])
        self._scaled_at, self._shift_at = state["marks"]
        self._warm_up.parts[:], self._noise.parts[:], shifted = state["noise"]
        if self._shifted is not None:
            self._shifted.load_state(shifted)
        super().load_state(state)

    def _agent(self) -> NetworkAgent:
        return NetworkAgent(self.record(), self._setup.network)

    def _new_checks(self) -> None:
        """No world with continuous actions has a finite model."""

    @torch.no_grad()
    def _actions_under(self, weights: torch.Tensor) -> torch.Tensor:
        return self._rule.policy(weights, self._buffers, self._transitions.observations).action
