"""Othello. A player with no placement must pass, and the game ends when neither has one."""

import numpy as np

from bellmark.games import boards

Array = np.ndarray
SIDE, CELLS = 8, 64
# A state is its cells, row by row from the top, each 0 or 1 more than its owner; and then the player to move.
PASS = PLAYER = CELLS
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))


class Othello:
    moves, longest, symmetry, moves_are_cells, plain_planes = CELLS + 1, 2 * CELLS, "square", True, 3

    def start(self) -> Array:
        state = np.zeros(CELLS + 1, np.int8)
        state[[28, 35]], state[[27, 36]] = 1, 2
        return state

    def player(self, state: Array) -> int:
        return state[PLAYER]

    def legal(self, state: Array) -> Array:
        legal = np.zeros(CELLS + 1, np.bool_)
        for cell in range(CELLS):
            legal[cell] = self.can_place(state, cell, state[PLAYER] + 1)
        legal[PASS] = not legal.any()
        return legal

    def play(self, state: Array, move: int) -> None:
        if move != PASS:
            stone = state[move] = state[PLAYER] + 1
            for down, right in DIRECTIONS:
                for along in range(1, self.flanked(state, move, stone, down, right) + 1):
                    state[move + along * (down * SIDE + right)] = stone
        state[PLAYER] = 1 - state[PLAYER]

    def result(self, state: Array) -> int | None:
        lead = 0
        for cell in range(CELLS):
            if self.can_place(state, cell, 1) or self.can_place(state, cell, 2):
                return None
            lead += (0, 1, -1)[state[cell]]
        return max(-1, min(lead, 1))

    def can_place(self, state: Array, cell: int, stone: int) -> bool:
        if state[cell] == 0:
            for down, right in DIRECTIONS:
                if self.flanked(state, cell, stone, down, right):
                    return True
        return False

    def flanked(self, state: Array, cell: int, stone: int, down: int, right: int) -> int:
        """How many of the other's stones lie between this cell and one of the mover's."""
        row, column, count = cell // SIDE + down, cell % SIDE + right, 0
        while 0 <= row < SIDE and 0 <= column < SIDE and state[row * SIDE + column]:
            if state[row * SIDE + column] == stone:
                return count
            row, column, count = row + down, column + right, count + 1
        return 0

    def observe(self, state: Array) -> Array:
        """The mover's stones, the other's, and ones; and as hints, where each can place."""
        planes, mover = np.ones((5, CELLS), np.float32), state[PLAYER] + 1
        for cell in range(CELLS):
            planes[0, cell], planes[1, cell] = state[cell] == mover, state[cell] == 3 - mover
            planes[3, cell], planes[4, cell] = (
                self.can_place(state, cell, mover),
                self.can_place(state, cell, 3 - mover),
            )
        return planes.reshape(-1, SIDE, SIDE)

    def show(self, state: Array) -> str:
        return boards.draw(state[:CELLS].reshape(SIDE, SIDE), rows_from_top=True)

    def move_name(self, move: int) -> str:
        return "pass" if move == PASS else boards.cell_name(move % SIDE, move // SIDE + 1)
