"""One update of DQN, as a function of fixed-shape tensors that it changes in place."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from bellmark.deep import losses
from bellmark.deep.dqn_settings import DQN
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.optimisers import OPTIMISERS, Moments, clip_norm


class Transitions(NamedTuple):
    """A replay batch as tensors. The masks are None for an environment without any."""

    observations: Tensor
    masks: Tensor | None
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor
    next_masks: Tensor | None
    weights: Tensor


class Weights(NamedTuple):
    """The two networks' flat weights, and the statistics that they share."""

    online: Tensor
    target: Tensor
    buffers: dict[str, Tensor]


class Results(NamedTuple):
    # (batch,): the TD errors of the last update.
    errors: Tensor
    # The loss, the mean action value and the number of updates, summed since the last report.
    sums: Tensor


@dataclass(frozen=True)
class UpdateRule:
    """Its `repr` names all the settings that the arithmetic depends on."""

    network: FlatNetwork = field(repr=False)
    double: bool
    advantage_learning: float
    loss: str
    optimiser: str
    optimiser_epsilon: float
    max_gradient_norm: float | None
    bfloat16: bool
    # Whether the network may behave differently while it learns, as dropout does.
    has_modes: bool

    @classmethod
    def of(cls, network: FlatNetwork, settings: DQN, has_modes: bool) -> "UpdateRule":
        return cls(
            network,
            settings.double,
            settings.advantage_learning,
            "quantile" if settings.quantiles > 1 else settings.loss,
            settings.optimiser,
            settings.optimiser_epsilon,
            settings.max_gradient_norm,
            settings.precision == "bfloat16",
            has_modes,
        )

    @torch.no_grad()
    def estimate(self, weights: Tensor, buffers: dict[str, Tensor], observations: Tensor) -> Tensor:
        return self.network(self.network.named(weights) | buffers, observations, self.bfloat16)

    def action_values(self, weights: Tensor, buffers: dict[str, Tensor], observations: Tensor, values: Tensor) -> None:
        values.copy_(self.estimate(weights, buffers, observations).mean(2))

    def update(self, weights: Weights, moments: Moments, rate: Tensor, batch: Transitions, results: Results) -> None:
        # y = r + gamma max Q_target(s', a')
        next_estimates = choosing = self.estimate(weights.target, weights.buffers, batch.next_observations)
        if self.double:
            choosing = self.estimate(weights.online, weights.buffers, batch.next_observations)
        returns = batch.returns / weights.buffers["reward_unit"]
        targets = losses.q_learning_target(returns, batch.discounts, next_estimates, choosing, batch.next_masks)

        # The loss of y - Q(s, a), and its gradient
        with torch.enable_grad():
            online = weights.online.detach().requires_grad_()
            estimates = self._learning_estimate(online, weights.buffers, batch.observations)
            chosen = losses.of_actions(estimates, batch.actions)
            if self.advantage_learning:
                gaps = losses.action_gaps(estimates.detach(), batch.actions, batch.masks)
                targets = targets - self.advantage_learning * gaps[:, None]
            errors = (targets - chosen).mean(1)
            if self.loss == "quantile":
                each = losses.quantile_huber(chosen, targets)
            else:
                each = losses.huber(errors) if self.loss == "huber" else losses.squared(errors)
            loss = (batch.weights * each).mean()
            (gradient,) = torch.autograd.grad(loss, online)

        # One step against it
        if self.max_gradient_norm is not None:
            gradient = clip_norm(gradient, self.max_gradient_norm)
        OPTIMISERS[self.optimiser](weights.online, gradient, moments, rate, self.optimiser_epsilon)
        results.errors.copy_(errors.detach())
        results.sums.add_(torch.stack([loss.detach(), chosen.detach().mean(), loss.new_ones(())]))

    def _learning_estimate(self, weights: Tensor, buffers: dict[str, Tensor], observations: Tensor) -> Tensor:
        if self.has_modes:
            self.network.module.train()
        estimates = self.network(self.network.named(weights) | buffers, observations, self.bfloat16)
        if self.has_modes:
            self.network.module.eval()
        return estimates
