"""Propensities for a log that has none: multinomial logistic regression of the arm on the context."""

import numpy as np

from bellmark.bandits.features import Features, pieces, sample
from bellmark.bandits.log import Array, Log
from bellmark.core.errors import BellmarkError

MOST_WEIGHTS = 2_000
# Keeps the weights finite where the logger was deterministic, and is otherwise too weak to matter.
RIDGE = 0.01
# The fit ends when a step would gain less log-likelihood than this.
SETTLED, MOST_STEPS = 0.01, 60


class LoggerModel:
    def __init__(self, log: Log, features: Features) -> None:
        self._log, self.features, self._shape = log, features, (len(log.arms), features.size)
        if len(log.arms) * features.size > MOST_WEIGHTS:
            raise BellmarkError(
                f"Estimating propensities for {len(log.arms):,} arms from {features.size:,} features of context takes "
                f"over {MOST_WEIGHTS:,} weights, the limit. Give fewer context columns, or log the propensities."
            )
        self._weights, self._all = np.zeros(self._shape), np.arange(len(log))
        self._weights[:, 0] = np.log(np.bincount(log.shown))
        # The curvature costs most, so a large log takes it from a sample.
        self._some = sample(len(log), max(20_000, min(200_000, 4 * 10**9 // self._weights.size**2)))
        self._fit(self._some)
        if len(self._some) < len(log):
            self._fit(self._all)
        self.propensities = np.empty(len(log))
        for rows in pieces(self._all):
            self.propensities[rows] = self.chances(rows)[log.shown[rows], np.arange(len(rows))]

    def chances(self, rows: Array, table: Array | None = None) -> Array:
        """(arms, rows)"""
        scores = self._weights @ (self.features.of(rows) if table is None else table)
        scores = np.exp(np.maximum(scores - scores.max(0), -200))
        return scores / scores.sum(0)

    def explained(self, terms: Array) -> Array:
        """For each row of `terms`, (estimates, rows), the part that fitting the propensities has already taken out.

        It is their projection on the scores of the fit. Left in, it would make the intervals too wide.
        """
        slopes = np.zeros((len(terms), *self._shape))
        for rows in pieces(self._all):
            table = self.features.of(rows)
            slopes += (terms[:, None, rows] * self.surprises(rows, self.chances(rows, table))) @ table.T
        slopes = np.linalg.solve(self._curvature, slopes.reshape(len(terms), -1).T).T.reshape(slopes.shape)
        parts = np.empty_like(terms)
        for rows in pieces(self._all):
            table = self.features.of(rows)
            parts[:, rows] = (slopes @ table * self.surprises(rows, self.chances(rows, table))).sum(1)
        return parts

    def surprises(self, rows: Array, chances: Array) -> Array:
        """(arms, rows): whether each arm was shown, less its chance."""
        return (np.arange(len(chances))[:, None] == self._log.shown[rows]) - chances

    def _fit(self, rows: Array) -> None:
        """Newton's method, halving any step that loses."""
        likelihood, gradient = self._slope(rows)
        for _ in range(MOST_STEPS):
            self._curvature = self._information() * len(rows) / len(self._some) + RIDGE * np.eye(self._weights.size)
            step = np.linalg.solve(self._curvature, gradient.ravel()).reshape(self._shape)
            start, before = self._weights, likelihood
            while (step * gradient).sum() > SETTLED:
                self._weights = start + step
                likelihood, slope = self._slope(rows)
                if likelihood > before:
                    gradient = slope
                    break
                self._weights, step = start, step / 2
            else:
                return

    def _slope(self, every_row: Array) -> tuple[float, Array]:
        likelihood, gradient = -RIDGE * (self._weights**2).sum() / 2, -RIDGE * self._weights
        for rows in pieces(every_row):
            table = self.features.of(rows)
            chances = self.chances(rows, table)
            likelihood += np.log(chances[self._log.shown[rows], np.arange(len(rows))]).sum()
            gradient += self.surprises(rows, chances) @ table.T
        return likelihood, gradient

    def _information(self) -> Array:
        size, total = self.features.size, np.zeros((self._weights.size,) * 2)
        for rows in np.array_split(self._some, 1 + len(self._some) * self._weights.size // 2_000_000):
            table = self.features.of(rows)
            weighted = self.chances(rows, table)[:, None] * table
            flat = weighted.reshape(-1, len(rows))
            total -= flat @ flat.T
            for arm, block in enumerate(weighted @ table.T):
                total[arm * size : (arm + 1) * size, arm * size : (arm + 1) * size] += block
        return total
