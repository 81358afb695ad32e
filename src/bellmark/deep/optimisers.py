"""Optimiser steps on one flat vector of weights, in place. Being plain arithmetic, they compile with the update."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from bellmark.deep.settings import Deep

ADAM_DECAYS = (0.9, 0.999)
RMSPROP_DECAY = 0.95
# An idle unit's averages would decay into denormals, which are many times slower. Even 1e-18 squared is normal.
SMALLEST_AVERAGE = 1e-18


class Moments(NamedTuple):
    """Moving averages of the gradient and of its square, and the number of steps taken."""

    first: Tensor
    second: Tensor
    steps: Tensor

    @classmethod
    def for_weights(cls, weights: Tensor) -> Moments:
        return cls(torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(()))


def adam(weights: Tensor, gradient: Tensor, moments: Moments, rate: Tensor, epsilon: float) -> None:
    """Kingma and Ba 2015, with both bias corrections folded into scalars."""
    _track(moments, gradient, *ADAM_DECAYS)
    first_correction = 1 - ADAM_DECAYS[0] ** moments.steps
    second_correction = (1 - ADAM_DECAYS[1] ** moments.steps).sqrt()
    # Stacked, they are worked out once. Otherwise the compiler repeats their powers inside the loop over the weights.
    size, floor = torch.stack([-rate * second_correction / first_correction, epsilon * second_correction])
    weights.addcdiv_(moments.first * size, moments.second.sqrt().add_(floor))


def centred_rmsprop(weights: Tensor, gradient: Tensor, moments: Moments, rate: Tensor, epsilon: float) -> None:
    """As in the Nature paper's code, where the constant is inside the square root. It uses up `gradient`."""
    _track(moments, gradient, RMSPROP_DECAY, RMSPROP_DECAY)
    variance = torch.addcmul(moments.second, moments.first, moments.first, value=-1)
    # Rounding can take the variance of a large, steady gradient below zero.
    weights.addcdiv_(gradient.mul_(-rate), variance.clamp_(min=0).add_(epsilon).sqrt_())


def clip_norm(gradient: Tensor, limit: float) -> Tensor:
    return gradient * (limit / torch.linalg.vector_norm(gradient).clamp(min=limit))


def _track(moments: Moments, gradient: Tensor, first_decay: float, second_decay: float) -> None:
    moments.steps.add_(1)
    torch.hardshrink(moments.first.lerp_(gradient, 1 - first_decay), SMALLEST_AVERAGE, out=moments.first)
    moments.second.mul_(second_decay).addcmul_(gradient, gradient, value=1 - second_decay)
    moments.second.clamp_(min=SMALLEST_AVERAGE**2)


OPTIMISERS = {"adam": adam, "rmsprop": centred_rmsprop}


@dataclass(frozen=True)
class Descent:
    optimiser: str
    epsilon: float
    max_gradient_norm: float | None

    @classmethod
    def of(cls, settings: Deep) -> Descent:
        return cls(settings.optimiser, settings.optimiser_epsilon, settings.max_gradient_norm)

    def step(self, loss: Tensor, tracked: Tensor, weights: Tensor, moments: Moments, rate: Tensor) -> None:
        """Moves `weights` against the gradient of `loss`, which was worked out from `tracking(weights)`."""
        (gradient,) = torch.autograd.grad(loss, tracked)
        if self.max_gradient_norm is not None:
            gradient = clip_norm(gradient, self.max_gradient_norm)
        OPTIMISERS[self.optimiser](weights, gradient, moments, rate, self.epsilon)


def tracking(weights: Tensor) -> Tensor:
    return weights.detach().requires_grad_()
