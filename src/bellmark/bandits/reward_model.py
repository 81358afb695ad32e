"""The reward model of the doubly robust estimate: a ridge regression for each arm, cross-fitted."""

import numpy as np

from bellmark.bandits.features import Features, pieces
from bellmark.bandits.log import Array, Log
from bellmark.bandits.targets import Mixture, Target
from bellmark.core import machine

FOLDS = 5
# In rows: how strongly each slope is pulled to 0, and each arm's mean to that of all rewards.
RIDGE, PULL = 10.0, 1.0


def cross_fitted(log: Log, features: Features, target: Target, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each row, the predicted reward of the arm shown, and of the target. No row's model has seen that row."""
    arms, size = len(log.arms), features.size
    machine.require_memory(16 * FOLDS * arms * size**2, "The reward model", "Give fewer context columns.")
    folds = rng.integers(FOLDS, size=len(log), dtype=np.uint8)
    cells, centre = log.shown.astype(np.intp) * FOLDS + folds, log.rewards.mean()
    counts, rewards = np.bincount(cells, minlength=arms * FOLDS), log.rewards - centre
    grams: Array
    moments: Array
    if size == 1:
        grams, moments = counts.astype(float), np.bincount(cells, rewards, arms * FOLDS)
    else:
        grams, moments = np.zeros((arms * FOLDS, size, size)), np.zeros((arms * FOLDS, size))
        order = np.argsort(cells.astype(np.min_scalar_type(len(counts))), kind="stable")
        members = np.split(order, counts.cumsum()[:-1])
        parts = [(cell, rows) for cell in np.flatnonzero(counts) for rows in pieces(members[cell])]
        for cell, rows in parts:
            table = features.of(rows)
            grams[cell] += table @ table.T
            moments[cell] += table @ rewards[rows]
    grams, moments = grams.reshape(arms, FOLDS, size, size), moments.reshape(arms, FOLDS, size, 1)
    penalty = np.diag([PULL] + [RIDGE] * (size - 1))
    weights = np.linalg.solve(grams.sum(1, keepdims=True) - grams + penalty, moments.sum(1, keepdims=True) - moments)
    weights = weights[..., 0]
    weights[..., 0] += centre
    if size == 1:
        means = weights[..., 0]
        of_target = (target.chances @ means)[folds] if isinstance(target, Mixture) else means[target.arms, folds]
        return means.ravel()[cells], of_target
    of_shown, of_target = np.empty(len(log)), np.empty(len(log))
    for cell, rows in parts:
        table, (arm, fold) = features.of(rows), divmod(cell, FOLDS)
        of_shown[rows], of_target[rows] = weights[arm, fold] @ table, target.expected(weights[:, fold], table, rows)
    return of_shown, of_target
