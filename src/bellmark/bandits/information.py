"""Planning over information states, each arm's successes and failures: the Bayes-optimal plan, and Gittins indices."""

import functools
import math
from typing import Any

import numpy as np

from bellmark.bandits.settings import BanditSettings
from bellmark.core.errors import BellmarkError
from bellmark.core.native import jitted

Array = np.ndarray
MOST_STATES = 500_000
# Indices are tabulated for fewer pulls than this, and found between this many sure rewards.
GITTINS_PULLS, SURE_REWARDS = 256, 513


def plan(settings: BanditSettings, arms: int) -> Array:
    prior = settings.prior_successes, settings.prior_failures
    if settings.rule == "bayes-optimal":
        return bayes_values(int(arms), settings.horizon, *prior)
    return gittins_bonuses(settings.gamma, *prior) if settings.rule == "gittins" else np.zeros((0, 0))


@functools.lru_cache(maxsize=2)
def bayes_values(arms: int, horizon: int, successes: float, failures: float) -> Array:
    """(states, arms): the expected total to the horizon from pulling an arm and then playing best."""
    from scipy import sparse

    from bellmark.mdp.model import MDP
    from bellmark.mdp.solving import solve

    if arms > 50 or horizon > 1_000 or (size := math.comb(horizon - 1 + 2 * arms, 2 * arms)) > MOST_STATES:
        longest = max(h for h in range(1, 1_000) if math.comb(h - 1 + 2 * arms, 2 * arms) <= MOST_STATES)
        limit = "50 arms" if arms > 50 else f"a horizon of {longest} with {arms} arms"
        raise BellmarkError(f"bayes-optimal plans for at most {limit}. Set its horizon, or use gittins.")
    tallies = np.zeros((1, 0), np.int64)
    for _ in range(2 * arms):  # Each row grows by every tally that still fits before the horizon.
        options = horizon - tallies.sum(1)
        added = np.arange(options.sum()) - np.repeat(options.cumsum() - options, options)
        tallies = np.column_stack([np.repeat(tallies, options, 0), added])
    tallies = tallies[np.argsort(_rank(tallies))]
    wins, losses = tallies[:, 0::2] + successes, tallies[:, 1::2] + failures
    chances = (wins / (wins + losses)).ravel()
    # After the last pull comes state `size`, which has no actions.
    later = np.column_stack([_rank(tallies + step).clip(max=size) for step in np.eye(2 * arms, dtype=np.int64)])
    pairs = np.arange(size * arms)
    transitions = sparse.csr_array(
        (np.column_stack([chances, 1 - chances]).ravel(), (pairs.repeat(2), later.ravel())), (len(pairs), size + 1)
    )
    values = solve(MDP.from_pairs(pairs // arms, pairs % arms, transitions, chances), horizon=horizon).values
    # Rounded, so that arms in the same state tie.
    return (chances + transitions @ values).reshape(size, arms).round(10)


def _rank(tallies: Array) -> Array:
    return sum(_rank_term(running, place) for place, running in enumerate(tallies.cumsum(1).T))  # type: ignore[return-value]


@jitted
def _rank_term(running: Any, place: int) -> Any:
    """C(running + place, place + 1). These add up to a state's number, in the order of its pulls."""
    term = running
    for factor in range(1, place + 1):
        term = term * (running + factor) // (factor + 1)
    return term


@jitted
def plan_row(counts: Array, means: Array, offered: Array, horizon: int) -> int:
    """The row of `bayes_values` for the offered arms, or -1 past the horizon."""
    row, running, place = 0, 0, 0
    for arm in range(len(counts)):
        if offered[arm]:
            count = int(min(max(counts[arm], 0.0), horizon))
            if running + count >= horizon:
                return -1
            row += _rank_term(running + min(max(int(count * means[arm] + 0.5), 0), count), place)
            running += count
            row, place = row + _rank_term(running, place + 1), place + 2
    return row


@functools.lru_cache(maxsize=8)
def gittins_bonuses(gamma: float, successes: float, failures: float) -> Array:
    """[pulls, wins]: the index less the posterior mean.

    The index is the sure reward at which one would as soon retire on it as pull again (Gittins 1979). Values are per
    step, and are found by backward induction for a grid of sure rewards at once.
    """
    sure, depth = np.linspace(0, 1, SURE_REWARDS), GITTINS_PULLS + min(math.ceil(4 / (1 - gamma)), 400)
    bonuses = np.zeros((GITTINS_PULLS, GITTINS_PULLS))
    for pulls in range(depth, -1, -1):
        means = ((successes + np.arange(pulls + 1)) / (successes + failures + pulls))[:, None]
        if pulls == depth:
            values = np.maximum(means, sure)
            continue
        pulling = (1 - gamma) * means + gamma * (values[:-1] + means * np.diff(values, axis=0))
        if pulls < GITTINS_PULLS:
            gains, rows = pulling - sure, np.arange(pulls + 1)
            after = (gains < 0).argmax(1).clip(1)
            above, below = gains[rows, after - 1], gains[rows, after]
            index = sure[after - 1] + sure[1] * above / (above - below)
            bonuses[pulls, : pulls + 1] = np.maximum(index - means[:, 0], 0)
        values = np.maximum(pulling, sure, out=pulling)
    return bonuses


@jitted
def gittins_index(bonuses: Array, count: float, mean: float, posterior_mean: float) -> float:
    """Past the table, the bonus of its last row shrinks as 1 / pulls, as it does in the limit (Brezzi and Lai 2002)."""
    pulls = int(min(max(count, 0.0), len(bonuses) - 1))
    return posterior_mean + bonuses[pulls, int(pulls * mean + 0.5)] * (pulls + 1) / (count + 1)
