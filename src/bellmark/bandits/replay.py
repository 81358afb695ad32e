"""Running a rule over a log's rows: a learning one by replay, or a saved one as it stands."""

from collections.abc import Mapping

import numpy as np

from bellmark.bandits import targets
from bellmark.bandits.contexts import MOST_FEATURES
from bellmark.bandits.features import pieces
from bellmark.bandits.log import Array, Categories, Log
from bellmark.bandits.memory import Memory
from bellmark.bandits.rules import choose, learn, new_memory
from bellmark.bandits.serving import Bandit
from bellmark.bandits.settings import BanditSettings
from bellmark.core.draws import new_stream
from bellmark.core.errors import BellmarkError
from bellmark.core.native import native
from bellmark.core.seeding import draw_seed
from bellmark.tables.writer import as_read

LEAST_ROWS_TO_RECOGNISE = 10
Places = Mapping[str | tuple[str, str], int]


def replay(log: Log, propensities: Array, rule: BanditSettings, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rule's pick for each row, and the rows that it learned from (Li et al. 2011).

    A row counts if the rule picks the arm that was shown, and it survives a draw with chance `least / propensity`.
    Every row then counts with the same chance whatever the logger preferred, so the rule meets a fair sample.
    """
    if not (fits := rule.takes(log.rewards)).all():
        raise log.fault(int(fits.argmin()), rule.refusal(log.rewards[fits.argmin()]))
    places = _every_feature(log, rule.rule) if rule.is_contextual else {}
    memory = new_memory(rule, np.ones(len(log.arms), bool), len(places), new_stream(draw_seed(rng), "replay"))
    survivors = np.where(rng.random(len(log)) * propensities < propensities.min(), log.shown, -1)
    picks = _picks(log, memory, places, survivors)
    return picks, np.flatnonzero(picks == survivors)


def as_it_stands(log: Log, bandit: Bandit, rng: np.random.Generator) -> targets.Target:
    names, layout, memory = bandit.frozen()
    offered = np.flatnonzero(memory.offered)
    if seen := int(memory.seen[0]):
        _refuse_its_own_rows(log, bandit, seen)
        log.notices.append("The estimates hold only if this bandit has not learned from these same rows.")
    if not bandit.settings.is_contextual:
        chances = {as_read(str(arm)): chance for arm, chance in bandit.probabilities().items() if chance > 0}
        return targets.Mixture(np.bincount(targets.places_of(log, [*chances]), [*chances.values()], len(log.arms)))
    memory.stream[:] = new_stream(draw_seed(rng), "saved")
    in_log = np.zeros(len(names), np.int32)
    in_log[offered] = targets.places_of(log, [as_read(str(names[arm])) for arm in offered])
    return targets.Picks(in_log[_picks(log, memory, layout.places if layout else {}, np.full(len(log), -1))])


def _refuse_its_own_rows(log: Log, bandit: Bandit, seen: int) -> None:
    """It would be paid for having learned their luck."""
    if not LEAST_ROWS_TO_RECOGNISE <= seen <= len(log):
        return
    counts, sums = (np.bincount(log.shown[:seen], part, len(log.arms)) for part in (None, log.rewards[:seen]))
    logged = {arm: (count, total / count) for arm, count, total in zip(log.arms, counts, sums, strict=True) if count}
    own = bandit.counts
    learned = {as_read(str(arm)): (own[arm], mean) for arm, mean in bandit.means.items()}
    if logged.keys() == learned.keys() and np.allclose([*logged.values()], [learned[arm] for arm in logged], atol=0):
        raise BellmarkError(
            f"This bandit has learned from the log's first {seen:,} rows, so they would flatter it. Judge it on later "
            f"rows, or judge its rule with --policy {bandit.settings.rule}."
        )


def _every_feature(log: Log, rule: str) -> Places:
    if not log.contexts:
        raise BellmarkError(f"{rule} chooses by the context, so name its columns with --context.")
    sizes = [len(column.names) if isinstance(column, Categories) else 1 for column in log.contexts.values()]
    if sum(sizes) > MOST_FEATURES:
        raise BellmarkError(
            f"These columns' numbers and categories make {sum(sizes):,} features; {rule} takes {MOST_FEATURES}."
        )
    keys: list[str | tuple[str, str]] = []
    for heading, column in log.contexts.items():
        keys += [(heading, name) for name in column.names] if isinstance(column, Categories) else [heading]
    return {key: place for place, key in enumerate(keys)}


def _picks(log: Log, memory: Memory, places: Places, teaching: Array) -> Array:
    """`teaching` has the arm that each row would teach about, or -1."""
    numbers, categories = [], []
    for heading, column in log.contexts.items():
        if isinstance(column, Categories):
            # A category that a saved bandit never met sets none of its features.
            categories.append((np.array([places.get((heading, name), -1) for name in column.names]), column.codes))
        elif heading in places:
            if np.isnan(column).any():
                raise log.fault(int(np.isnan(column).argmax()), f"the {heading} is blank, and the policy needs it")
            numbers.append((places[heading], column))
    picks, teaching = np.empty(len(log), np.int64), teaching.astype(np.int64)
    run = native(_run, memory, np.zeros((0, 0)), teaching, np.zeros(0), picks)
    for rows in pieces(np.arange(len(log))):
        contexts, part = np.zeros((len(rows), len(places) + 1)), slice(rows[0], rows[-1] + 1)
        for place, column in numbers:
            contexts[:, place] = column[part]
        for place_of, codes in categories if places else ():
            contexts[rows - rows[0], place_of[codes[part]]] = 1
        run(memory, contexts, teaching[part], log.rewards[rows], picks[part])
    return picks


def _run(memory: Memory, contexts: Array, teaching: Array, rewards: Array, picks: Array) -> None:
    for row in range(len(picks)):
        context = contexts[row, : len(memory.room)]
        picks[row] = choose(memory, context, 0)
        if picks[row] == teaching[row]:
            learn(memory, picks[row], rewards[row], context)
