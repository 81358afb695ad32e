"""Simulated arms: Bernoulli or Gaussian, fixed or drifting, with or without a context."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bellmark.bandits.settings import SimulationSettings
from bellmark.core.draws import normal, uniform
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.native import jitted

Array = np.ndarray
KINDS = ("bernoulli", "gaussian", "drifting", "contextual")
USUAL_DRIFT = 0.01


class World(NamedTuple):
    """One run's arms. An arm's mean is its base plus its slopes times the context."""

    is_bernoulli: bool
    noise: float
    drift: float
    # Empty, where each run draws its own bases.
    given: Array
    bases: Array
    slopes: Array
    context: Array
    means: Array
    # Apart, so that every policy meets the same means and contexts whatever it pulls.
    stream: Array
    reward_stream: Array


@dataclass(frozen=True)
class Arms:
    kind: str
    means: tuple[float, ...]
    count: int
    noise: float
    drift: float
    features: int

    @classmethod
    def parse(cls, settings: SimulationSettings) -> Self:
        kind, _, listed = settings.arms.lower().partition(":")
        if (kind := kind.strip()) not in KINDS:
            raise unknown_name("kind of arms", kind, KINDS, f"Choose from {', '.join(KINDS)}, as in bernoulli:0.9,0.5.")
        try:
            means = tuple(map(float, listed.replace(",", " ").split()))
        except ValueError:
            raise BellmarkError(f"The means in {settings.arms!r} must be numbers, as in {kind}:0.9,0.5.") from None
        low, high = (0, 1) if kind == "bernoulli" else (-1e90, 1e90)
        if len(means) == 1 or not all(low <= mean <= high for mean in means):
            raise BellmarkError(f"Give two or more means from {low:g} to {high:g}, as in {kind}:0.9,0.5.")
        unused = {"count": bool(means), "noise": kind == "bernoulli", "features": kind != "contextual"}
        for name in settings.model_fields_set & {name for name in unused if unused[name]}:
            raise BellmarkError(f"{name} does not apply to the arms {settings.arms!r}.")
        drift = USUAL_DRIFT * (kind == "drifting") if settings.drift is None else settings.drift
        features = settings.features * (kind == "contextual")
        return cls(kind, means, len(means) or settings.count, settings.noise, drift, features)

    def __str__(self) -> str:
        means = f" with means {', '.join(f'{mean:g}' for mean in self.means)}" if 0 < len(self.means) <= 10 else ""
        return f"{self.count:,} {self.kind} arms{means}" + (f", drift {self.drift:g}" if self.drift else "")

    @property
    def highest_reward(self) -> float:
        """Or for Gaussian rewards, one that is seldom passed."""
        return 1.0 if self.kind == "bernoulli" else max(self.means, default=2.0) + 3 * self.noise

    @property
    def lai_robbins(self) -> float | None:
        """In the long run, no sound policy's regret is below this times ln t. It needs fixed, known means."""
        if not self.means or self.drift or self.features:
            return None
        from scipy.special import rel_entr

        best = max(self.means)
        worse = np.array([mean for mean in self.means if mean < best])
        if self.kind == "bernoulli":
            return float(np.sum((best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))))
        return float(np.sum(2 * self.noise**2 / (best - worse)))

    def world(self) -> World:
        shapes: tuple[Any, ...] = (self.count, (self.count, self.features), self.features, self.count)
        room = (*map(np.zeros, shapes), np.zeros(1, np.uint64), np.zeros(1, np.uint64))
        return World(self.kind == "bernoulli", float(self.noise), float(self.drift), np.array(self.means), *room)


@jitted
def begin(world: World) -> None:
    size = len(world.context)
    for arm in range(len(world.bases)):
        if len(world.given):
            world.bases[arm] = world.given[arm]
        else:
            world.bases[arm] = uniform(world.stream) if world.is_bernoulli else normal(world.stream) * (size == 0)
        for feature in range(size):
            world.slopes[arm, feature] = normal(world.stream) / math.sqrt(size)


@jitted
def move(world: World) -> float:
    """Sets this step's context and means, and gives the best mean."""
    for feature in range(len(world.context)):
        world.context[feature] = normal(world.stream)
    best = -np.inf
    for arm in range(len(world.bases)):
        mean = world.bases[arm]
        for feature in range(len(world.context)):
            mean += world.slopes[arm, feature] * world.context[feature]
        world.means[arm], best = mean, max(best, mean)
        if world.drift > 0:
            base = world.bases[arm] + world.drift * normal(world.stream)
            world.bases[arm] = 1 - abs(1 - abs(base) % 2) if world.is_bernoulli else base  # Reflected at 0 and 1.
    return best


@jitted
def pull(world: World, arm: int) -> float:
    if world.is_bernoulli:
        return 1.0 if uniform(world.reward_stream) < world.means[arm] else 0.0
    return world.means[arm] + world.noise * normal(world.reward_stream)
