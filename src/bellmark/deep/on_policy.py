"""The loop of REINFORCE, A2C and PPO: fill a rollout with the present policy, learn from it, and throw it away."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bellmark.core.protocols import Leg, State
from bellmark.deep import execution, policy_losses
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.learner import REWARD_TRANSFORMS, DeepLearner
from bellmark.deep.optimisers import Descent, tracking
from bellmark.deep.policy_agent import NetworkAgent
from bellmark.deep.policy_networks import ActorCritic
from bellmark.deep.policy_settings import OnPolicy
from bellmark.deep.rollout import Rollout
from bellmark.deep.settings import ARCHITECTURE
from bellmark.deep.trainee import Buffers, Weights, tally
from bellmark.deep.value_scale import ValueScale
from bellmark.envs.actions import Ranges
from bellmark.envs.pool import Step
from bellmark.runs.checks import PolicyChecks
from bellmark.runs.plan import Setup

Array = np.ndarray


class Samples(NamedTuple):
    """A batch. The masks are None for an environment without any, and rows that only pad it have no share."""

    observations: Tensor
    masks: Tensor | None
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor
    shares: Tensor


class Knobs(NamedTuple):
    """The settings that can change without compiling again."""

    rate: Tensor
    value_weight: Tensor
    entropy_bonus: Tensor
    clip: Tensor


@dataclass(frozen=True)
class Rule:
    """Acting and one update, as functions of fixed-shape tensors that they change in place."""

    network: FlatNetwork = field(repr=False)
    # The loss of each sample, from the log probability that the policy now gives its action.
    policy_loss: Callable[[Tensor, Samples, Knobs], Tensor] = field(repr=False)
    descent: Descent
    bfloat16: bool

    @torch.no_grad()
    def act(
        self, weights: Tensor, buffers: Buffers, seen: Tensor, masks: Tensor | None, noise: Tensor, out: Tensor
    ) -> None:
        """Each row of `out` gets an action, its log probability, and the state's value."""
        policy, values = self.network(weights, buffers, "policy_and_value", seen, masks, self.bfloat16)
        actions = policy.sample(noise)
        out.copy_(torch.cat([actions, policy.log_probability(actions)[:, None], values[:, None]], 1))

    @torch.enable_grad()
    def update(
        self, weights: Weights, buffers: Buffers, settings: Tensor, limits: Tensor | None, batch: Samples, sums: Tensor
    ) -> None:
        """`limits` has the codes below and above which each continuous number is clipped."""
        knobs, online = Knobs(*settings.unbind()), tracking(weights.online)
        seen = batch.observations, batch.masks, self.bfloat16
        policy, values = self.network(online, buffers, "policy_and_value", *seen, learning=True)
        log_probabilities = policy.log_probability(batch.actions)
        each = [
            self.policy_loss(log_probabilities, batch, knobs),
            (values - batch.returns).square(),
            policy.entropy(),
            policy_losses.divergence(log_probabilities.detach() - batch.log_probabilities),
        ]
        policy_loss, value_loss, entropy, divergence = (torch.stack(each) * batch.shares).sum(1)
        loss = policy_loss + knobs.value_weight * value_loss - knobs.entropy_bonus * entropy
        if limits is not None:
            loss = loss + policy_losses.excess(policy.mean, *limits.unbind()) @ batch.shares
        self.descent.step(loss, online, weights.online, weights.moments, knobs.rate)
        tally(sums, policy_loss, value_loss, entropy, divergence)


