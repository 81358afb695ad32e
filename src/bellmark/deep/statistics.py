"""The running mean and deviation of each column of a stream of rows."""

import numpy as np
from numba import njit


class RunningMoments:
    def __init__(self, size: int) -> None:
        # The count, the mean, and the sum of squared distances from the mean.
        self.sums = np.zeros((3, size))

    def add(self, rows: np.ndarray) -> None:
        _welford(self.sums, rows)

    @property
    def count(self) -> int:
        return int(self.sums[0, 0])

    @property
    def mean(self) -> np.ndarray:
        return self.sums[1]

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.sums[2] / np.maximum(self.sums[0], 1))


@njit(cache=True)
def _welford(sums: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            distance = rows[row, column] - sums[1, column]
            sums[0, column] += 1
            sums[1, column] += distance / sums[0, column]
            sums[2, column] += distance * (rows[row, column] - sums[1, column])
