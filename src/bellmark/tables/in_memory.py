"""A data frame or a dict of columns, behind the same few calls as a table from a file."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.tables.headers import Wanted
from bellmark.tables.settings import TableSettings
from bellmark.tables.writer import as_read

Array = np.ndarray


class Columns:
    def __init__(
        self,
        data: Any,
        synonyms: Mapping[str, Sequence[str]],
        required: Sequence[str],
        settings: TableSettings,
        extras: Mapping[str, str],
    ) -> None:
        keys = list(data.keys())
        places = Wanted(synonyms, required, settings.columns, extras=extras).places("The table", list(map(str, keys)))
        self._columns = {name: _array(data[keys[place]]) for name, place in places.items()}
        self._extras, self.notices = extras, list[str]()
        shapes = {column.shape for column in self._columns.values()}
        if len(shapes) > 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise BellmarkError("The table's columns must be flat, equally long and not empty.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __contains__(self, column: str) -> bool:
        return column in self._columns

    def names(self, column: str, blank: bool = False) -> tuple[list[str], list[Array]]:
        cells = self._columns[column]
        if cells.dtype.kind in "iu" and cells.min() >= 0 and cells.max() < len(cells):  # Spares a sort.
            is_present = np.bincount(cells.astype(np.intp, copy=False)) > 0
            distinct: list[Any]
            distinct, codes = np.flatnonzero(is_present).tolist(), (is_present.cumsum() - 1)[cells]
        else:
            listed = (cells.astype(str) if cells.dtype.kind in "fM" else cells).tolist()
            try:
                order = {cell: code for code, cell in enumerate(dict.fromkeys(listed))}
            except TypeError:
                raise BellmarkError(f"Each cell of {self._label(column)} must be one number or one text.") from None
            distinct, codes = list(order), np.fromiter(map(order.__getitem__, listed), np.intp, len(listed))
            if cells.dtype.kind == "f":
                distinct = list(map(float, distinct))
        places: dict[str, int] = {}
        merged = np.array([places.setdefault(_text(cell), len(places)) for cell in distinct], np.int32)[codes]
        if not blank and "" in places:
            raise self.fault(int(np.argmax(merged == places[""])), f"the {self._label(column)} is blank")
        return list(places), [merged]

    def numbers(self, *columns: str, blank: bool = False) -> list[Array]:
        found = []
        for column in columns:
            cells = self._columns[column]
            values = cells.astype(float, copy=False) if cells.dtype.kind in "biuf" else np.array([*map(_number, cells)])
            if (faulty := np.isinf(values) if blank else ~np.isfinite(values)).any():
                row = int(faulty.argmax())
                raise self.fault(row, f"the {self._label(column)} {str(cells[row])!r:.60} is not a number")
            found.append(values)
        return found

    def is_mostly_numbers(self, column: str, gaps: Collection[str]) -> bool:
        """Here a cell's type says what it is."""
        cells = self._columns[column]
        if cells.dtype.kind in "biuf":
            return True
        words = {_text(cell).lower() for cell in cells if not isinstance(cell, Real)} - {""}
        return not words or (words <= set(gaps) and any(isinstance(cell, Real) for cell in cells))

    def respell(self, column: str, words: Mapping[str, str | None]) -> None:
        cells = self._columns[column]
        if cells.dtype.kind in "OU":
            self._columns[column] = np.array([words.get(str(cell).lower(), cell) for cell in cells], object)

    def fault(self, row: int, problem: str) -> BellmarkError:
        return BellmarkError(f"The table, row {row} (counting from 0): {problem}.")

    def _label(self, column: str) -> str:
        return self._extras.get(column, column)


def _array(column: Any) -> Array:
    if str(getattr(column, "dtype", "")) == "category":  # Numbers that pandas holds as categories are names.
        return np.array([*map(_text, column)], object)
    cells = np.asarray(column, object if isinstance(column, list | tuple) else None)
    is_plain = cells.dtype == object and {type(cell) for cell in cells.ravel()} in ({int}, {float}, {int, float})
    return np.array(cells.tolist()) if is_plain else cells


def _text(cell: Any) -> str:
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT")):
        return ""
    return as_read(str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell))


def _number(cell: Any) -> float:
    try:
        return float(_text(cell) or "nan")
    except ValueError:
        return np.inf
