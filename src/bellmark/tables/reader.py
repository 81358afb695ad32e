"""A user's table as columns of names and numbers, with every fault traced to its line."""

import csv
import itertools
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from bellmark.core import machine
from bellmark.core.errors import BellmarkError, TableError
from bellmark.tables import formats
from bellmark.tables.headers import Wanted
from bellmark.tables.numbers import SPACES, typed_number, undecorated
from bellmark.tables.settings import TableSettings

BLANKS = SPACES + "\t\n\u3000\u200b" + formats.NUMBER
LINES_NAMED = 6


@contextmanager
def open_table(
    path: Path,
    synonyms: Mapping[str, Sequence[str]],
    required: Sequence[str],
    settings: TableSettings | None,
    context: Sequence[str] = (),
    extras: Mapping[str, str] | None = None,
) -> Iterator[Table]:
    """A message about a row quotes its `context` columns. `settings` is None where the user can give none."""
    import duckdb

    wanted = Wanted(synonyms, required, settings.columns if settings else {}, settings is not None, extras or {})
    settings = settings or TableSettings()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            options: dict[str, Any] = {"threads": machine.cores(), "temp_directory": scratch}
            with duckdb.connect(config=options | {"autoinstall_known_extensions": False}) as database:
                database.execute("set enable_progress_bar = false")
                source = formats.open_source(path, wanted, settings, database, Path(scratch))
                try:
                    yield Table(str(path), source, wanted, database, settings.decimal, context)
                except duckdb.InvalidInputException as error:
                    raise _malformed(path, source, error) from None
                except BellmarkError as error:  # A wrong guess at the encoding may be the cause.
                    raise TableError(" ".join([str(error), *source.notices]), source.header, source.blamed) from None
    except OSError as error:
        raise BellmarkError(f"Cannot read {path}: {error.strerror or error}.") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except (duckdb.Error, csv.Error) as error:
        raise BellmarkError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


