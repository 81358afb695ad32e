"""The running mean and deviation of each column of a stream of rows."""

import numpy as np

from bellmark.core.protocols import State

# Rows are taken in by the batch, since NumPy needs as long for one as for hundreds.
WAITING_NUMBERS = 100_000


class RunningMoments:
    def __init__(self, size: int) -> None:
        self.count = self._folded = 0
        # The mean, and the sum of squared distances from it.
        self._sums = np.zeros((2, size))
        self._waiting: list[np.ndarray] = []

    def add(self, rows: np.ndarray) -> None:
        self._waiting.append(rows.copy())
        self.count += len(rows)
        if (self.count - self._folded) * rows.shape[1] > WAITING_NUMBERS:
            self._fold()

    def mean_and_deviation(self) -> tuple[np.ndarray, np.ndarray]:
        self._fold()
        return self._sums[0], np.sqrt(self._sums[1] / max(self.count, 1))

    def state(self) -> State:
        waiting = [np.concatenate(self._waiting)] if self._waiting else []
        return {"counts": [self.count, self._folded], "sums": self._sums, "waiting": waiting}

    def load_state(self, state: State) -> None:
        (self.count, self._folded), self._sums[:], self._waiting = state["counts"], state["sums"], state["waiting"]

    def _fold(self) -> None:
        """Chan, Golub and LeVeque's merge, which keeps its precision when numbers are far from 0."""
        if self._waiting:
            rows = np.concatenate(self._waiting, dtype=float)
            distance, share = rows.mean(axis=0) - self._sums[0], len(rows) / self.count
            self._sums[0] += share * distance
            self._sums[1] += len(rows) * rows.var(axis=0) + self._folded * share * distance**2
            self._folded, self._waiting = self.count, []
