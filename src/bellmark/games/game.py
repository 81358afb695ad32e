"""A game's definition, checked and made convenient; and positions in it."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError, describe_exception, some_names
from bellmark.games import boards

Array = np.ndarray
METHODS = ("start", "player", "legal", "play", "result", "observe")
# A game that may go on for ever is a draw after this many moves, unless it says otherwise.
LONGEST = 1_000
MOST_MOVES = 65_536


class Game:
    """`spec` is the word by which a built-in game can be made again, and None for the user's."""

    def __init__(self, definition: Any, name: str, spec: str | None, identity: dict[str, Any]) -> None:
        self.definition, self.name, self.spec, self.identity = definition, name, spec, identity
        if missing := [method for method in METHODS if not callable(getattr(definition, method, None))]:
            raise BellmarkError(f"{name} is not a game: it has no method {missing[0]}. It needs {', '.join(METHODS)}.")
        self.moves, self.longest = self._count("moves", None, MOST_MOVES), self._count("longest", LONGEST, 100_000)
        with self.blamed("start"):
            self.first_state = definition.start()
        first = self.first_state
        if not (isinstance(first, np.ndarray) and first.dtype.kind in "biuf" and first.size):
            raise BellmarkError(f"The start of {name} must be a NumPy array of numbers, and is {first!r:.80}.")
        self.first_state = np.array(first, order="C")
        with self.blamed("observe"):
            shape = np.shape(definition.observe(first.copy()))
        if not 1 <= len(shape) <= 3 or not all(shape):
            raise BellmarkError(f"The observe of {name} must give (planes, rows, columns) or a vector, not {shape}.")
        self.observed_shape = shape
        self.planes, self.rows, self.columns = (*shape, 1, 1) if len(shape) == 1 else (1, *shape)[-3:]
        self.cells = self.rows * self.columns
        self.plain_planes = self._count("plain_planes", self.planes, self.planes)
        self.moves_are_cells = bool(getattr(definition, "moves_are_cells", False))
        if self.moves_are_cells and self.moves < self.cells:
            raise BellmarkError(f"{name} says that its moves are cells, and has {self.moves} for {self.cells} cells.")
        self.cell_images, self.move_images = self._symmetries(getattr(definition, "symmetry", None))

    @property
    def is_gomoku(self) -> bool:
        """On any board, tic-tac-toe's included."""
        return (self.spec or "").startswith(("gomoku", "tictactoe"))

    def shares_networks_with(self, other: Game) -> bool:
        """A network for gomoku fits any board and run. Any other fits only its own game."""
        return self.name == other.name or (self.is_gomoku and other.is_gomoku)

    def start(self) -> Position:
        return Position(self, self.first_state.copy())

    def move_name(self, move: int) -> str:
        with self.blamed("move_name"):
            return str(getattr(self.definition, "move_name", str)(int(move)))

    def move_number(self, name: str) -> int | None:
        return self._numbers.get(_folded(name))

    @contextmanager
    def blamed(self, method: str, where: Position | None = None) -> Iterator[None]:
        try:
            yield
        except BellmarkError:
            raise
        except Exception as error:
            place = "" if where is None else f" {where.place}"
            raise BellmarkError(f"The {method} of {self.name} raised {describe_exception(error)}{place}.") from error

    def __repr__(self) -> str:
        return f"<Game {self.name}>"

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {_folded(self.move_name(move)): move for move in range(self.moves)}

    def _count(self, name: str, default: int | None, most: int) -> int:
        value = getattr(self.definition, name, default)
        if not (isinstance(value, int | np.integer) and 1 <= value <= most):
            raise BellmarkError(f"{self.name} must set {name} to a whole number from 1 to {most:,}, not {value!r:.60}.")
        return int(value)

    def _symmetries(self, symmetry: Any) -> tuple[Array, Array]:
        """(symmetries, cells) and (symmetries, moves): where each goes."""
        if symmetry not in list(boards.SYMMETRIES) or (symmetry == "square" and self.rows != self.columns):
            raise BellmarkError(
                f"The symmetry of {self.name} is {symmetry!r:.60}. It must be None, mirror, half-turn, rectangle, or "
                "on a square board, square."
            )
        cells = boards.cell_images(symmetry, self.rows, self.columns)
        moves = np.tile(np.arange(self.moves, dtype=np.int32), (len(cells), 1))
        if self.moves_are_cells:
            moves[:, : self.cells] = cells
        elif symmetry == "mirror" and self.moves >= self.columns:
            moves[:, : self.columns] = cells[:, : self.columns]
        elif symmetry is not None:
            raise BellmarkError(
                f"A symmetry needs moves that are cells, or for mirror columns, and {self.name} has not."
            )
        return cells, moves


