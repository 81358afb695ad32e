"""Writing a table in which every name stays text, whatever a spreadsheet would like to make of it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.files import replacing
from bellmark.tables.reader import BLANKS

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBERS = re.compile(r"[+-]?\d+(\.\d+)?( \| [+-]?\d+(\.\d+)?)*")
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BellmarkError(f"{path} must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")


def write(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    """Each column holds only text or only numbers."""
    check_suffix(path)
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, columns)
        return
    texts = [column for column in columns.values() if isinstance(column[0], str)]
    # Excel takes a file for UTF-8 only if it has a byte-order mark, which trips some scripts.
    encoding = "utf-8" if all(all(map(str.isascii, column)) for column in texts) else "utf-8-sig"
    cells = [map(defused, column) if isinstance(column[0], str) else column for column in columns.values()]
    with replacing(path) as partial, partial.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(columns)
        writer.writerows(zip(*cells, strict=True))


def as_typed(name: str, find: Callable[[str], int]) -> int:
    """Looks up a name from a table that `write` may have made."""
    with suppress(BellmarkError):
        return find(undefused(name))
    return find(name)


def as_read(text: str) -> str:
    """What the reader makes of a cell that was written with this text."""
    if text.isascii() and text.isalnum():
        return text
    text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text).strip(BLANKS))
    return undefused(re.sub(r'^"(.+)"$', r"\1", text))


def undefused(text: str) -> str:
    return text[1:] if text.startswith("'") and defused(text[1:]) == text else text


def defused(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) and not SIGNED_NUMBERS.fullmatch(text) else text


def _write_workbook(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    import xlsxwriter

    longest = max((max(map(len, column)) for column in columns.values() if isinstance(column[0], str)), default=0)
    if max(map(len, columns.values())) >= SHEET_ROWS or len(columns) > SHEET_COLUMNS or longest > CELL_CHARACTERS:
        raise BellmarkError(f"This table is too large for a worksheet. Save it as .csv instead of {path}.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with replacing(path) as partial, partial.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 16)
        sheet.write_row(0, 0, list(columns), book.add_format({"bold": True}))
        for row, cells in enumerate(zip(*columns.values(), strict=True), 1):
            for place, cell in enumerate(cells):
                (sheet.write_string if isinstance(cell, str) else sheet.write_number)(row, place, cell)
