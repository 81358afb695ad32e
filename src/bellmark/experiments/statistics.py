"""The statistics of Agarwal et al. 2021, "Deep reinforcement learning at the edge of the statistical precipice".

Scores are a list with an array for each environment, holding one score for each seed. Environments weigh the same,
however many seeds they have. Each statistic is a function of how often each score is counted, so that a bootstrap
draws counts and sorts nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray
Scores = Sequence[Array]
RESAMPLES, NUMBERS_AT_ONCE = 10_000, 2_000_000


class Estimate(NamedTuple):
    """With its 95% percentile interval, which is NaN unless every environment has two seeds."""

    value: Any
    low: Any
    high: Any


def interquartile_mean(scores: Scores) -> Estimate:
    """The mean without the best and the worst quarter of the runs, rounded down to whole runs."""
    pooled = np.concatenate(scores)
    order, middle, cut = pooled.argsort(), np.median(pooled), len(pooled) // 4 / len(pooled)

    def statistic(shares: list[Array]) -> Array:
        edges = np.hstack(shares)[:, order].cumsum(axis=1) / len(scores)
        # Measured from the median, equal scores give exactly that score.
        return middle + np.diff(edges.clip(cut, 1 - cut), prepend=cut) @ (pooled[order] - middle) / (1 - 2 * cut)

    return _bootstrap(statistic, scores)


def profile(scores: Scores, thresholds: Array) -> Estimate:
    """The share of the runs that score above each threshold."""
    above = np.concatenate(scores)[:, None] > thresholds
    return _bootstrap(lambda shares: np.hstack(shares) @ above / len(scores), scores, RESAMPLES // 5)


def improvement(ours: Scores, theirs: Scores) -> Estimate:
    """The chance that one of our runs beats one of theirs in an environment picked at random. A tie is half."""
    theirs = [np.sort(scores) for scores in theirs]

    def statistic(shares: list[Array]) -> Array:
        chances = []
        for x, y, of_x, of_y in zip(ours, theirs, shares[: len(ours)], shares[len(ours) :], strict=True):
            below = np.pad(of_y.cumsum(axis=1), ((0, 0), (1, 0)))
            chances.append((of_x * (below[:, y.searchsorted(x)] + below[:, y.searchsorted(x, "right")])).sum(1) / 2)
        return np.mean(chances, axis=0)

    return _bootstrap(statistic, [*ours, *theirs], RESAMPLES // 5)


def p_value(ours: Scores, theirs: Scores, resamples: int = RESAMPLES) -> float:
    """Of an `improvement` this far from a half, if the runs of each environment were dealt to both at random.

    A bootstrap cannot tell: three runs that all beat three others give it no doubt, and happen one time in twenty.
    """
    from scipy import stats

    rng, observed, nulls = np.random.default_rng(0), 0.0, []
    for x, y in zip(ours, theirs, strict=True):
        ranks = stats.rankdata(np.concatenate([x, y]))
        edges = (ranks - ranks.mean()) / (len(x) * len(y))
        if min(len(x), len(y)) < 2:
            nulls.append(edges if len(x) == 1 else -edges)
        else:
            halves, batch = (edges[: len(x)], edges[len(x) :]), max(1, NUMBERS_AT_ONCE // len(edges))
            test = stats.permutation_test(
                halves, lambda first, _, axis: first.sum(axis), n_resamples=resamples, batch=batch, rng=rng
            )
            nulls.append(test.null_distribution)
        observed += edges[: len(x)].sum()
    null = nulls[0] if len(nulls) == 1 else sum(rng.choice(one, resamples) for one in nulls)
    return max(float(np.mean(abs(null) >= abs(observed) - 1e-12)), least_p_value(ours, theirs), 1 / resamples)


def least_p_value(ours: Scores, theirs: Scores) -> float:
    """What it would be if all our runs beat all theirs."""
    deals = math.prod(math.comb(len(x) + len(y), len(x)) for x, y in zip(ours, theirs, strict=True))
    return min(1.0, 2 / deals)


def _bootstrap(statistic: Callable[[list[Array]], Array], scores: Scores, resamples: int = RESAMPLES) -> Estimate:
    """`statistic` gets each score's share of its environment, as (resamples, seeds) for each. Those are the strata."""
    sizes, rng = [len(one) for one in scores], np.random.default_rng(0)
    value = statistic([np.full((1, size), 1 / size) for size in sizes])[0]
    if min(sizes) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    at_once = max(1, min(resamples, NUMBERS_AT_ONCE // sum(sizes)))
    drawn = [
        statistic([rng.multinomial(size, np.full(size, 1 / size), at_once) / size for size in sizes])
        for _ in range(-(-resamples // at_once))
    ]
    return Estimate(value, *np.quantile(np.concatenate(drawn), [0.025, 0.975], axis=0))