@dataclass(frozen=True, eq=False)
class Position:
    """A state, and the moves that led to it. `play` gives a new one."""

    game: Game
    state: Array = field(repr=False)
    moves: tuple[int, ...] = ()

    @functools.cached_property
    def player(self) -> int:
        """Who is to move: 0 for the player who began, and 1 for the other."""
        return int(self._ask("player", (0, 1), "0 or 1"))

    @functools.cached_property
    def result(self) -> int | None:
        """None while the game goes on. Then 1, 0 or -1, for player 0."""
        result = self._ask("result", (None, 1, 0, -1), "None, or 1, 0 or -1 for player 0")
        return int(result) if result is not None else 0 if len(self.moves) >= self.game.longest else None

    @functools.cached_property
    def legal_moves(self) -> list[int]:
        if self.result is not None:
            return []
        with self.game.blamed("legal", self):
            mask = np.asarray(self.game.definition.legal(self.state))
        if mask.shape != (self.game.moves,) or not ((mask == 0) | (mask == 1)).all():
            raise self.fault(
                f"legal must give {self.game.moves} flags, True where legal, and gave {mask.tolist()!r:.80}"
            )
        if not mask.any():
            raise self.fault("no move is legal, though result says that the game goes on. Add a pass, or end it")
        return np.flatnonzero(mask).tolist()

    def play(self, *moves: int | str) -> Position:
        """Each move is its number, or its name as text."""
        position = self
        for move in moves:
            number, state = position._legal_number(move), position.state.copy()
            with self.game.blamed(f"play of move {number}", position):
                returned = self.game.definition.play(state, number)
            if returned is not None and returned is not state:
                raise position.fault("play returned something. It must change the state in place")
            position = Position(self.game, state, (*position.moves, number))
        return position

    @property
    def place(self) -> str:
        """For a message."""
        numbers = " ".join(map(str, self.moves[:60])) + " ..." * (len(self.moves) > 60)
        return f"in the state {self.state.ravel().tolist()!r:.200}" + f", after the moves {numbers}" * bool(numbers)

    def fault(self, problem: str) -> BellmarkError:
        return BellmarkError(f"{self.game.name} fails {self.place}: {problem}.")

    def __str__(self) -> str:
        with self.game.blamed("show", self):
            return str(getattr(self.game.definition, "show", str)(self.state))

    def _ask(self, method: str, allowed: tuple[Any, ...], words: str) -> Any:
        with self.game.blamed(method, self):
            answer = getattr(self.game.definition, method)(self.state)
        if np.ndim(answer) or answer not in allowed or (method == "result" and isinstance(answer, bool | np.bool_)):
            raise self.fault(f"{method} must give {words}, and gave {answer!r:.60}")
        return answer

    def _legal_number(self, move: Any) -> int:
        number = self.game.move_number(move) if isinstance(move, str) else move
        if isinstance(number, int | np.integer) and number in self.legal_moves:
            return int(number)
        if self.result is not None:
            raise BellmarkError(f"The game is over, so {move!r:.60} cannot be played.")
        names = some_names(map(self.game.move_name, self.legal_moves), len(self.legal_moves))
        raise BellmarkError(
            f"{move!r:.60} is {'no move' if number is None else 'not legal here'}. You can play {names}."
        )


def _folded(name: str) -> str:
    return re.sub(r"\s+", "", name).casefold()
