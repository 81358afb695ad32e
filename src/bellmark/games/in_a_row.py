"""Gomoku, tic-tac-toe and Connect Four: whoever first has a run of stones wins."""

import numpy as np

from bellmark.games import boards

Array = np.ndarray
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# A state is its cells, row by row from the top, each 0 or 1 more than its owner; and then these.
PLAYER, WINNER, STONES = -3, -2, -1
# For each side: whether a cell wins; and for runs 2, 3 and 4 stones short, how many it adds to and in how many lines.
HINTS_FOR_EACH_SIDE = 6


class Gomoku:
    """With `exact`, a run that is too long does not win."""

    moves_are_cells = True
    plain_planes = 4

    def __init__(self, columns: int = 15, rows: int = 15, run: int = 5, exact: bool = False) -> None:
        self.columns, self.rows, self.run, self.exact = columns, rows, run, exact
        self.cells = self.moves = self.longest = rows * columns
        self.symmetry = "square" if rows == columns else "rectangle"

    def start(self) -> Array:
        return np.zeros(self.cells + 3, np.int16)

    def player(self, state: Array) -> int:
        return state[PLAYER]

    def legal(self, state: Array) -> Array:
        return state[: self.moves] == 0

    def is_legal(self, state: Array, move: int) -> bool:
        return state[move] == 0

    def play(self, state: Array, move: int) -> None:
        self.place(state, move)

    def result(self, state: Array) -> int | None:
        return state[WINNER] if state[WINNER] or state[STONES] == self.cells else None

    def place(self, state: Array, cell: int) -> None:
        stone = state[cell] = state[PLAYER] + 1
        state[PLAYER], state[STONES] = 2 - stone, state[STONES] + 1
        for down, right in DIRECTIONS:
            length = 1
            for way in (1, -1):
                row, column = cell // self.columns + way * down, cell % self.columns + way * right
                while (
                    0 <= row < self.rows and 0 <= column < self.columns and state[row * self.columns + column] == stone
                ):
                    length, row, column = length + 1, row + way * down, column + way * right
            if length == self.run or (length > self.run and not self.exact):
                state[WINNER] = 3 - 2 * stone

    def observe(self, state: Array) -> Array:
        return self.flat_planes(state).reshape(-1, self.rows, self.columns)

    def flat_planes(self, state: Array) -> Array:
        """The mover's stones, the other's, ones, and whether the mover began; and then the hints."""
        planes = np.zeros((4 + 2 * HINTS_FOR_EACH_SIDE, self.cells), np.float32)
        mover = state[PLAYER] + 1
        for cell in range(self.cells):
            planes[0, cell], planes[1, cell] = state[cell] == mover, state[cell] == 3 - mover
            planes[2, cell], planes[3, cell] = 1, mover == 1
        self.count_open_runs(state, planes[4:])
        return planes

    def count_open_runs(self, state: Array, hints: Array) -> None:
        """Looks at every stretch of `run` cells that holds stones of one side only."""
        counted = np.full((len(hints), self.cells), -1, np.int8)
        for direction, (down, right) in enumerate(DIRECTIONS):
            step, reach = down * self.columns + right, self.run - 1
            for row in range(self.rows - down * reach):
                for column in range(max(0, -right * reach), self.columns - max(0, right * reach)):
                    first, stones, owners = row * self.columns + column, 0, 0
                    for along in range(self.run):
                        stones += state[first + along * step] > 0
                        owners |= state[first + along * step]
                    short = self.run - stones
                    if owners in (0, 3) or not 1 <= short <= 4:
                        continue
                    if self.exact and self.is_flanked(state, row, column, direction, owners):
                        continue
                    plane = (0, 1, 3, 5)[short - 1] + (0 if owners == state[PLAYER] + 1 else HINTS_FOR_EACH_SIDE)
                    for along in range(self.run):
                        cell = first + along * step
                        if state[cell] == 0:
                            hints[plane, cell] = 1 if short == 1 else hints[plane, cell] + 2 / (1 << short)
                            if 1 < short < 4 and counted[plane, cell] != direction:
                                counted[plane, cell] = direction
                                hints[plane + 1, cell] += 0.5

    def is_flanked(self, state: Array, row: int, column: int, direction: int, stone: int) -> bool:
        """Whether the stretch from this cell has such a stone just beyond an end, and so can only be too long."""
        for along in (-1, self.run):
            beyond, beside = row + along * DIRECTIONS[direction][0], column + along * DIRECTIONS[direction][1]
            if (
                0 <= beyond < self.rows
                and 0 <= beside < self.columns
                and state[beyond * self.columns + beside] == stone
            ):
                return True
        return False

    def show(self, state: Array) -> str:
        return boards.draw(state[: self.cells].reshape(self.rows, self.columns))

    def move_name(self, move: int) -> str:
        return boards.cell_name(move % self.columns, self.rows - move // self.columns)


class ConnectFour(Gomoku):
    """A move is a column, and the stone falls to its lowest free cell."""

    moves_are_cells = False

    def __init__(self) -> None:
        super().__init__(7, 6, 4)
        self.moves, self.symmetry = self.columns, "mirror"

    def play(self, state: Array, move: int) -> None:
        cell = self.cells - self.columns + move
        while state[cell]:
            cell -= self.columns
        self.place(state, cell)

    def observe(self, state: Array) -> Array:
        """In place of two hints that a run of four has no use for: where a stone would land, and the odd rows."""
        planes = self.flat_planes(state)
        for cell in range(self.cells):
            planes[9, cell] = state[cell] == 0 and (cell + self.columns >= self.cells or state[cell + self.columns] > 0)
            planes[15, cell] = (self.rows - cell // self.columns) % 2
        return planes.reshape(-1, self.rows, self.columns)

    def show(self, state: Array) -> str:
        return boards.draw(state[: self.cells].reshape(self.rows, self.columns), numbered_columns=True)

    def move_name(self, move: int) -> str:
        return str(move + 1)
