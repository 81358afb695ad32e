"""What a chain collects, and where it goes, until it first leaves a set of states."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.core.errors import Notice
from bellmark.mdp import linear
from bellmark.mdp.dynamics import Array
from bellmark.mdp.problem import EPSILON

ELIMINATED_UP_TO = 2_000
# Relative errors.
NEGLIGIBLE, NOTABLE, RUINOUS = 1e-10, 1e-6, 1e-2


class Passage:
    """An ordinary solve loses as many digits as the mean steps to leave have, which for a rare event is all of them.

    Such a set is instead eliminated without any subtraction, in the way of Grassmann, Taksar and Heyman.
    """

    def __init__(self, matrix: Any, inside: Array) -> None:
        """`inside` is a mask of states, from each of which the chain is sure to leave. Arrays follow its states."""
        states = np.flatnonzero(inside)
        rows = matrix[states]
        self._within, self._factors, error = rows[:, states], None, np.inf
        with suppress(linear.Singular):
            steps = linear.solve(self._within, np.ones(len(states)))
            error = EPSILON * steps.max(initial=0) if steps.min(initial=1) > 0 else np.inf
        if error > NEGLIGIBLE and len(states) <= ELIMINATED_UP_TO:
            self._factors = _eliminated(self._within.toarray(), rows @ (~inside).astype(float))
        elif error > RUINOUS:
            raise linear.Singular
        elif error > NOTABLE:
            warnings.warn(f"The chain moves so slowly that this may be off by {error:.0e} of itself.", Notice, 3)

    def totals(self, rewards: Array) -> Array:
        """From each state, the sum of the rewards on the way."""
        return self._solved(rewards, transposed=False)

    def visits(self, start: Array) -> Array:
        """The mean number of visits to each state."""
        return self._solved(start, transposed=True)

    def _solved(self, right: Array, transposed: bool) -> Array:
        if self._factors is None:
            return linear.solve(self._within.T.tocsr() if transposed else self._within, right).clip(0)
        from scipy.linalg import lu_solve

        solution = lu_solve((self._factors, np.arange(len(right))), right, int(transposed), check_finite=False)
        if not np.isfinite(solution).all():
            raise linear.Singular
        return solution


@np.errstate(all="ignore")
def _eliminated(chances: Array, leaving: Array) -> Array:
    """The LU factors of I - P, with each pivot found as the chance of moving on, never as one less that of staying."""
    for state in range(len(chances)):
        later = state + 1
        pivot = chances[state, later:].sum() + leaving[state]
        rows, columns = later + np.flatnonzero(chances[later:, state]), later + np.flatnonzero(chances[state, later:])
        chances[rows, state] /= pivot
        chances[np.ix_(rows, columns)] += np.outer(chances[rows, state], chances[state, columns])
        leaving[rows] += chances[rows, state] * leaving[state]
        chances[state, state] = -pivot
    return -chances
