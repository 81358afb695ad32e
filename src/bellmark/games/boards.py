"""What grids of stones share: their cells' names, their pictures as text, and their symmetries."""

import string

import numpy as np

MARKS = ".XO"
# Each symmetry as (swap rows and columns, reverse the rows, reverse the columns).
SYMMETRIES = {
    None: [(0, 0, 0)],
    "mirror": [(0, 0, 0), (0, 0, 1)],
    "half-turn": [(0, 0, 0), (0, 1, 1)],
    "rectangle": [(0, rows, columns) for rows in (0, 1) for columns in (0, 1)],
    "square": [(swap, rows, columns) for swap in (0, 1) for rows in (0, 1) for columns in (0, 1)],
}


def column_name(column: int) -> str:
    return string.ascii_lowercase[column // 26 - 1] * (column >= 26) + string.ascii_lowercase[column % 26]


def cell_name(column: int, row_number: int) -> str:
    return f"{column_name(column)}{row_number}"


def draw(stones: np.ndarray, rows_from_top: bool = False, numbered_columns: bool = False) -> str:
    rows, columns = stones.shape
    width = 3 if columns > 26 else 2
    heads = [str(column + 1) if numbered_columns else column_name(column) for column in range(columns)]
    numbers = [""] * rows if numbered_columns else list(range(1, rows + 1))[:: 1 if rows_from_top else -1]
    lines = [
        ("", heads),
        *((number, [MARKS[stone] for stone in row]) for number, row in zip(numbers, stones, strict=True)),
    ]
    return "\n".join(f"{label:>2}" + "".join(f"{mark:>{width}}" for mark in marks) for label, marks in lines)


def cell_images(symmetry: str | None, rows: int, columns: int) -> np.ndarray:
    """(symmetries, cells): where each cell goes. The first leaves all in place."""
    cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    turned = [
        (cells.T if swap else cells)[:: 1 - 2 * up, :: 1 - 2 * across] for swap, up, across in SYMMETRIES[symmetry]
    ]
    return np.array([image.ravel() for image in turned])
