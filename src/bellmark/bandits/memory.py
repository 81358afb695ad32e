"""What a bandit knows: for each arm, running means and covariances of its rewards and contexts."""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.native import jitted

Array = np.ndarray


class Knobs(NamedTuple):
    """A rule's settings. They are passed by value, so that a loop keeps them in registers."""

    rule: int
    horizon: int
    floor: float
    epsilon: float
    decay: float
    initial_value: float
    initial_count: float
    temperature: float
    alpha: float
    baseline: float
    confidence: float
    noise: float
    ridge: float
    low: float
    span: float
    prior_successes: float
    prior_failures: float
    discount: float


class Memory(NamedTuple):
    """With k arms, d features of context, and a window of w rewards."""

    knobs: Knobs
    stream: Array
    # (1,): how many rewards it has ever had.
    seen: Array
    # (k,) each. An untried arm's mean is the initial value.
    offered: Array
    counts: Array
    means: Array
    variances: Array
    preferences: Array
    # (k, d), and (k, d + 1, d): the lower triangle of the features' covariances, then theirs with the reward.
    centres: Array
    covariances: Array
    # The Cholesky factors of those; and (k,) the ridge for each that is out of date, or else 0.
    factors: Array
    ridges: Array
    # (w,), (w,) and (w, d)
    window_arms: Array
    window_rewards: Array
    window_contexts: Array
    # (k,): 1 / sqrt(counts), which is most of UCB's work if it is not kept.
    roots: Array
    # A planning rule's precomputed values.
    plan: Array
    # Room to work in: (k,) four times, and (d,).
    chances: Array
    scores: Array
    estimates: Array
    widths: Array
    room: Array

    def learned(self) -> dict[str, Array]:
        by_arm = ("counts", "roots", "means", "variances", "preferences", "centres", "covariances", "factors", "ridges")
        names = ("seen", *by_arm, "window_arms", "window_rewards", "window_contexts")
        return {name: getattr(self, name) for name in names}


@jitted
def remember(memory: Memory, arm: int, reward: float, context: Array) -> None:
    knobs = memory.knobs
    if knobs.discount < 1:
        for other in range(len(memory.counts)):
            set_count(memory, other, memory.counts[other] * knobs.discount)
    size = len(memory.window_arms)
    if size > 0:
        _slide(memory, memory.seen[0] % size, arm, reward, context)
    else:
        _count(memory, arm, reward, context, 1.0)
    memory.seen[0] += 1


@jitted
def _slide(memory: Memory, place: int, arm: int, reward: float, context: Array) -> None:
    size = len(memory.window_arms)
    if memory.seen[0] >= size:
        _count(memory, memory.window_arms[place], memory.window_rewards[place], memory.window_contexts[place], -1.0)
    memory.window_arms[place], memory.window_rewards[place] = arm, reward
    for feature in range(len(context)):
        memory.window_contexts[place, feature] = context[feature]
    first = place
    if place == size - 1:  # Taking rewards out leaves rounding behind, so each lap ends with a fresh count.
        first = 0
        for other in range(len(memory.counts)):
            _forget_arm(memory, other)
    for row in range(first, place + 1):
        _count(memory, memory.window_arms[row], memory.window_rewards[row], memory.window_contexts[row], 1.0)


@jitted
def _count(memory: Memory, arm: int, reward: float, context: Array, weight: float) -> None:
    """Welford's update, which a weight of -1 undoes."""
    count = memory.counts[arm] + weight
    if count < 0.5:
        _forget_arm(memory, arm)
        return
    share, surprise, size = weight / count, reward - memory.means[arm], len(context)
    set_count(memory, arm, count)
    memory.means[arm] += share * surprise
    memory.variances[arm] = (1 - share) * (memory.variances[arm] + share * surprise * surprise)
    if size > 0:
        for row in range(size):
            memory.room[row] = context[row] - memory.centres[arm, row]
            memory.centres[arm, row] += share * memory.room[row]
        for row in range(size + 1):
            step = share * (memory.room[row] if row < size else surprise)
            for column in range(min(row + 1, size)):
                moved = memory.covariances[arm, row, column] + step * memory.room[column]
                memory.covariances[arm, row, column] = (1 - share) * moved
        memory.ridges[arm] = memory.knobs.ridge / count