class OnPolicyLearner(DeepLearner):
    def __init__(self, settings: OnPolicy, setup: Setup) -> None:
        super().__init__(settings, setup, settings)

    @staticmethod
    @abstractmethod
    def policy_loss(log_probabilities: Tensor, batch: Samples, knobs: Knobs) -> Tensor: ...

    @abstractmethod
    def _learn(self) -> None:
        """From the full rollout, by `_advantages` and `_pass_over`."""

    def _playing(self) -> Array | None:
        """The environments that are still to add to this rollout, if not all."""
        return None

    def _build(self) -> None:
        settings, envs, size = self.settings, self.settings.envs, self.settings.batch_size
        width, mask_size = self._actions.width or 1, self._actions.count * self._interface.masked
        self._rollout = Rollout(settings.rollout_steps, self._seen.host, mask_size, width)
        self._network = ActorCritic(self._interface, settings, self._factory)
        self._adopt(self._network)
        self._trained = trained = self._trainee(has_target=False)
        is_fixed = settings.rewards != "scale" or self._setup.start_from is not None
        self._value_scale = ValueScale(self._network, trained, settings.gamma, is_fixed)
        self._masks, self._chosen = self._shared((envs, mask_size), bool), self._shared((envs, width + 2))
        self._noise, self._knobs = self._shared(self._network.draw_noise(self._rng, envs).shape), self._shared(4)
        self._batch = [self._shared((size, *column.shape[2:]), column.dtype) for column in self._rollout.columns[:4]]
        self._batch += [self._shared(size) for _ in range(3)]
        batch: list[Any] = [part.tensor if part.host.size else None for part in self._batch]
        acting = self._seen.tensor, self._masks.tensor if mask_size else None, self._noise.tensor, self._chosen.tensor
        sums = self._tally("policy_loss", "value_loss", "entropy", "divergence")
        loss, actions = type(self).policy_loss, self._actions
        limits = sums.new_tensor(actions.limits) if isinstance(actions, Ranges) else None
        rule = Rule(trained.network, loss, Descent.of(settings), settings.precision == "bfloat16")
        shape = [getattr(settings, name) for name in (*ARCHITECTURE, "shared_body")]
        self._act, self._update = self._bind(
            (rule, loss.__qualname__, shape, self._network.counts),
            (rule.act, (trained.weights.online, self._buffers, *acting)),
            (rule.update, (trained.weights, self._buffers, self._knobs.tensor, limits, Samples(*batch), sums)),
        )

    def advance(self, leg: Leg) -> None:
        experience, rollout, self._progress = self._experience, self._rollout, leg.progress
        if not experience.begun:
            self._scaling.observe(experience.start())
        now, columns, playing = rollout.length, rollout.columns, self._playing()
        self._noise.put(self._network.draw_noise(self._rng, experience.count))
        chosen = self._look_at(experience.stacks.frames, experience.masks)
        columns.observations[now], columns.masks[now] = self._seen.host, self._masks.host
        columns.actions[now], columns.log_probabilities[now], columns.values[now] = (
            chosen[:, :-2],
            chosen[:, -2],
            chosen[:, -1],
        )
        experience.send(self._actions.from_rows(columns.actions[now]), playing)
        self._remember(experience.receive(), playing)
        if rollout.length == rollout.capacity or ((playing := self._playing()) is not None and not playing.any()):
            with execution.flushing_denormals():
                self._prepare()
                self._learn()
            rollout.clear()

    def _remember(self, step: Step, playing: Array | None) -> None:
        settings, columns, now = self.settings, self._rollout.columns, self._rollout.length
        transform = REWARD_TRANSFORMS.get(settings.rewards)
        columns.rewards[now] = step.rewards if transform is None else transform(step.rewards)
        columns.terminal[now] = step.terminated | step.life_lost if settings.life_loss else step.terminated
        columns.valid[now] = step.acted if playing is None else step.acted & playing
        columns.ended[now] = ended = step.ended
        if (ended & ~step.terminated).any():  # An episode that was cut short still has a future to bootstrap from.
            reached = np.concatenate([columns.observations[now, :, 1:], step.reached[:, None]], axis=1)
            columns.cut_values[now] = self._look_at(reached, step.reached_masks)[:, -1]
        self._scaling.observe(step)
        self._rollout.finished |= ended
        self._rollout.length += 1

    def _look_at(self, frames: Array, masks: Array) -> Array:
        self._seen.put(frames)
        if self._interface.masked:
            self._masks.put(masks)
        self._act()
        self._chosen.download()
        self._check_finite(bool(np.isfinite(self._chosen.host).all()))
        return self._chosen.host

    def _prepare(self) -> None:
        """Values the rollout's end, and only then lets the scales follow what it saw."""
        settings, steps, experience = self.settings, self._rollout.filled, self._experience
        self._last_values = self._look_at(experience.stacks.frames, experience.masks)[:, -1].astype(float)
        factor = self._value_scale.observe(steps.rewards[steps.valid], steps.terminal[steps.valid])
        for values in (steps.values, steps.cut_values, self._last_values):
            values *= factor
        self._scaling.refresh()
        self._knobs.put(
            [self.learning_rate, settings.value_weight, settings.entropy_bonus, getattr(settings, "clip", 0)]
        )

    def _advantages(self, trace_decay: float) -> tuple[Array, Array]:
        """Of each valid step: its advantage, and its lambda return."""
        scale, steps = self._value_scale, self._rollout.filled
        found = self._rollout.advantages(self._last_values, self.settings.gamma, trace_decay, scale.offset, scale.unit)
        return found[steps.valid], (found + steps.values)[steps.valid]

    def _pass_over(self, advantages: Array, returns: Array) -> None:
        """One update for each of the fewest equal batches that hold the valid steps, shuffled."""
        steps, size = self._rollout.filled, self.settings.batch_size
        rows, order = np.flatnonzero(steps.valid), self._rng.permutation(len(advantages))
        stored = [column.reshape(steps.valid.size, *column.shape[2:]) for column in steps[:4]]
        *gathered, chosen_advantages, chosen_returns, shares = self._batch
        for chosen in np.array_split(order, -(-len(order) // size)) if len(order) else ():
            shares.put((np.arange(size) < len(chosen)) / len(chosen))
            chosen = chosen if len(chosen) == size else np.resize(chosen, size)
            for part, column in zip(gathered, stored, strict=True):
                column.take(rows[chosen], 0, part.host, "clip")
                part.upload()
            chosen_advantages.put(advantages[chosen])
            chosen_returns.put(returns[chosen])
            self._update()
            self._updates += 1
            self._trained.move_average(self._updates)

    def state(self) -> State:
        return super().state() | {"rollout": self._rollout.state(), "value_scale": self._value_scale.state()}

    def load_state(self, state: State) -> None:
        self._rollout.load_state(state["rollout"])
        self._value_scale.load_state(state["value_scale"])
        super().load_state(state)

    def _start_anew(self, step: Step) -> None:
        if self._rollout.length:  # Their last step has lost its future.
            steps = self._rollout.filled
            steps.valid[-1] &= steps.ended[-1] | ~step.started

    def _agent(self) -> NetworkAgent:
        return NetworkAgent(self.record(), self._setup.network)

    def _new_checks(self) -> PolicyChecks | None:
        return PolicyChecks.of(self._setup, self.settings.check, self.settings.gamma, self._agent)
