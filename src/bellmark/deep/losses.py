"""The equations of deep Q-learning. An estimate is (batch, actions, quantiles), where one quantile is the mean."""

import torch
from torch import Tensor
from torch.nn import functional


def legal_values(estimates: Tensor, masks: Tensor | None) -> Tensor:
    """(batch, actions): each action's mean, and minus infinity where it is illegal."""
    values = estimates.mean(2)
    return values if masks is None else values.masked_fill(~masks, -torch.inf)


def of_actions(estimates: Tensor, actions: Tensor) -> Tensor:
    """(batch, quantiles): the estimate of one action in each row."""
    chosen = actions[:, None] == torch.arange(estimates.shape[1], device=actions.device)
    return torch.where(chosen[:, :, None], estimates, 0.0).sum(1)


def q_learning_target(
    returns: Tensor, discounts: Tensor, next_estimates: Tensor, choosing_estimates: Tensor, next_masks: Tensor | None
) -> Tensor:
    """(batch, quantiles): R + discount * Q(s', argmax over a' of Q_choosing(s', a')).

    The discount is gamma to the power of the rewards summed, or 0 after termination. Choosing by the target network
    is DQN (Mnih et al. 2015); choosing by the online one is double DQN (van Hasselt et al. 2016).
    """
    best = legal_values(choosing_estimates, next_masks).argmax(1)
    return returns[:, None] + discounts[:, None] * of_actions(next_estimates, best)


def action_gaps(estimates: Tensor, actions: Tensor, masks: Tensor | None) -> Tensor:
    """(batch,): max over a of Q(s, a), less Q(s, action). Advantage learning subtracts it (Bellemare et al. 2016)."""
    return legal_values(estimates, masks).amax(1) - of_actions(estimates, actions).mean(1)


def dueling_estimates(outputs: Tensor) -> Tensor:
    """Q = V + A - mean A, from (batch, 1 + actions, quantiles) with V first (Wang et al. 2016)."""
    value, advantages = outputs[:, :1], outputs[:, 1:]
    return value + advantages - advantages.mean(1, keepdim=True)


def huber(errors: Tensor) -> Tensor:
    """Its gradient is the error clamped to [-1, 1]."""
    return functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")


def squared(errors: Tensor) -> Tensor:
    """Its gradient is the error."""
    return 0.5 * errors.square()


def quantile_huber(quantiles: Tensor, targets: Tensor) -> Tensor:
    """(batch,): each of N quantiles, at level (i + 1/2) / N, against each target (Dabney et al. 2018).

    It is the mean over the quantiles, not the paper's sum, so that one learning rate suits any N.
    """
    count = quantiles.shape[1]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    errors = targets[:, None, :] - quantiles[:, :, None]
    weights = (levels[:, None] - (errors.detach() < 0).float()).abs()
    return (weights * huber(errors)).mean((1, 2))
