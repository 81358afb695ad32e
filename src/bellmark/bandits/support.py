"""Refusing an estimate that the log cannot support."""

import itertools

import numpy as np

from bellmark.bandits.features import MOST_LEVELS, Features, Levels, pieces, sample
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
# The share of rows that may have categories too rare to model, and how far off the chances may be in a group.
MOST_MERGED, MOST_MISFIT = 0.05, 0.03
MOST_CODES, MOST_PAIRED_COLUMNS = 1_000, 12
# The share of the log, at its start or its end, through which an arm may be missing; and the log of odds against that.
LONG_ABSENCE, UNLIKELY = 0.1, 8.0
STRETCHES = 10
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
            f"show it stand for only {covered:,.0f}. Either it was seldom or never tried in some contexts or at "
            f"some times, or the propensities are wrong, {CANNOT}."
        )
    excess = found - wanted - np.maximum(SURPRISING * np.sqrt(squared), TOLERATED * wanted)
    if excess.max() > 0:
        arm = excess.argmax()
        raise BellmarkError(
            f"By their propensities, the rows that show {log.arms[arm]!r:.60} stand for {found[0, arm]:,.0f} in which "
            f"the policy picks it, and there are only {wanted[0, arm]:,.0f}. The propensities are wrong, rows were "
            f"filtered out, or the policy depends on the arm that was shown, {CANNOT}."
        )


def check_absences(log: Log, propensities: Array, target: Target, weights: Array) -> None:
    """For an arm that was added or retired on the way. Where its weights are large, their sum alone cannot tell."""
    arms, edge = len(log.arms), int(LONG_ABSENCE * len(log))
    for side, rows in (("first", slice(None)), ("last", slice(None, None, -1))):
        shown = log.shown[rows]
        for arm in np.flatnonzero(np.bincount(shown[:edge], minlength=arms) == 0)[:MOST_CODES].tolist():
            is_shown = log.shown == arm
            gap, own = int(is_shown[rows].argmax()), weights[is_shown]
            if gap * propensities[is_shown].min() < UNLIKELY:
                continue
            elsewhere, missed = target.totals((np.arange(len(log)) < gap)[rows], 2, arms)[:, arm]
            # A log that is only sorted has gaps too, but its weights add up.
            if elsewhere + missed - own.sum() > max(missed / 2, np.sqrt(own @ own)) and missed > TOLERATED * elsewhere:
                raise BellmarkError(
                    f"The log never shows {log.arms[arm]!r:.60} in its {side} {gap:,} rows, as if it was not on offer "
                    f"then, {CANNOT}. Use only the rows from the time when it was."
                )


def check_order(log: Log) -> None:
    """For replay, which takes the order of the rows for that of their visits."""
    for name, column in (("arm", log.shown), ("reward", log.rewards)):
        steps, values = np.diff(column), len(log.arms) if name == "arm" else 2
        is_sorted = np.count_nonzero(steps) < values if name == "arm" else not (steps.min() < 0 < steps.max())
        if is_sorted and steps.any() and len(log) > STRETCHES * values:
            raise BellmarkError(f"The log is sorted by {name}, and a rule learns from it in order. Sort it by time.")


def stretches(log: Log) -> Levels:
    edges = np.linspace(0, len(log), STRETCHES + 1).astype(int)
    names = [f"from {first + 1:,} to {last:,}" for first, last in itertools.pairwise(edges.tolist())]
    return Levels("the row", names, np.repeat(np.arange(STRETCHES, dtype=np.uint8), np.diff(edges)))


def check_detail(features: Features) -> None:
    """Before propensities are estimated: rows whose categories are merged would be taken to have had equal chances."""
    for heading, share in features.merged.items():
        if share > MOST_MERGED:
            raise BellmarkError(
                f"Propensities cannot be estimated from {heading}: in {share:.0%} of the rows its value is too rare, "
                f"or not among the {MOST_LEVELS} most common. Give dates and amounts as plain numbers, or merge the "
                "values that the logger treated alike."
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
    if _neighbours_agree(log, model):
        raise BellmarkError(
            "Rows with nearly the same context show the same arm far more often than the estimated propensities "
            f"explain. The logger may be deterministic, or too intricate to estimate, {CANNOT}. Log the propensities."
        )
    if headings := _misfit(log, model):
        raise BellmarkError(
            f"The arms shown vary with {headings} in a way that the estimated propensities miss, {CANNOT}. Name a "
            "column of codes with --category, add a column for what the logger made of these, or log the propensities."
        )


def _misfit(log: Log, model: LoggerModel) -> str | None:
    """A column, or a pair, within whose groups of rows the model's errors lean one way."""
    rows = sample(len(log), min(50_000, 2_000_000 // len(log.arms)))
    surprises = model.surprises(rows, np.hstack([*map(model.chances, pieces(rows))]))
    groups = [(levels.heading, levels.codes[rows].astype(np.intp)) for levels in model.features.groups]
    pairs = itertools.combinations(groups[:MOST_PAIRED_COLUMNS], 2)
    groups += [(f"{one} and {other} together", a * (b.max() + 1) + b) for (one, a), (other, b) in pairs]
    for heading, column in log.contexts.items():
        if (
            isinstance(column, np.ndarray)
            and (codes := np.unique(column[rows], return_inverse=True)[1]).max() < MOST_CODES
        ):
            groups.append((heading, codes))
    for heading, codes in groups:
        others = np.maximum(np.bincount(codes) - 1, 1)
        for own in surprises:
            sums, squares, fourths = (np.bincount(codes, part) for part in (own, own * own, (own * own) ** 2))
            # The products of different rows' errors have mean 0 if the model is right, and otherwise its squared bias.
            lean, spread = ((sums**2 - squares) / others).sum(), (2 * (squares**2 - fourths) / others**2).sum()
            if lean > max((SURPRISING + 1) * np.sqrt(max(spread, 0)), MOST_MISFIT**2 * len(rows)):
                return heading
    return None


def _wish(target: Target, row: int, arm: int, arms: int) -> float:
    return float(target.within((np.arange(arms) == arm)[:, None], np.array([row]))[0])


def _neighbours_agree(log: Log, model: LoggerModel) -> bool:
    """If the model is right, what surprises it in one row says nothing about the nearest other row."""
    from scipy.spatial import KDTree

    rows, features = sample(len(log), NEIGHBOUR_ROWS), model.features
    places = features.places(rows)
    if places.shape[1] > NEIGHBOUR_DIMENSIONS:  # A tree then compares every pair.
        rows = rows[:: 1 + len(rows) // 3_000]
        places = features.places(rows)
    places = places + 1e-6 * np.random.default_rng(0).random(places.shape)  # Or equal contexts share one neighbour.
    nearest = KDTree(places).query(places, 2)[1][:, 1]
    surprises = model.surprises(rows, model.chances(rows))
    products = (surprises * surprises[:, nearest]).sum(0)
    # A pair of mutual neighbours counts twice.
    return products.sum() > max(SURPRISING * np.sqrt(2 * (products**2).sum()), 0.05 * (surprises**2).sum())
