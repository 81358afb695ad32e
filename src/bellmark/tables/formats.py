"""Each file format as something DuckDB can scan: a header, and rows of text."""

import csv
import glob
import io
import itertools
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import files_in, is_a_file
from bellmark.tables.headers import ROWS_SEARCHED, Wanted
from bellmark.tables.settings import TableSettings

MOST_ROWS = 50_000_000
MOST_BYTES = 4 * 10**9
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", *WORKBOOKS, *JSON)
DELIMITERS = ",;\t|"
# Cells beyond the header must be blank. This many are looked at; a longer row is an error in any case.
SPARE_CELLS = 4
HEAD_CHARACTERS = 100_000
# Fills a row added to text. If it does not arrive, an open quote has swallowed the end, which DuckDB lets pass.
LAST_ROW = "~"
# Begins a cell that the file held as a number, so that no guess about decimal marks applies to it.
NUMBER = "\x01"


@dataclass
class Source:
    header: Sequence[str]
    # A DuckDB table function, its parameters, and the expression for the text of each column, spare ones included.
    scan: str
    parameters: list[Any]
    cells: list[str]
    # What the user calls a row; and the number and cells of each row after the header, read anew for a message.
    unit: str
    records: Callable[[], Iterator[tuple[int, Sequence[str]]]] | None
    # Whether "1.234" might be a thousand and more, as where semicolons stand between the cells.
    continental: bool = False
    has_quotes: bool = False
    notices: list[str] = field(default_factory=list)
    # The rows that the last message named.
    blamed: dict[int, list[str]] = field(default_factory=dict)

    def blame(self, records: Iterable[tuple[int, Sequence[str]]]) -> None:
        self.blamed = {number: [cell.removeprefix(NUMBER)[:200] for cell in cells[:100]] for number, cells in records}


def open_source(path: Path, wanted: Wanted, settings: TableSettings, database: Any, scratch: Path) -> Source:
    parts = files_in(path) if is_a_file(path) else [path]
    if (size := sum(part.stat().st_size for part in parts)) > MOST_BYTES:
        raise BellmarkError(f"{path} is {size / 1e9:,.1f} GB, and the limit for a table is {MOST_BYTES / 1e9:g} GB.")
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return _typed(_workbook(path, wanted, settings.sheet), wanted, scratch, "row")
    if settings.sheet is not None:
        raise BellmarkError(f"{path} is not a workbook, so it has no sheet {settings.sheet!r}.")
    if suffix == ".parquet":
        return _parquet(path, database)
    text, notices = decode(path, settings.encoding)
    if suffix in JSON:
        source = _typed(_json_rows(path, text), wanted, scratch, "record", first=0)
    else:
        _check_rows(path, text.count("\n") - ROWS_SEARCHED)
        source = _delimited(text, wanted, scratch)
    source.notices += notices
    return source


