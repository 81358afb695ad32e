"""Elo ratings: those that make the results most likely, if a lead of 400 means odds of 10 to 1."""

import math
from typing import NamedTuple

import numpy as np

SCALE = 400 / math.log(10)


class Rating(NamedTuple):
    elo: float
    # The 95% interval. It takes every game as won or lost, so with many draws it errs on the wide side.
    low: float
    high: float


def ratings(points: np.ndarray) -> list[Rating]:
    """`points[i, j]` is what i scored against j. The last player is at 0.

    Each pair that has met gets one more game, a draw, so that a clean sweep has a finite rating.
    """
    points = points + 0.5 * (points + points.T > 0)
    games, strengths = points + points.T, np.zeros(len(points))
    for _ in range(200):
        expected = 1 / (1 + np.exp(strengths[None] - strengths[:, None]))
        weights = games * expected * expected.T
        information = (np.diag(weights.sum(axis=1)) - weights)[:-1, :-1]
        step = np.linalg.solve(information, (points - games * expected).sum(axis=1)[:-1])
        strengths[:-1] += step / max(1, abs(step).max())
        if abs(step).max() < 1e-10:
            break
    halves = 1.96 * np.append(np.sqrt(np.diag(np.linalg.inv(information))), 0)
    return [
        Rating(*(SCALE * (mid + half * np.array([0, -1, 1]))).tolist())
        for mid, half in zip(strengths, halves, strict=True)
    ]
