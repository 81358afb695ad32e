"""A policy's choice for a batch. An action is a row of numbers, drawn by a function of noise that is passed in.

With zero noise, each gives its likeliest action.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

# A logit so low that it has no chance, but finite, so that chance times log chance is 0.
IMPOSSIBLE = -1e30
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
LEAST_LOG_DEVIATION, MOST_LOG_DEVIATION = -5.0, 1.5


class Categorical:
    """One softmax for each part of an action. Its noise is Gumbel's, of shape (batch, parts, most choices)."""

    def __init__(self, logits: Tensor, masks: Tensor | None, counts: tuple[int, ...]) -> None:
        if masks is not None:
            logits = logits.masked_fill(~masks, IMPOSSIBLE)
        if len(set(counts)) > 1:
            parts = logits.split(list(counts), 1)
            logits = torch.cat([functional.pad(p, (0, max(counts) - p.shape[1]), value=IMPOSSIBLE) for p in parts], 1)
        self.log_chances = logits.reshape(-1, len(counts), max(counts)).log_softmax(2)

    def sample(self, noise: Tensor) -> Tensor:
        return (self.log_chances + noise).argmax(2).float()

    def log_probability(self, actions: Tensor) -> Tensor:
        chosen = actions[:, :, None] == torch.arange(self.log_chances.shape[2], device=actions.device)
        return torch.where(chosen, self.log_chances, 0.0).sum((1, 2))

    def entropy(self) -> Tensor:
        return -(self.log_chances.exp() * self.log_chances).sum((1, 2))


class Gaussian:
    """Independent in each number. The environment gets an action clipped, and learning sees it as it was drawn."""

    def __init__(self, mean: Tensor, log_deviation: Tensor) -> None:
        self.mean, self.log_deviation = mean, log_deviation.expand_as(mean)

    def sample(self, noise: Tensor) -> Tensor:
        return self.mean + self.log_deviation.exp() * noise

    def log_probability(self, actions: Tensor) -> Tensor:
        return self.log_probability_of_noise((actions - self.mean) / self.log_deviation.exp())

    def log_probability_of_noise(self, noise: Tensor) -> Tensor:
        return -(0.5 * noise.square() + self.log_deviation + LOG_ROOT_TWO_PI).sum(1)

    def entropy(self) -> Tensor:
        return (self.log_deviation + 0.5 + LOG_ROOT_TWO_PI).sum(1)


class Squashed:
    """tanh of a Gaussian, from outputs that are the means and then the deviations (Haarnoja et al. 2018)."""

    def __init__(self, outputs: Tensor) -> None:
        mean, spread = outputs.chunk(2, 1)
        share = (spread + 1).sigmoid()  # Outputs of 0 give a deviation near 0.8, which is nearly uniform play.
        self._inner = Gaussian(mean, LEAST_LOG_DEVIATION + (MOST_LOG_DEVIATION - LEAST_LOG_DEVIATION) * share)

    def sample(self, noise: Tensor) -> Tensor:
        return self._inner.sample(noise).tanh()

    def sample_with_log_probability(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        inner = self._inner.sample(noise)
        # log(1 - tanh^2), in a form that stays finite where tanh rounds to 1.
        log_slope = 2 * (math.log(2) - inner - functional.softplus(-2 * inner))
        return inner.tanh(), self._inner.log_probability_of_noise(noise) - log_slope.sum(1)


class Deterministic:
    """tanh of the outputs. Noise is added to the action itself."""

    def __init__(self, outputs: Tensor) -> None:
        self.outputs, self.action = outputs, outputs.tanh()

    def sample(self, noise: Tensor) -> Tensor:
        return (self.action + noise).clamp(-1, 1)
