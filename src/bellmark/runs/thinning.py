"""Some thousands of lines that stand for a log of any length, read in a fraction of a second."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from bellmark.core.files import reading
from bellmark.runs.metrics import FILE_NAME, Line, read_metrics

WHOLE_UP_TO_BYTES = 1_000_000
STRETCHES, LINES_AT_EACH_END = 2_000, 500
LONGEST_LINE = 4_096
# The first evaluation may come long after the first lines.
ALWAYS_SOUGHT = {"evaluation_return"}


def read_thinned(folder: Path) -> tuple[list[Line], bool]:
    """The lines, and whether any were left out.

    A long log is cut into stretches. Each gives its first line, and its first with each metric that is seldom logged.
    """
    path = folder / FILE_NAME
    with reading(path), path.open("rb") as file:
        if (size := path.stat().st_size) <= WHOLE_UP_TO_BYTES:
            return read_metrics(folder), False
        width, found = size // STRETCHES + 1, dict[int, Line]()

        def take(place: int) -> int:
            """Keeps the first whole line that begins after `place`, and says where it ends."""
            file.seek(max(place, 0))
            start = place + len(file.readline(LONGEST_LINE)) if place >= 0 else 0
            if (text := file.readline(LONGEST_LINE)).endswith(b"\n"):
                found[start] = json.loads(text)
            return start + len(text) - 1

        for place in range(0, size, width):
            take(place)
        counts = Counter(name for line in found.values() for name in line)
        end = -1
        for _ in range(LINES_AT_EACH_END):
            end = take(end)
        end = max(end, size - end)
        while end < size - 1 and end < (end := take(end)):
            pass
        rare = {name for line in found.values() for name in line if counts[name] < STRETCHES // 10} | ALWAYS_SOUGHT
        _seek(file, range(0, size, width), _one_of_each_line(rare, list(found.values())), take)
        return [found[start] for start in sorted(found)], True


def newest_lines(folder: Path) -> list[Line]:
    """The last few dozen."""
    path = folder / FILE_NAME
    with reading(path), path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - 2 * LONGEST_LINE))
        return [json.loads(line) for line in file.read().split(b"\n")[bool(start) : -1]]


def _one_of_each_line(names: set[str], lines: list[Line]) -> list[str]:
    """Metrics that are always logged together need only one search."""
    by_places = {tuple(place for place, line in enumerate(lines) if name in line): name for name in sorted(names)}
    return list(by_places.values())


def _seek(file: BinaryIO, stretches: range, names: list[str], take: Callable[[int], int]) -> None:
    keys = [json.dumps(name).encode() for name in names]
    for start in stretches:
        file.seek(start)
        text = file.read(stretches.step + LONGEST_LINE)
        for key in keys:
            if (hit := text.find(key, text.find(b"\n"))) >= 0:
                take(start + text.rfind(b"\n", 0, hit))
