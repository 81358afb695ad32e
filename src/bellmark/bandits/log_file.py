"""Appending a served bandit's rewards to a CSV file that `bandit evaluate` reads."""

import codecs
import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.files import writing
from bellmark.tables.formats import SUFFIXES
from bellmark.tables.writer import defused


def checked(path: Path) -> Path:
    if path.suffix.lower() in set(SUFFIXES) - {".csv", ".tsv", ".txt"}:
        raise BellmarkError(f"A log is written as CSV, so it cannot be named {path.name}. End it in .csv.")
    return path


def append(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """All the rows or none. The file is opened anew each time, so it may be moved away while the bandit runs."""
    heading, lines = _encoded([header]), _encoded(rows)
    with writing(path), path.open("a+b", buffering=0) as file:
        if size := file.seek(0, io.SEEK_END):
            file.seek(0)
            # A spreadsheet may have saved it again, with a byte-order mark or other line ends.
            if file.read(len(heading) + 3).removeprefix(codecs.BOM_UTF8).splitlines()[:1] != heading.splitlines():
                raise BellmarkError(
                    f"{path} does not begin with this bandit's columns, {', '.join(header)}. Use a new log."
                )
            file.seek(-1, io.SEEK_END)
            lines = lines if file.read(1) == b"\n" else b"\n" + lines
        else:
            lines = heading + lines
        try:
            while lines:
                lines = lines[file.write(lines) :]
        except OSError:
            file.truncate(size)
            raise


def _encoded(rows: Sequence[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    cells = ([defused(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue().encode(errors="replace")
