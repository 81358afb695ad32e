"""Models from transition tables."""

from pathlib import Path

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.mdp import assembly
from bellmark.mdp.listing import ONLY_ACTION, Listing
from bellmark.tables.reader import Table, open_table
from bellmark.tables.settings import TableSettings
from bellmark.tables.spellings import folded

# As `headers.plain` leaves them.
STATE = ("state", "fromstate", "statefrom", "currentstate", "sourcestate", "from", "source", "origin", "s")
ACTION = ("action", "decision", "choice", "act", "a")
PROBABILITY = ("probability", "transitionprobability", "prob", "proba", "chance", "pr", "p")
COLUMNS = {
    "state": STATE,
    "action": ACTION,
    "next_state": (
        *("nextstate", "statenext", "tostate", "stateto", "newstate", "targetstate", "successor", "next", "to"),
        *("target", "destination", "sprime", "snext", "s'", "s2"),
    ),
    "probability": PROBABILITY,
    "reward": ("reward", "rewards", "payoff", "profit", "revenue", "income", "r"),
    "cost": ("cost", "costs"),
    "ends": ("ends", "done", "isdone", "terminated", "terminal", "isterminal"),
}
REQUIRED = ("state", "next_state", "probability")
ENDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def read(path: Path, settings: TableSettings, minimize: bool = False, rewarded: bool = True) -> assembly.Parts:
    with open_table(path, COLUMNS, REQUIRED, settings, context=("state", "action")) as table:
        amounts = [name for name in ("reward", "cost") if name in table]
        if len(amounts) > 1:
            amounts = [name for name in amounts if name in settings.columns]
            if len(amounts) != 1:
                raise BellmarkError(
                    f"{path} has both a reward and a cost column. Combine them, or pick one with --column reward=NAME "
                    "or --column cost=NAME."
                )
        if rewarded and not amounts:
            raise table.lacks("reward", "cost")
        if amounts == ["reward"] and not minimize and "cost" in table.heading("reward").casefold():
            table.notices.append(
                f"{table.heading('reward')!r:.60} is read as a reward, which is maximised unless you give --minimize. "
                "If it is a cost, map it with --column cost=HEADING."
            )
        states, (state, successor) = table.names("state", "next_state")
        _refuse_misspellings(table, states, state, successor)
        actions, (action,) = table.names("action") if "action" in table else ([ONLY_ACTION], [0 * state])
        probability, *rewards = table.numbers("probability", *amounts)
        if "%" in table.heading("probability"):  # A cell shown as 85% already holds 0.85, so the sums must tell.
            pairs = len(np.unique(state.astype(np.int64) * len(actions) + action))
            probability = probability / (100 if np.nansum(probability) / pairs > 10 else 1)
        if "action" not in table and np.bincount(state, np.nan_to_num(probability)).round(2).max() in range(2, 100):
            raise table.lacks("action")
        if "ends" in table:
            successor = np.where(flags(table, "ends") & (successor <= state.max()), len(states), successor)
        listing = Listing(
            states, actions, state, action, successor, probability, rewards[0] if rewards else 0 * probability
        )
        parts = assembly.from_listing(listing, table.place, minimize or amounts == ["cost"])
    parts.notices[:0] = table.notices
    return parts


def flags(table: Table, column: str) -> np.ndarray:
    words, (codes,) = table.names(column, blank=True)
    for code, word in enumerate(words):
        if folded(word) not in ENDS:
            raise table.fault(
                int(np.argmax(codes == code)), f"{word!r:.60} does not say whether it ends; use true or false"
            )
    return np.array([ENDS[folded(word)] for word in words])[codes]


def _refuse_misspellings(table: Table, states: list[str], state: np.ndarray, successor: np.ndarray) -> None:
    """A name with no rows of its own is terminal, so a slip in one would end episodes in silence."""
    live = int(state.max()) + 1  # Names are numbered by the state column first.
    spellings: dict[str, str] = {}
    twins = None
    for number, typed in enumerate(states):
        name = spellings.setdefault(folded(typed), typed) if number < live else spellings.get(folded(typed), typed)
        if name != typed and number < live:
            twins = twins or f"{name!r:.60} and {typed!r:.60}"
        elif name != typed:
            raise table.fault(
                int(np.argmax(successor == number)),
                f"the next state {states[number]!r:.60} has no rows of its own, which would make it terminal, and it "
                f"is nearly the state {name!r:.60}. Spell them alike, or give it a clearly different name",
            )
    if twins:
        table.notices.append(f"{twins} are spelt nearly alike, and were taken for different states.")
