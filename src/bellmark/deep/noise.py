"""Exploration of continuous actions: noise that lingers, and noise in the actor's weights."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bellmark.core.protocols import State

# The share of itself that each part of a noise keeps from one step to the next. Equal parts whose memories differ by a
# steady factor add up to pink noise, which explores well in most tasks (Eberhard et al. 2023).
MEMORIES = {"gaussian": (0.0,), "ornstein-uhlenbeck": (0.85,), "pink": (0.0, 0.75, 0.94, 0.984)}
# Warm-up pushes one way for long enough to get somewhere.
WARM_UP = (0.5, 0.95, 0.97)
ADAPTATION = 1.2


class Noise:
    """At each step it is a standard normal for each environment and number."""

    def __init__(self, memories: tuple[float, ...], envs: int, width: int, rng: np.random.Generator) -> None:
        self._kept, self._rng = np.reshape(memories, (-1, 1, 1)), rng
        self._renewed = np.sqrt(1 - self._kept**2)
        self.parts = rng.standard_normal((len(memories), envs, width))

    def draw(self) -> np.ndarray:
        self.parts *= self._kept
        self.parts += self._renewed * self._rng.standard_normal(self.parts.shape)
        return self.parts.sum(axis=0) / len(self.parts) ** 0.5


class ParameterNoise:
    """Its size adapts, so that it changes the actions by about `scale` (Plappert et al. 2018)."""

    def __init__(self, online: Tensor, scale: float) -> None:
        self._online, self._scale, self._size = online, scale, 0.1 * (scale > 0)
        self._shift, self.weights = torch.zeros_like(online), online.clone()

    def follow(self) -> None:
        torch.add(self._online, self._shift, out=self.weights)

    def renew(self, actions_under: Callable[[Tensor], Tensor], rng: np.random.Generator) -> None:
        self._shift.copy_(torch.from_numpy(self._size * rng.standard_normal(len(self._shift), np.float32)))
        self.follow()
        distance = (actions_under(self.weights) - actions_under(self._online)).square().mean().sqrt().item()
        self._size = min(1.0, self._size * ADAPTATION if distance < self._scale else self._size / ADAPTATION)

    def state(self) -> State:
        return {"size": self._size, "shift": self._shift.cpu().numpy()}

    def load_state(self, state: State) -> None:
        self._size = state["size"]
        self._shift.copy_(torch.from_numpy(state["shift"]))
