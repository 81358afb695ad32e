"""Refusing an estimate that the log cannot support."""

import numpy as np

from bellmark.bandits.features import Features, Levels, pieces, sample
from bellmark.bandits.log import Array, Log
from bellmark.bandits.logger_model import LoggerModel
from bellmark.bandits.targets import Target
from bellmark.core.errors import BellmarkError

# In standard errors. Chance alone passes it in a few of a million tests.
SURPRISING = 5.0
# Propensities rounded for display are off by this much.
TOLERATED = 0.02
# An estimated chance counts as none if it is below the first, and the log's rows times it are below the second.
NO_CHANCE, NO_ROWS = 0.002, 50
NEIGHBOUR_ROWS, NEIGHBOUR_DIMENSIONS = 10_000, 12
CANNOT = "so the log cannot tell what this policy would earn"


def check_certain_rows(log: Log, propensities: Array, target: Target, of_shown: Array) -> None:
    if propensities.max() > 1 - 1e-9 and (bad := (propensities > 1 - 1e-9) & (of_shown < 1 - 1e-9)).any():
        row = int(bad.argmax())
        shown, wanted = log.arms[log.shown[row]], log.arms[target.other_than(row, log.shown[row])]
        raise log.fault(
            row,
            f"the logger was certain to show {shown!r:.60} here (propensity 1), and could not have picked "
            f"{wanted!r:.60}, {CANNOT}. That holds in {bad.sum():,} of {len(log):,} rows",
        )


def check_weights(log: Log, propensities: Array, target: Target, weights: Array, groups: list[Levels]) -> None:
    """Where the logger could pick an arm, its rows' weights add up to how often the target would pick it."""
    arms, squares, shortfalls = len(log.arms), weights**2, []
    rarest = np.ones(arms)
    np.minimum.at(rarest, log.shown, propensities)
    for levels in [*groups, Levels("", [""], np.zeros(len(log), np.uint8))]:
        count = len(levels.names)
        cells = levels.codes.astype(np.intp) * arms + log.shown if count > 1 else log.shown
        found, squared = (np.bincount(cells, part, count * arms).reshape(count, arms) for part in (weights, squares))
        wanted = target.totals(levels.codes, count, arms)
        # A row's typical weight, which sets how far chance can move the sum.
        typical = np.divide(squared, found, out=np.tile(1 / rarest, (count, 1)), where=found > 0)
        # Chance alone often leaves a group without any of the arm's few heavy rows.
        typical = np.maximum(typical, squared.sum(0) / np.maximum(found.sum(0), 1e-300))
        is_short = wanted - found > np.maximum(SURPRISING * np.sqrt(wanted * typical), TOLERATED * wanted)
        if is_short.any():
            missing = is_short * (wanted - found) ** 2 / np.maximum(wanted, 1)
            group, arm = cell = np.unravel_index(missing.argmax(), missing.shape)
            where = f" where {levels.heading} is {levels.names[group]}" if levels.heading else ""
            shortfalls.append((missing[cell], log.arms[arm], where, wanted[cell], found[cell]))
    if shortfalls:
        _, name, where, picked, covered = max(shortfalls)
        raise BellmarkError(
            f"The policy would pick {name!r:.60} in {picked:,.0f} rows{where}, and by their propensities the rows that "
            f"show it stand for only {covered:,.0f}. The logger could not have picked it in some contexts or at some "
            f"times, or the propensities are wrong, {CANNOT}."
        )
    excess = found - wanted - np.maximum(SURPRISING * np.sqrt(squared), TOLERATED * wanted)
    if excess.max() > 0:
        arm = excess.argmax()
        raise BellmarkError(
            f"By their propensities, the rows that show {log.arms[arm]!r:.60} stand for {found[0, arm]:,.0f} in which "
            f"the policy picks it, and there are only {wanted[0, arm]:,.0f}. The propensities are wrong, rows were "
            f"filtered out, or the policy depends on the arm that was shown, {CANNOT}."
        )


def check_model(log: Log, model: LoggerModel, target: Target) -> None:
    """For estimated propensities."""
    some = sample(len(log), 200_000)
    least = min(NO_CHANCE, NO_ROWS / len(log))
    beyond = np.concatenate([target.within(model.chances(rows) < least, rows) for rows in pieces(some)])
    if beyond.mean() > TOLERATED / 4:
        row = int(some[beyond.argmax()])
        hopeless = model.chances(np.array([row]))[:, 0] < least
        arm = max(np.flatnonzero(hopeless).tolist(), key=lambda arm: _wish(target, row, arm, len(hopeless)))
        raise log.fault(
            row,
            f"in contexts like this one the logger never picked {log.arms[arm]!r:.60}, as if it were deterministic, "
            f"{CANNOT}. That holds for {beyond.mean():.1%} of the policy's choices",
        )
    if _neighbours_agree(log, model, model.features):
        raise BellmarkError(
            "Rows with nearly the same context show the same arm far more often than the estimated propensities "
            f"explain. The logger may be deterministic, or too intricate to estimate, {CANNOT}. Log the propensities."
        )


def _wish(target: Target, row: int, arm: int, arms: int) -> float:
    return float(target.within((np.arange(arms) == arm)[:, None], np.array([row]))[0])


def _neighbours_agree(log: Log, model: LoggerModel, features: Features) -> bool:
    """If the model is right, what surprises it in one row says nothing about the nearest other row."""
    from scipy.spatial import KDTree

    rows = sample(len(log), NEIGHBOUR_ROWS)
    places = features.places(rows)
    if places.shape[1] > NEIGHBOUR_DIMENSIONS:  # A tree then compares every pair.
        rows = rows[:: 1 + len(rows) // 3_000]
        places = features.places(rows)
    if len(rows) < 2:
        return False
    places = places + 1e-6 * np.random.default_rng(0).random(places.shape)  # Or equal contexts share one neighbour.
    nearest = KDTree(places).query(places, 2)[1][:, 1]
    surprises = (np.arange(len(log.arms))[:, None] == log.shown[rows]) - model.chances(rows)
    products = (surprises * surprises[:, nearest]).sum(0)
    # A pair of mutual neighbours counts twice.
    return products.sum() > max(SURPRISING * np.sqrt(2 * (products**2).sum()), 0.05 * (surprises**2).sum())