class Table:
    """Only our own column names and the places of cells reach SQL; the user's text is always data."""

    def __init__(
        self,
        name: str,
        source: formats.Source,
        wanted: Wanted,
        database: Any,
        decimal: str | None,
        context: Sequence[str],
    ) -> None:
        self.header, self.notices = source.header, source.notices
        self._name, self._source, self._wanted, self._database = name, source, wanted, database
        self._places, self._decimal = wanted.places(name, source.header), decimal
        self._context = [column for column in context if column in self._places]
        texts = {column: _trimmed(source.cells[place]) for column, place in self._places.items()}
        if source.has_quotes:  # DuckDB takes them for text when more than one space comes first.
            texts = {column: rf"""regexp_replace({text}, '^"(.+)"$', '\1')""" for column, text in texts.items()}
        for column, place in self._places.items():
            texts[f"{column} is a number"] = f"starts_with({source.cells[place]}, '{formats.NUMBER}')"
        spare = source.cells[len(source.header) :]
        texts["spare"] = _trimmed(f"concat({', '.join(spare)})") if spare else "null"
        selected = ", ".join(f'{text} as "{column}"' for column, text in texts.items())
        some = ", ".join(f'"{column}"' for column in self._places)
        database.execute(
            f"create table cells as from (select {selected} from {source.scan}) where coalesce({some}) is not null",
            source.parameters,
        )
        (self._count,) = database.execute("select count(*) from cells").fetchone()
        if source.records is not None:
            self._count -= 1
            if self._count < 0 or self._cell("spare", self._count) != formats.LAST_ROW * len(spare):
                raise self.fault(max(self._count, 0), "a quote is not closed")
            database.execute("delete from cells where rowid = ?", [self._count])
        if not self._count:
            raise BellmarkError(f"{name} has no rows under its header.")
        if (row := self._first("spare is not null")) is not None:
            raise self.fault(
                row, "there are more cells than the header has. Put quotes around a cell that holds the delimiter"
            )

    def __contains__(self, column: str) -> bool:
        return column in self._places

    def names(self, *columns: str, blank: bool = False) -> tuple[list[str], list[np.ndarray]]:
        """The names in these columns, by first appearance in one after the other; and each column as their indices.

        With `blank`, a gap is the name "".
        """
        for column in columns:
            if not blank and (row := self._first(f'"{column}" is null')) is not None:
                raise self.fault(row, f"the {self._label(column)} is blank")
        firsts = " union all ".join(
            f"select coalesce(\"{column}\", '') as name, rowid + {place * self._count} as seen from cells"
            for place, column in enumerate(columns)
        )
        self._database.execute(
            "create or replace table names as select name, (row_number() over (order by seen) - 1)::integer as code "
            f"from (select name, min(seen) as seen from ({firsts}) group by name)"
        )
        names = self._database.execute("select name from names order by code").fetchnumpy()["name"].tolist()
        codes = []
        for column in columns:
            query = f"select cells.rowid as row, code from cells join names on coalesce(\"{column}\", '') = name"
            found = self._database.execute(query).fetchnumpy()
            codes.append(np.empty(self._count, np.int32))
            codes[-1][found["row"]] = found["code"]
        return names, codes

    def numbers(self, *columns: str, blank: bool = False) -> list[np.ndarray]:
        """The decimal mark is the one that these columns' unambiguous cells agree on. With `blank`, a gap is NaN."""
        wanted: Any = True
        if blank:
            wanted = np.array([self._doubles(f'("{column}" is not null)::double', "cells") for column in columns]) > 0
        if self._decimal == "." or not (self._decimal or self._source.continental):
            plain = [self._doubles(f'try_cast("{column}" as double)', "cells") for column in columns]
            if np.isfinite(plain).all(where=wanted):
                return plain
        readings = []
        for column in columns:
            cleaned = f"""(select {undecorated(f'"{column}"')} as cell, "{column} is a number" as held from cells)"""
            ways = (
                f"case when held then try_cast(cell as double) else {typed_number('cell', mark)} end" for mark in ".,"
            )
            readings.append([self._doubles(way, cleaned) for way in ways])
        point, comma = np.array(readings).transpose(1, 0, 2)
        if self._decimal:
            point = comma = point if self._decimal == "." else comma
        only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
        values = np.where(only_comma, comma, point)
        for place, row in np.argwhere(~np.isfinite(values) & wanted)[:1]:
            cell = self._cell(columns[place], row)
            raise self.fault(
                row,
                f"the {self._label(columns[place])} {'is blank' if cell is None else f'{cell!r:.60} is not a number'}",
            )
        if only_point.any() != only_comma.any():
            return list(point if only_point.any() else comma)
        for place, row in np.argwhere(~only_point & ~only_comma & (point != comma) & wanted):
            cell = self._cell(columns[place], row)
            if "," in cell or self._source.continental or only_comma.any():
                raise self.fault(
                    row,
                    f"the {self._label(columns[place])} {cell!r} could be {point[place, row]:g} or "
                    f"{comma[place, row]:g}. Say which is the decimal mark, with --decimal . or --decimal ,",
                )
        return list(values)

    def is_mostly_numbers(self, column: str, gaps: Collection[str]) -> bool:
        """By a sample of its cells, leaving out those that are one of `gaps` in lower case."""
        cells = f"""(select {undecorated(f'"{column}"')} as cell from cells
            where rowid % {self._count // 1_000 + 1} = 0 and not list_contains(?, lower("{column}")))"""
        readable = f"coalesce({typed_number('cell', '.')}, {typed_number('cell', ',')}) is not null"
        (share,) = self._database.execute(f"select avg(({readable})::int) from {cells}", [list(gaps)]).fetchone()
        return share is not None and share > 0.5

    def respell(self, column: str, words: Mapping[str, str | None]) -> None:
        """Replaces each cell that is one of `words` in lower case."""
        place = f'list_position($1, lower("{column}"))'
        self._database.execute(
            f"""update cells set "{column}" = $2[{place}]
            where case when "{column}" >= '0' and "{column}" < ':' then false else {place} > 0 end""",
            [list(words), list(words.values())],
        )

    def place(self, rows: np.ndarray) -> str:
        """The file and its lines, for these of the table's rows."""
        wanted = sorted(rows.tolist())[:LINES_NAMED]
        if self._source.records is None:
            numbers = [row + 1 for row in wanted]
        else:
            places = self._places.values()
            kept = (
                (number, cells)
                for number, cells in self._source.records()
                if any(cells[place].strip(BLANKS) for place in places if place < len(cells))
            )
            found = [record for row, record in enumerate(itertools.islice(kept, wanted[-1] + 1)) if row in wanted]
            self._source.blame(found)
            numbers = [number for number, _ in found]
        listed = ", ".join(map(str, numbers)) + (" and on" if len(rows) > LINES_NAMED else "")
        return f"{self._name}, {self._source.unit}{'s' * (len(rows) > 1)} {listed}"

    def fault(self, row: int, problem: str) -> BellmarkError:
        cells = ((column, self._cell(column, row)) for column in self._context if self._count >= 0)
        context = "".join(f", {column} {cell!r:.60}" for column, cell in cells if cell is not None)
        return BellmarkError(f"{self.place(np.array([row]))}{context}: {problem}{'' if problem[-1] in '?,' else '.'}")

    def heading(self, column: str) -> str:
        return self.header[self._places[column]].strip()

    def lacks(self, *columns: str) -> BellmarkError:
        return self._wanted.lacks(self._name, self.header, *columns)

    def _label(self, column: str) -> str:
        return self._wanted.extras.get(column, column)

    def _first(self, condition: str) -> int | None:
        return self._database.execute(f"select min(rowid) from cells where {condition}").fetchone()[0]

    def _cell(self, column: str, row: int) -> Any:
        return self._database.execute(f'select "{column}" from cells where rowid = ?', [int(row)]).fetchone()[0]

    def _doubles(self, expression: str, rows: str) -> np.ndarray:
        query = f"select coalesce({expression}, 'nan') as value from {rows}"
        return self._database.execute(query).fetchnumpy()["value"]


def _trimmed(cell: str) -> str:
    """Trimming is most of the time of reading, so plain ASCII with nothing to trim is let through."""
    is_clean = f"{cell} >= '!' and strlen({cell}) = length({cell}) and ({cell})[-1] >= '!'"
    return f"case when {is_clean} then {cell} else nullif(nfc_normalize(trim({cell}, '{BLANKS}')), '') end"


def _malformed(path: Path, source: formats.Source, error: Exception) -> BellmarkError:
    """DuckDB counts from the header, and a quoted cell's lines as one."""
    found = re.search(r"Line: (\d+)", str(error))
    if found is None or source.records is None:
        return BellmarkError(f"Cannot read {path}: {str(error).splitlines()[0]}")
    number = int(found[1]) + next(source.records())[0] - 1
    cause = "a quote is not closed, or text follows it" if "quote" in str(error).split("Possible")[0] else None
    with suppress(csv.Error):
        source.blame(itertools.islice((record for record in source.records() if record[0] == number), 1))
    message = f"{path}, {source.unit} {number}: {cause or 'there are more cells than the header has'}."
    return TableError(message, source.header, source.blamed)
