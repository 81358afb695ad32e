"""The equations of the policy gradients and the actor-critics. Each takes and gives one number for each sample."""

import torch
from torch import Tensor


def score_function(log_probabilities: Tensor, advantages: Tensor) -> Tensor:
    """A loss whose gradient is minus the policy gradient, A grad log pi(a | s) (Williams 1992)."""
    return -advantages * log_probabilities


def clipped_surrogate(ratios: Tensor, advantages: Tensor, clip: Tensor) -> Tensor:
    """-min(r A, clip(r, 1 - e, 1 + e) A), where r is pi over the policy that acted (Schulman et al. 2017)."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def divergence(log_ratios: Tensor) -> Tensor:
    """r - 1 - log r. It is never negative, and its mean is the KL divergence from the policy that acted."""
    return log_ratios.exp() - 1 - log_ratios


def centred_target(returns: Tensor, discounts: Tensor, next_values: Tensor, offset: Tensor, unit: Tensor) -> Tensor:
    """R + discount * Q(s', a'), where a critic's output q stands for the value offset + unit * q."""
    return (returns - (1 - discounts) * offset) / unit + discounts * next_values


def excess(outputs: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """Of (batch, numbers). It holds outputs where moving them still changes the action, so that they can come back."""
    return ((outputs - high).clamp(min=0) + (low - outputs).clamp(min=0)).square().sum(1)


def states_passed(discounts: Tensor, gamma: Tensor, n_step: Tensor) -> Tensor:
    """For a return of m rewards, whose discount is gamma^m: (gamma + ... + gamma^m) / gamma^m. It is 1 for one."""
    return torch.where(gamma < 1, gamma * (1 - discounts) / ((1 - gamma) * discounts).clamp(min=1e-20), n_step)


def temperature_loss(log_temperature: Tensor, log_probabilities: Tensor, target_entropy: Tensor) -> Tensor:
    """The temperature falls while the policy's entropy is above its target, and rises while it is below."""
    return -log_temperature * (log_probabilities.detach() + target_entropy)
