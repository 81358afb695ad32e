"""The policy that a log is asked about, as its chance for each arm in each row."""

from dataclasses import dataclass

import numpy as np

from bellmark.bandits.log import Array, Log
from bellmark.core.errors import BellmarkError, some_names


@dataclass(frozen=True)
class Mixture:
    """The same chances in every row."""

    chances: Array

    def of_shown(self, log: Log) -> Array:
        return self.chances[log.shown]

    def expected(self, weights: Array, features: Array, rows: Array) -> Array:
        """Its mean over the arms' linear models, whose `weights` are (arms, features)."""
        return self.chances @ weights @ features

    def within(self, chances: Array, rows: Array) -> Array:
        """Its own chance of the arms where `chances`, (arms, rows), is true."""
        return self.chances @ chances

    def totals(self, groups: Array, count: int, arms: int) -> Array:
        """(groups, arms): how often it would show each arm."""
        return np.outer(np.bincount(groups, minlength=count), self.chances)

    def other_than(self, row: int, arm: int) -> int:
        return int(np.where(np.arange(len(self.chances)) == arm, -1, self.chances).argmax())


@dataclass(frozen=True)
class Picks:
    """One arm for each row."""

    arms: Array

    def of_shown(self, log: Log) -> Array:
        return (self.arms == log.shown).astype(float)

    def expected(self, weights: Array, features: Array, rows: Array) -> Array:
        return np.einsum("rf,fr->r", weights[self.arms[rows]], features)

    def within(self, chances: Array, rows: Array) -> Array:
        return chances[self.arms[rows], np.arange(len(rows))]

    def totals(self, groups: Array, count: int, arms: int) -> Array:
        return np.bincount(groups.astype(np.intp) * arms + self.arms, minlength=count * arms).reshape(count, arms)

    def other_than(self, row: int, arm: int) -> int:
        return int(self.arms[row])


Target = Mixture | Picks


def uniform(log: Log) -> Mixture:
    return Mixture(np.full(len(log.arms), 1 / len(log.arms)))


def always(log: Log, arm: str) -> Mixture:
    return Mixture((np.arange(len(log.arms)) == places_of(log, [arm])[0]).astype(float))


def as_proposed(log: Log) -> Picks:
    assert log.proposed is not None
    return Picks(places_of(log, log.proposed.names)[log.proposed.codes])


def places_of(log: Log, arms: list[str]) -> Array:
    places = {name: place for place, name in enumerate(log.arms)}
    found = []
    for arm in arms:
        # A spreadsheet may have made 3.0 of 3 in one column and not in the other.
        spellings = [name for name in (arm, arm.removesuffix(".0"), f"{arm}.0") if name in places]
        if not spellings:
            raise BellmarkError(
                f"The policy picks the arm {arm!r:.60}, which the log never shows, so nothing is known of its reward. "
                f"The log's arms are {some_names(log.arms, len(log.arms))}."
            )
        found.append(places[spellings[0]])
    return np.array(found, np.int32)
