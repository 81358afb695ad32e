"""A bandit's log, from a file as people save it or from columns in memory."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bellmark.bandits import summary_rows
from bellmark.bandits.settings import LARGEST, MOST_ARMS
from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.tables.in_memory import Columns
from bellmark.tables.reader import open_table
from bellmark.tables.settings import TableSettings
from bellmark.tables.spellings import folded
from bellmark.tables.writer import undefused

Array = np.ndarray
# As `headers.plain` leaves them.
SYNONYMS = {
    "arm": ("arm", "action", "variant", "treatment", "item"),
    "reward": ("reward", "rewards", "click", "clicked", "conversion", "converted", "payoff"),
    "propensity": ("propensity", "propensityscore", "pscore", "probability", "prob", "actionprob", "actionprobability"),
}
REQUIRED = ("arm", "reward")
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
GAPS = dict.fromkeys(("na", "n/a", "#n/a", "nan", "null", "none", "-", "?"))


class Categories(NamedTuple):
    names: list[str]
    codes: Array


@dataclass
class Log:
    arms: list[str]
    # For each row: its arm's place in `arms`, its reward and its propensity.
    shown: Array
    rewards: Array
    propensities: Array | None
    # By heading. A gap among numbers is NaN.
    contexts: dict[str, Array | Categories]
    # The column that a policy of the form column:NAME names.
    proposed: Categories | None
    # Names the file and line of a row. Lines are looked up only for a message, while the table is open.
    fault: Callable[[int, str], BellmarkError]
    notices: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.shown)


def opened(source: Any, headings: Collection[str], settings: TableSettings) -> Any:
    """A context manager for the table, in which each of `headings` is the column `extra_name(heading)`."""
    extras = {extra_name(heading, headings): heading for heading in headings}
    if isinstance(source, str | os.PathLike):
        return open_table(user_path(source), SYNONYMS, REQUIRED, settings, extras=extras)
    if not hasattr(source, "keys"):
        raise BellmarkError(f"A log is a file's name, a data frame or a dict of columns, not {source!r:.60}.")
    return Columns(source, SYNONYMS, REQUIRED, settings, extras)


def extra_name(heading: str, headings: Collection[str]) -> str:
    return f"extra {list(headings).index(heading)}"


def read(table: Any, headings: Sequence[str], contexts: Mapping[str, bool | None], proposed: str | None) -> Log:
    """`contexts` says of each heading whether it holds categories, or None to go by its cells."""
    arms, shown = _categories(table, "arm")
    if len(arms) > MOST_ARMS:
        raise BellmarkError(f"The log has {len(arms):,} arms, and the limit is {MOST_ARMS:,}.")
    table.respell("reward", TRUTHS)
    rewards, *propensities = table.numbers("reward", *["propensity"] * ("propensity" in table))
    if max(rewards.max(), -rewards.min()) > LARGEST:
        raise table.fault(int(np.abs(rewards).argmax()), f"the reward is over {LARGEST:g} in size")
    if (summary := summary_rows.find(arms, shown, rewards)) is not None:
        raise table.fault(
            summary,
            f"the row of {arms[shown[summary]]!r:.60} looks like a summary of other rows, not an arm that was shown. "
            "Delete it; or if it is an arm, rename it or move it among the others",
        )
    for chances in propensities:
        if chances.min() < 1 / LARGEST or chances.max() > 1:
            row = int(((chances < 1 / LARGEST) | (chances > 1)).argmax())
            raise table.fault(row, f"the propensity is {chances[row]:g}, and must be above 0 and at most 1")
    columns = {heading: _context(table, extra_name(heading, headings), kind) for heading, kind in contexts.items()}
    named = None if proposed is None else _categories(table, extra_name(proposed, headings))
    log = Log(arms, shown, rewards, propensities[0] if propensities else None, columns, named, table.fault)
    log.notices += table.notices
    spellings: dict[str, str] = {}
    for arm in arms:
        if (twin := spellings.setdefault(folded(arm).rstrip(".,;:!"), arm)) != arm:
            log.notices.append(f"{twin!r:.60} and {arm!r:.60} are spelt nearly alike, and were taken for two arms.")
            break
    return log


def _categories(table: Any, column: str, blank: bool = False) -> Categories:
    names, (codes,) = table.names(column, blank=blank)
    places: dict[str, int] = {}
    merged = [places.setdefault(undefused(name), len(places)) for name in names]
    return Categories(list(places), codes if len(places) == len(names) else np.array(merged, np.int32)[codes])


def _context(table: Any, column: str, is_category: bool | None) -> Array | Categories:
    if is_category or (is_category is None and not table.is_mostly_numbers(column, GAPS)):
        return _categories(table, column, blank=True)
    table.respell(column, GAPS | TRUTHS)
    try:
        (values,) = table.numbers(column, blank=True)
    except BellmarkError as error:
        mend = " If the column holds categories, name it with --category." * (is_category is None)
        raise BellmarkError(f"{error}{mend}") from None
    if (np.abs(values) > LARGEST).any():
        raise table.fault(int(np.nanargmax(np.abs(values))), f"a context's number is over {LARGEST:g} in size")
    return values
