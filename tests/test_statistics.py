import itertools

import numpy as np
import pytest
from scipy import stats

from bellmark.experiments import statistics

OURS = np.array(
    [[0, -0.9, 0.1, -0.6, 0.1, 0.7, -1.9], [1.1, 0.8, 1.7, 1.2, 0.5, 0.3, 0.4], [2.5, 1, 2, 3.7, 2.9, 2.1, -0.7]]
)
THEIRS = np.array(
    [[-0.2, 0.2, -0.5, -1.5, -0.8, 0, -0.1], [-0.8, 0.3, 0.5, 0, 1.6, 1.4, 0.6], [2.3, -0.5, 2.1, 1, 1.2, 1.4, 2.1]]
)


def test_they_are_rliables():
    """The figures are from rliable 1.2.0. The ends of an interval differ by the luck of the draws."""
    for found, value, ends, slack in (
        (statistics.interquartile_mean(OURS), 0.71818182, (0.309, 1.109), 0.02),
        (statistics.improvement(OURS, THEIRS), 0.61224490, (0.432, 0.786), 0.015),
        (
            statistics.profile(OURS, np.array([0, 1, 2.5])),
            np.array([16, 8, 2]) / 21,
            np.array([[13, 4, 0], [19, 11, 4]]) / 21,
            1.01 / 21,
        ),
    ):
        assert found.value == pytest.approx(value)
        assert np.array(found[1:]) == pytest.approx(np.array(ends), abs=slack)


@pytest.mark.parametrize("seed", range(8))
def test_the_interquartile_mean_is_the_trimmed_mean(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(rng.integers(1, 4), seed + 1)).round(1)
    assert statistics.interquartile_mean(scores).value == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))


def test_environments_weigh_the_same_however_many_seeds_they_have():
    scores = [np.zeros(2), np.ones(10)]
    assert statistics.interquartile_mean(scores).value == pytest.approx(0.5)
    assert statistics.profile(scores, np.array([0.5])).value == pytest.approx([0.5])
    assert statistics.improvement(scores, [np.ones(3), np.zeros(3)]).value == pytest.approx(0.5)


def test_seeds_are_drawn_within_each_environment():
    assert statistics.interquartile_mean([np.zeros(4), np.ones(4)]) == pytest.approx((0.5, 0.5, 0.5))


def test_one_seed_gives_no_interval():
    assert np.isnan(statistics.interquartile_mean([np.ones(1), np.arange(5.0)])[1:]).all()


@pytest.mark.parametrize("sizes", [(3, 3), (5, 5), (4, 7), (1, 6), (6, 1)])
def test_the_p_value_is_mann_and_whitneys(sizes):
    rng = np.random.default_rng(sum(sizes))
    x, y = rng.normal(1.5, size=sizes[0]), rng.normal(size=sizes[1])
    assert statistics.p_value([x], [y]) == pytest.approx(stats.mannwhitneyu(x, y, method="exact").pvalue)
    assert statistics.p_value([x + 99], [y]) == pytest.approx(statistics.least_p_value([x], [y]))


def test_the_p_value_over_environments_counts_every_deal():
    ours, theirs = [np.array([3.0, 4]), np.array([1.0, 5, 6])], [np.array([1.0, 3]), np.array([0.0, 2])]

    def chances(x, y):
        both = np.concatenate([x, y])
        deals = [list(places) for places in itertools.combinations(range(len(both)), len(x))]
        return [np.sign(both[deal, None] - np.delete(both, deal)).mean() for deal in deals]

    edges = abs(np.add.outer(*map(chances, ours, theirs, strict=True)))
    assert statistics.p_value(ours, theirs) == pytest.approx(np.mean(edges >= edges[0, 0] - 1e-9), abs=0.015)
