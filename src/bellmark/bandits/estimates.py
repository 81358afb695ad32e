"""What a policy would have earned: inverse propensity scoring, its self-normalised form, and doubly robust."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bellmark.bandits import reward_model
from bellmark.bandits.features import Features
from bellmark.bandits.log import Array, Log
from bellmark.bandits.logger_model import LoggerModel
from bellmark.bandits.targets import Target
from bellmark.core.intervals import half_interval

# An outcome with up to this many rows' chance could have gone unseen: the rule of three.
UNSEEN = 3.0
# Beyond this skewness of the mean, the correction for it overshoots; and on the short side it does so always.
MOST_SKEW, SHORT_SIDE = 0.5, 0.75


@dataclass(frozen=True)
class Estimate:
    """The mean reward of a choice, with its 95% interval."""

    value: float
    interval: tuple[float, float]


@dataclass
class LogEvaluation:
    # By name: ips, snips and dr, and for a learning policy replay.
    estimates: dict[str, Estimate]
    effective_sample_size: float
    rows: int
    # The logger's own mean reward.
    logged: Estimate
    propensities_estimated: bool
    # How many steps a learning policy took.
    replayed: int | None = None
    notices: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates[name]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Weights(NamedTuple):
    values: Array
    effective_size: float

    @classmethod
    def of(cls, target_chances: Array, propensities: Array) -> Weights:
        values = target_chances / propensities
        squares = values @ values
        return cls(values, float(values.sum() ** 2 / squares) if squares else 0.0)


def estimate(
    log: Log, target: Target, weights: Weights, features: Features, model: LoggerModel | None, rng: np.random.Generator
) -> dict[str, Estimate]:
    of_shown, of_target = reward_model.cross_fitted(log, features, target, rng)
    weighted, mean_weight = weights.values * log.rewards, weights.values.mean()
    corrections = weights.values * (log.rewards - of_shown)
    ips, snips = weighted.mean(), weighted.mean() / mean_weight
    values = {"ips": ips, "snips": snips, "dr": of_target.mean() + corrections.mean()}
    # Each estimate errs by the mean of its terms, less their expectation.
    terms: Any = [weighted, (weighted - snips * weights.values) / mean_weight, corrections]
    if model is not None:
        terms = np.array(terms)
        terms -= model.explained(terms)
    terms[2] += of_target
    span, squares = (log.rewards.min(), log.rewards.max()), weights.values**2
    heavy = squares @ weights.values / squares.sum()
    return {
        name: _with_interval(value, part, weights.effective_size, heavy, span)
        for (name, value), part in zip(values.items(), terms, strict=True)
    }


def plain_mean(rewards: Array, log: Log) -> Estimate:
    return _with_interval(rewards.mean(), rewards, len(rewards), 1.0, (log.rewards.min(), log.rewards.max()))


def _with_interval(value: float, terms: Array, size: float, heavy: float, span: tuple[float, float]) -> Estimate:
    """Student's, with as much freedom as the effective rows give, and room for a reward that they happened to miss.

    With few clicks a low estimate also has a low deviation. So the interval is moved toward its long tail (Johnson
    1978), and each side allows for one more row of the weight `heavy` with the most extreme reward.
    """
    span = (0.0, 1.0) if span[0] == span[1] in (0, 1) else span
    centred, deviation, rows = terms - terms.mean(), terms.std(), len(terms)
    centred /= deviation or 1.0
    skew = np.clip((centred * centred) @ centred / rows**1.5, -MOST_SKEW, MOST_SKEW)
    error, ends = deviation / math.sqrt(max(rows - 1, 1)), []
    for side, farthest, reward in ((-1, min, span[0]), (1, max, span[1])):
        own_error = math.hypot(error, heavy * (reward - value) / rows)
        half = float(half_interval(own_error * math.sqrt(size), size))
        shift = error * skew * (2 * 1.96**2 + 1) / 6 * (1 if side * skew > 0 else SHORT_SIDE)
        ends.append(float(farthest(value + shift + side * half, value + (reward - value) * min(UNSEEN / size, 1.0))))
    return Estimate(float(value), (ends[0], ends[1]))
