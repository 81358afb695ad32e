"""A model with its discount, and how far rounding can move one backup of it."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bellmark.mdp import linear, sweeps
from bellmark.mdp.dynamics import INDEX, Array, Dynamics

EPSILON = float(np.finfo(float).eps)
# Beside the sum over successors, a backup rounds the reward, gamma, their product and sum, and one difference.
OTHER_ROUNDINGS = 4


class Rounding(NamedTuple):
    """What separates a computed backup from that of the model as it was meant, with 1/3 for 0.333...

    A sum of k terms is off by at most k/2 epsilons of their sizes; as many again cover the probabilities' own error.
    """

    # The most terms in any sum behind one action value.
    terms: int
    # The size of the largest reward.
    reward: float
    # The most reward that cancelled in taking any pair's mean.
    cancelled: float

    @property
    def unit(self) -> float:
        return (self.terms + OTHER_ROUNDINGS) * EPSILON

    def of(self, values: Array, backed_up: Array) -> float:
        # A reward that matters is at most |q| + |v|, so a huge penalty on an action not taken costs no accuracy.
        size = largest(values)
        return self.unit * (min(self.reward, largest(backed_up) + size) + size + self.cancelled)


class Backup(NamedTuple):
    """`best` is T `values` to within `noise`; `best - values` lies between `low` and `high`."""

    values: Array
    best: Array
    greedy: Array
    low: float
    high: float
    noise: float

    @property
    def span(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Problem:
    model: Dynamics
    gamma: float
    rounding: Rounding

    @functools.cached_property
    def can_end(self) -> bool:
        return not self.model.lengths.all()

    def backup(self, values: Array) -> Backup:
        return self.backup_from(values, *self.sweep(values))

    def backup_from(self, values: Array, best: Array, greedy: Array) -> Backup:
        return Backup(values, best, greedy, *self.extremes(best - values), self.rounding.of(values, best))

    def sweep(self, values: Array) -> tuple[Array, Array]:
        model = self.model
        best, greedy = np.empty(model.size), np.empty(model.size, INDEX)
        sweeps.synchronous.over(model.size, model, self.gamma, values, best, greedy)
        return best, greedy

    def extremes(self, changes: Array) -> tuple[float, float]:
        low, high = float(changes.min()), float(changes.max())
        # What comes after an ending is one more state, whose value never changes.
        return (min(low, 0.0), max(high, 0.0)) if self.can_end else (low, high)

    def evaluate(self, policy: Array) -> Array:
        """Solves v = r + gamma P v."""
        process = self.model.following(policy)
        return linear.solve(process.matrix, process.rewards, self.gamma)


def largest(values: Array) -> float:
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def mean_rewards(means: Array, mean_sizes: Array, terms: Array) -> tuple[Array, float]:
    """Means of rewards, with those that are zero but for rounding made zero; and the most that cancelled in any."""
    return np.where(abs(means) <= terms * EPSILON * mean_sizes, 0.0, means), 2 * largest(mean_sizes - abs(means))