def decode(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """A file's text with plain line ends, and a notice if its encoding is a guess."""
    import charset_normalizer

    content = path.read_bytes()
    # It ranks readings by how much they look like prose, which short names never do. So it is told to keep them all.
    readings = [] if encoding else list(charset_normalizer.from_bytes(content, threshold=math.inf))

    def standing(reading: Any) -> tuple[bool, bool]:
        names = reading.could_be_from_charset
        is_plausible = reading.chaos <= readings[0].chaos + 0.1
        return "utf_8" in names and b"\0" not in content[:8], "cp1252" in names and is_plausible

    found = encoding or (max(readings, key=standing).encoding if readings else "utf_8")
    try:
        with io.TextIOWrapper(io.BytesIO(content), found) as file:
            text = file.read().removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise BellmarkError(f"Cannot read {path} as {found}: {error}.") from None
    guessed = not (encoding or found.startswith(("utf", "ascii")))
    return text, [f"{path} was read as {found}. If its names look wrong, give --encoding."] * guessed


def _check_rows(path: Path, count: int) -> None:
    if count > MOST_ROWS:
        raise BellmarkError(f"{path} has over {MOST_ROWS:,} rows, the limit for a table.")


def _delimited(text: str, wanted: Wanted, scratch: Path, delimiters: str = DELIMITERS) -> Source:
    """The delimiter is the one under which the header appears; sniffing is misled by titles and decimal commas."""
    head = text[:HEAD_CHARACTERS].split("\n")[:ROWS_SEARCHED]

    def rows(lines: Iterable[str], delimiter: str) -> Any:
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def lone_rows(delimiter: str) -> list[list[str]]:  # A quote in a title must not swallow the header.
        return [next(rows([line], delimiter), []) for line in head]

    (_, index), delimiter = max(((wanted.search(lone_rows(d)), d) for d in delimiters), key=lambda found: found[0][0])
    header, file = lone_rows(delimiter)[index], scratch / "rows.csv"
    while header and not header[-1].strip():
        header.pop()
    body = text[sum(len(line) + 1 for line in head[: index + 1]) :]
    width = max(len(next(rows([line], delimiter), [])) for line in head[index:]) + SPARE_CELLS
    with file.open("w", encoding="utf-8", errors="replace", newline="") as written:
        written.writelines([body, "\n", delimiter.join([LAST_ROW] * width), "\n"])
    cells = [f"c{place}" for place in range(width)]
    scan = (
        "read_csv(?, delim = ?, columns = ?, parallel = ?, header = false, auto_detect = false, quote = '\"', "
        "escape = '\"', new_line = '\\n', null_padding = true, hive_partitioning = false)"
    )
    # Short rows and line breaks within quotes can only be told apart by reading in order.
    parameters = [glob.escape(str(file)), delimiter, dict.fromkeys(cells, "VARCHAR"), '"' not in body]

    def records() -> Iterator[tuple[int, Sequence[str]]]:
        with file.open(encoding="utf-8", newline="") as lines:
            reader, before = rows(lines, delimiter), 0
            for record in reader:
                yield index + 2 + before, record
                before = reader.line_num

    return Source(header, scan, parameters, cells, "line", records, delimiter == ";", '"' in body)


def _typed(rows: Iterable[Sequence[Any]], wanted: Wanted, scratch: Path, unit: str, first: int = 1) -> Source:
    """Rows of Python values, of which the first is number `first`."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    source = _delimited(text.getvalue(), wanted, scratch, ",")
    # No cell can spill over here, so one under a blank heading is just a note.
    source.header = [*source.header, *[""] * (len(source.cells) - len(source.header) - 1)]
    lines = source.records
    assert lines is not None
    source.unit, source.records = unit, lambda: ((number + first - 1, cells) for number, cells in lines())
    return source


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return NUMBER + repr(value).removesuffix(".0")
    text = "" if value is None else str(value)
    return re.sub(r"\r\n|[\r\n]", " ", text) if "\n" in text or "\r" in text else text


def _workbook(path: Path, wanted: Wanted, sheet: str | None) -> list[list[Any]]:
    import python_calamine as calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                    raise BellmarkError(f"{path} unpacks to over {MOST_BYTES / 1e9:g} GB, the limit for a table.")
        with calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown_name("sheet", sheet, book.sheet_names)
            names = book.sheet_names if sheet is None else [sheet]
            merges = path.suffix.lower() != ".ods"  # Calamine cannot tell which of its cells are merged.
            sheets = {
                name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merges), wanted, merges)
                for name in names
            }
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise BellmarkError(f"{path} is not a workbook that can be opened: {error}") from None
    scores = {name: wanted.search([*map(_as_text, row)] for row in rows)[0] for name, rows in sheets.items()}
    if len(complete := [name for name, score in scores.items() if score[0]]) > 1:
        raise BellmarkError(f"{path} has such a table on the sheets {', '.join(complete)}. Pick one with --sheet.")
    return sheets[max(scores, key=scores.__getitem__)] if scores else []


def _sheet_rows(sheet: Any, wanted: Wanted, merges: bool) -> list[list[Any]]:
    """A cell that is merged downward counts in each of its rows."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    if not (rows and merges and (ranges := sheet.merged_cell_ranges)):
        return rows
    _, header = wanted.search([*map(_as_text, row)] for row in rows)
    ours = {place for places in wanted.candidates([*map(_as_text, rows[header])]).values() for place in places}
    for (top, column), (bottom, _) in ranges:
        if top > header and column in ours:
            for row in rows[top + 1 : bottom + 1]:
                if any(row[place] != "" for place in ours):  # Otherwise it only makes the row above taller.
                    row[column] = rows[top][column]
    return rows


def _json_rows(path: Path, text: str) -> Iterable[Sequence[Any]]:
    """The header and rows of a list of records, of one record on each line, or of an object of columns."""
    decoder, blank, values, end = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    try:
        while (start := blank.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise BellmarkError(f"{path} is not valid JSON: {error}.") from None
    data = values[0] if len(values) == 1 else values
    if isinstance(data, dict):
        lists = [value for value in data.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(lists) == 1:
            data = lists[0]
        elif {"columns", "data"} <= data.keys() and isinstance(data["data"], list):
            data = [data["columns"], *data["data"]]
        elif all(isinstance(column, list) for column in data.values()):
            data = [list(data), *map(list, itertools.zip_longest(*data.values()))]
        elif all(isinstance(column, dict) for column in data.values()):
            keys = dict.fromkeys(key for column in data.values() for key in column)
            data = [list(data), *([column.get(key) for column in data.values()] for key in keys)]
        else:
            data = [data]
    if isinstance(data, list):
        _check_rows(path, len(data) - 1)
        if all(isinstance(row, list) for row in data):
            return data
        if all(isinstance(record, dict) for record in data):
            header = list(dict.fromkeys(key for record in data for key in record))
            return itertools.chain([header], ([record.get(key) for key in header] for record in data))
    raise BellmarkError(f"{path} must hold a list of records, each an object with the table's columns as its keys.")


def _parquet(path: Path, database: Any) -> Source:
    scan, parameters = "read_parquet(?, hive_partitioning = false)", [glob.escape(str(path.resolve()))]
    _check_rows(path, database.execute(f"select count(*) from {scan}", parameters).fetchone()[0])
    columns = database.execute(f"select * from {scan} limit 0", parameters).description
    cells = [
        # A column of whole numbers with a gap in it is often saved as floats.
        rf"'{NUMBER}' || regexp_replace(#{place}::varchar, '\.0$', '')"
        if str(kind).startswith(("FLOAT", "DOUBLE", "DECIMAL"))
        else f"#{place}::varchar"
        for place, (_, kind, *_) in enumerate(columns, 1)
    ]
    return Source([name for name, *_ in columns], scan, parameters, cells, "row", None)
