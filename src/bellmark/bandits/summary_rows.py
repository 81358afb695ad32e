"""Telling a spreadsheet's row of totals or averages from an arm."""

import re

import numpy as np

from bellmark.tables.spellings import folded

WORDS = "(grand|overall)?(totals?|sum|average|avg|mean)|totale|totaal|summe|gesamt(ergebnis)?|итого|[合总總]计|合計"
LABEL = re.compile(rf"(?P<group>.*?)({WORDS})")
# In a shorter log, one reward may equal the sum of the others by chance.
LEAST_ROWS_TO_ADD = 10


def find(arms: list[str], shown: np.ndarray, rewards: np.ndarray) -> int | None:
    """A row that is labelled as a summary, or is the first or last and holds the sum of the others.

    An arm that is shown more than once is real, unless it is called Subtotal.
    """
    counts, names = np.bincount(shown), [folded(arm).rstrip(".:") for arm in arms]
    groups = {"", *names}  # A spreadsheet labels the subtotal of the arm A as "A Total".
    for arm, name in enumerate(names):
        if name == "subtotal" or (counts[arm] == 1 and (label := LABEL.fullmatch(name)) and label["group"] in groups):
            return int(np.argmax(shown == arm))
    if len(shown) > LEAST_ROWS_TO_ADD:
        for row, others in ((len(shown) - 1, rewards[:-1]), (0, rewards[1:])):
            is_lone = counts[shown[row]] == 1
            if is_lone and abs(rewards[row]) > abs(others).max() and np.isclose(rewards[row], others.sum(), 1e-3, 0):
                return row
    return None
