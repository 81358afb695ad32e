"""The updates that DDPG, TD3 and SAC share, as functions of fixed-shape tensors that they change in place.

Each of them says only what the next state is worth, and what its actor minimises.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from bellmark.deep import losses, policy_losses
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.optimisers import Descent, tracking
from bellmark.deep.sampler import Transitions
from bellmark.deep.trainee import Buffers, Weights, tally


class Networks(NamedTuple):
    actor: Weights
    critics: Weights
    buffers: Buffers


class Knobs(NamedTuple):
    """The settings that can change without compiling again. An algorithm that lacks one has 0."""

    rate: Tensor
    actor_rate_share: Tensor
    target_rate: Tensor
    target_noise: Tensor
    target_noise_clip: Tensor
    target_entropy: Tensor
    learn_temperature: Tensor
    gamma: Tensor
    n_step: Tensor


@dataclass(frozen=True)
class ActorCriticRule(ABC):
    # The names of the numbers that `actor_loss` gives.
    reports: ClassVar[tuple[str, ...]] = ("policy_loss",)

    actor: FlatNetwork = field(repr=False)
    critics: FlatNetwork = field(repr=False)
    descent: Descent
    bfloat16: bool

    @abstractmethod
    def next_values(self, networks: Networks, batch: Transitions, noise: Tensor, knobs: Knobs) -> Tensor:
        """(batch,). `noise` is a standard normal for each number of each action."""

    @abstractmethod
    def actor_loss(
        self, actor: Tensor, networks: Networks, observations: Tensor, noise: Tensor, knobs: Knobs
    ) -> tuple[Tensor, ...]:
        """The loss of the weights `actor`, and then any other numbers to report."""

    def policy(self, weights: Tensor, buffers: Buffers, observations: Tensor) -> Any:
        return self.actor(weights, buffers, "policy", observations, None, self.bfloat16, learning=weights.requires_grad)

    def q(self, weights: Tensor, buffers: Buffers, observations: Tensor, actions: Tensor, critics: int = 2) -> Tensor:
        """(critics, batch)"""
        arguments = observations, actions, critics, self.bfloat16
        return self.critics(weights, buffers, "action_values", *arguments, learning=weights.requires_grad)

    @torch.no_grad()
    def act(self, weights: Tensor, buffers: Buffers, observations: Tensor, noise: Tensor, actions: Tensor) -> None:
        actions.copy_(self.policy(weights, buffers, observations).sample(noise))

    @torch.enable_grad()
    def update_critics(
        self, networks: Networks, settings: Tensor, batch: Transitions, noise: Tensor, sums: Tensor
    ) -> None:
        """Each moves toward y = r + gamma Q_target(s', a')."""
        knobs, (_, critics, buffers) = Knobs(*settings.unbind()), networks
        offset, unit = buffers["value_offset"], buffers["reward_unit"]
        with torch.no_grad():
            next_values = self.next_values(networks, batch, noise, knobs)
            targets = policy_losses.centred_target(batch.returns, batch.discounts, next_values, offset, unit)
        online = tracking(critics.online)
        estimates = self.q(online, buffers, batch.observations, batch.actions)
        loss = losses.squared(targets - estimates).mean()
        self.descent.step(loss, online, critics.online, critics.moments, knobs.rate)
        tally(sums, loss, offset + unit * estimates.mean())

    @torch.enable_grad()
    def update_actor(
        self, networks: Networks, settings: Tensor, observations: Tensor, noise: Tensor, sums: Tensor
    ) -> None:
        """And then the target networks, softly."""
        knobs, (actor, critics, _) = Knobs(*settings.unbind()), networks
        online = tracking(actor.online)
        loss, *others = self.actor_loss(online, networks, observations, noise, knobs)
        self.descent.step(loss, online, actor.online, actor.moments, knobs.rate * knobs.actor_rate_share)
        for weights in (actor, critics):
            if len(weights.target):
                weights.target.lerp_(weights.online, knobs.target_rate)
        tally(sums, loss, *others)