@jitted
def set_count(memory: Memory, arm: int, count: float) -> None:
    memory.counts[arm], memory.roots[arm] = count, math.sqrt(1 / count)


@jitted
def _forget_arm(memory: Memory, arm: int) -> None:
    set_count(memory, arm, 0.0)
    memory.means[arm], memory.variances[arm] = memory.knobs.initial_value, 0.0
    for column in range(memory.centres.shape[1]):
        memory.centres[arm, column] = 0.0
        for row in range(memory.covariances.shape[1]):
            memory.covariances[arm, row, column] = memory.factors[arm, row, column] = 0.0


@jitted
def forget(memory: Memory) -> None:
    memory.seen[0] = 0
    for arm in range(len(memory.counts)):
        _forget_arm(memory, arm)
        memory.preferences[arm] = 0.0


@jitted
def total_count(memory: Memory) -> float:
    if memory.knobs.discount == 1 and len(memory.window_arms) == 0:
        return float(memory.seen[0])
    total = 0.0
    for arm in range(len(memory.counts)):
        total += memory.counts[arm]
    return total


@jitted
def mean_reward(memory: Memory) -> float:
    total = 0.0
    for arm in range(len(memory.counts)):
        total += memory.counts[arm] * memory.means[arm]
    return total / total_count(memory)


@jitted
def predict(memory: Memory, context: Array) -> None:
    """Fills `estimates` with each arm's ridge regression at the context, and `widths` with their standard errors.

    The ridge is relative to each feature's variance, so units and offsets change nothing. An arm that is untried, or
    has only met another value of some feature, has an infinite width.
    """
    size = len(context)
    for arm in range(len(memory.counts)):
        if size > 0 and memory.ridges[arm] > 0:
            _factorise(memory.covariances[arm], memory.ridges[arm], memory.factors[arm])
            memory.ridges[arm] = 0.0
        estimate, leverage = memory.means[arm], 1.0
        for row in range(size):
            rest = context[row] - memory.centres[arm, row]
            for column in range(row):
                rest -= memory.factors[arm, row, column] * memory.room[column]
            pivot = memory.factors[arm, row, row]
            memory.room[row] = rest / pivot if pivot > 0 else 0.0
            leverage += memory.room[row] ** 2 if pivot > 0 or abs(rest) <= 1e-9 * max(abs(context[row]), 1) else np.inf
            estimate += memory.factors[arm, size, row] * memory.room[row]
        memory.estimates[arm], memory.widths[arm] = estimate, math.sqrt(leverage / memory.counts[arm])
    noise = memory.knobs.noise if memory.knobs.noise > 0 else _noise(memory)
    for arm in range(len(memory.counts)):
        memory.widths[arm] *= noise if memory.widths[arm] < np.inf else 1.0


@jitted
def _factorise(covariances: Array, ridge: float, factor: Array) -> None:
    """A feature that has never varied gets a column of zeros."""
    size = covariances.shape[1]
    for row in range(size + 1):
        for column in range(min(row + 1, size)):
            rest = covariances[row, column] * (1 + ridge if row == column else 1.0)
            for earlier in range(column):
                rest -= factor[row, earlier] * factor[column, earlier]
            if row == column:
                factor[row, row] = math.sqrt(max(rest, 0.0))
            else:
                factor[row, column] = rest / factor[column, column] if factor[column, column] > 0 else 0.0


@jitted
def _noise(memory: Memory) -> float:
    """The residuals' deviation over all arms. The spread of all rewards counts as one more residual."""
    size, mean = memory.centres.shape[1], mean_reward(memory)
    spread, squares, freedom = 0.0, 0.0, 1.0
    for arm in range(len(memory.counts)):
        count, residual = memory.counts[arm], memory.variances[arm]
        spread += count * (residual + (memory.means[arm] - mean) ** 2)
        if count > size + 1:
            for column in range(size):
                residual -= memory.factors[arm, size, column] ** 2
            squares, freedom = squares + count * residual, freedom + count - size - 1
    variance = (spread / total_count(memory) + squares) / freedom
    return math.sqrt(variance) if variance > 0 else 0.0
