"""Epsilon-greedy choice among legal actions."""

import numpy as np
from numba import njit


@njit(cache=True)
def epsilon_greedy(values: np.ndarray, masks: np.ndarray, epsilon: float, draws: np.ndarray) -> np.ndarray:
    """`values` and `masks` are (batch, actions); `draws` is (batch, 2), uniform on [0, 1). Ties break at random."""
    actions = np.empty(len(values), np.int64)
    candidates = np.empty(values.shape[1], np.int64)
    for row in range(len(values)):
        explore = draws[row, 0] < epsilon
        best, count = -np.inf, 0
        for action in range(values.shape[1]):
            if masks[row, action]:
                value = 0.0 if explore else values[row, action]
                if value > best or count == 0:
                    best, count = value, 0
                if not value < best:
                    candidates[count] = action
                    count += 1
        actions[row] = candidates[int(draws[row, 1] * count)]
    return actions
