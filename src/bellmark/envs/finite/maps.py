"""Reading a grid's text map."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading, user_path
from bellmark.tables.formats import decode

FLOOR, WALL, START, GOAL, TRAP, CLIFF = ".#SGXC"
CELL = re.compile(r"([.#SGXC](?=[+-]|$))?([+-]?(?:\d{1,15}\.?\d*|\.\d+))?")
LEGEND = ". floor, # wall, S start, G goal, X trap, C cliff, or a reward such as -5 or G+10"
MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Map:
    # Both (rows, columns) from the top left. A reward is NaN where the map gives none.
    kinds: np.ndarray
    rewards: np.ndarray


def read_map(source: str | Path | Sequence[str]) -> Map:
    """From a file's name, a text of several lines, or a list of rows."""
    name = "The map"
    if isinstance(source, Path) or (isinstance(source, str) and "\n" not in source):
        name, path = str(source), user_path(source)
        with reading(path):
            if path.stat().st_size > 10 * MOST_CELLS or not path.is_file():
                raise BellmarkError(f"{path} is not a map of at most {MOST_CELLS:,} cells.")
            source = decode(path)[0]
    lines = source.splitlines() if isinstance(source, str) else source
    numbered = [
        (number, line.strip().upper().replace("−", "-")) for number, line in enumerate(lines, 1) if line.strip()
    ]
    spaced = any(len(line.split()) > 1 for _, line in numbered)
    rows = [line.split() if spaced else list(line) for _, line in numbered]
    if not 0 < sum(map(len, rows)) <= MOST_CELLS:
        raise BellmarkError(f"{name} must have from 1 to {MOST_CELLS:,} cells.")
    meanings: dict[str, tuple[str, float]] = {}
    for (number, _), row in zip(numbered, rows, strict=True):
        for cell in sorted(set(row) - meanings.keys(), key=row.index):
            if (found := CELL.fullmatch(cell)) is None:
                raise BellmarkError(f"{name}, line {number}: {cell!r:.20} is not a cell. Use {LEGEND}.")
            meanings[cell] = (found[1] or FLOOR, float(found[2] or "nan"))
        if len(row) != len(rows[0]):
            raise BellmarkError(
                f"{name}, line {number}: it has {len(row)} cells, and the first row has {len(rows[0])}."
            )
    kinds, rewards = (np.array([[meanings[cell][part] for cell in row] for row in rows]) for part in (0, 1))
    if not (kinds == START).any():
        raise BellmarkError(f"{name} has no start. Mark one or more cells with S.")
    return Map(kinds, rewards)
