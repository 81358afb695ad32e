"""One update of DQN, as a function of fixed-shape tensors that it changes in place."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from bellmark.deep import losses
from bellmark.deep.dqn_settings import DQN
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.optimisers import Descent, tracking
from bellmark.deep.sampler import Transitions
from bellmark.deep.trainee import Buffers, Weights, tally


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
    descent: Descent
    bfloat16: bool

    @classmethod
    def of(cls, network: FlatNetwork, settings: DQN) -> UpdateRule:
        loss, bfloat16 = "quantile" if settings.quantiles > 1 else settings.loss, settings.precision == "bfloat16"
        return cls(network, settings.double, settings.advantage_learning, loss, Descent.of(settings), bfloat16)

    @torch.no_grad()
    def estimate(self, weights: Tensor, buffers: Buffers, observations: Tensor) -> Tensor:
        return self.network(weights, buffers, observations, self.bfloat16)

    def action_values(self, weights: Tensor, buffers: Buffers, observations: Tensor, values: Tensor) -> None:
        values.copy_(self.estimate(weights, buffers, observations).mean(2))

    def update(self, weights: Weights, buffers: Buffers, rate: Tensor, batch: Transitions, results: Results) -> None:
        # y = r + gamma max Q_target(s', a')
        next_estimates = choosing = self.estimate(weights.target, buffers, batch.next_observations)
        if self.double:
            choosing = self.estimate(weights.online, buffers, batch.next_observations)
        returns = batch.returns / buffers["reward_unit"]
        targets = losses.q_learning_target(returns, batch.discounts, next_estimates, choosing, batch.next_masks)

        # The loss of y - Q(s, a)
        with torch.enable_grad():
            online = tracking(weights.online)
            estimates = self.network(online, buffers, batch.observations, self.bfloat16, learning=True)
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

        # One step against its gradient
        self.descent.step(loss, online, weights.online, weights.moments, rate)
        results.errors.copy_(errors.detach())
        tally(results.sums, loss, chosen.mean() * buffers["reward_unit"])
