"""The engine's side of the Gomocup protocol, for any player that searches."""

import re
import time
from collections.abc import Callable, Iterator

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.version import VERSION
from bellmark.games import in_a_row
from bellmark.games.game import Position
from bellmark.search.player import SearchPlayer

OWN, OTHER = 1, 2
EXACT_FIVE = 1
# In milliseconds. A manager that sets no limit gets this for a move.
USUAL_TURN = 2_000
# Of a limit, the share to use and the time to keep in hand; and the moves that the rest of a match is spread over.
SHARE, MARGIN, MOVES_AHEAD = 0.8, 0.05, 20
KEYS = ("timeout_turn", "timeout_match", "time_left", "max_memory", "rule")


class Refusal(Exception):
    pass


class Brain:
    def __init__(self, open_player: Callable[[int, int, bool], SearchPlayer], memory: Callable[[], int]) -> None:
        """`open_player(columns, rows, exact)` gives a player that is ready to move. `memory` is the most it may use."""
        self._open_player, self._memory = open_player, memory
        self._info = {"timeout_turn": USUAL_TURN, "max_memory": 0, "rule": 0}
        self._players: list[SearchPlayer] = []
        self._stones: dict[int, int] = {}
        # Seconds used since the manager last said how many are left.
        self._spent = 0.0

    def serve(self, lines: Iterator[str]) -> Iterator[str]:
        """A command that is refused leaves the board as it was."""
        lines = filter(None, (line.strip().lstrip("\ufeff") for line in lines))
        for line in lines:
            began, (word, *rest) = time.monotonic(), line.split(maxsplit=1)
            command, argument = word.upper(), "".join(rest)
            try:
                if command == "END":
                    return
                if command == "INFO":
                    self._note(argument)
                elif command == "BOARD":
                    rows: list[str] = []
                    for row in lines:
                        if row.upper() == "END":
                            return
                        if row.upper() == "DONE":
                            yield self._move(self._board(rows), time.monotonic())
                            break
                        rows.append(row)
                else:
                    yield self._answer(command, argument, began)
            except (Refusal, BellmarkError) as refusal:
                yield "ERROR " + " ".join(str(refusal).split())

    def _answer(self, command: str, argument: str, began: float) -> str:
        match command:
            case "ABOUT":
                return f'name="bellmark", version="{VERSION}"'
            case "START" | "RECTSTART":
                sides = _numbers(argument, 1 if command == "START" else 2)
                self._players = [self._open_player(sides[0], sides[-1], exact) for exact in (False, True)]
                self._stones, self._spent = {}, time.monotonic() - began
            case "RESTART":
                self._stones, self._spent = self._board([]), 0.0
                self._info.pop("time_left", None)
            case "TAKEBACK":
                if self._stones.pop(self._cell(*_numbers(argument, 2)), None) is None:
                    raise Refusal(f"there is no stone at {argument}")
            case "BEGIN":
                return self._move(dict(self._stones), began)
            case "TURN":
                return self._move(self._with(dict(self._stones), *[*_numbers(argument, 2), OTHER]), began)
            case _:
                return f"UNKNOWN command {command:.40}"
        return "OK"

    def _note(self, argument: str) -> None:
        key, value = [*argument.lower().split(), "", ""][:2]
        if key in KEYS and re.fullmatch(r"[-+]?\d{1,18}", value, re.ASCII):
            self._info[key] = int(value)
            if key == "time_left":
                self._spent = 0.0
            elif key == "timeout_match":
                self._info.pop("time_left", None)

    def _cell(self, column: int, row: int) -> int:
        game = self._player().game
        if column >= game.columns or row >= game.rows:
            raise Refusal(f"{column},{row} is off the board")
        return row * game.columns + column

    def _with(self, stones: dict[int, int], column: int, row: int, owner: int) -> dict[int, int]:
        if (cell := self._cell(column, row)) in stones:
            raise Refusal(f"{column},{row} is taken")
        if owner not in (OWN, OTHER):
            raise Refusal(f"a stone's owner must be 1 or 2, not {owner}")
        stones[cell] = owner
        return stones

    def _board(self, rows: list[str]) -> dict[int, int]:
        self._player()
        stones: dict[int, int] = {}
        for row in rows:
            self._with(stones, *_numbers(row, 3))
        return stones

    def _player(self) -> SearchPlayer:
        if not self._players:
            raise Refusal("send START first")
        return self._players[self._info["rule"] & EXACT_FIVE]

    def _move(self, stones: dict[int, int], began: float) -> str:
        player, info = self._player(), self._info
        if info["rule"] & ~EXACT_FIVE:
            raise Refusal(f"rule {info['rule']} is not supported: only freestyle (0) and exact five (1) are")
        if 0 < info["max_memory"] < self._memory():
            raise Refusal(f"max_memory is {info['max_memory']}, and this engine needs {self._memory()} bytes")
        if len(stones) == player.game.cells:
            raise Refusal("the board is full")
        limit = info["timeout_turn"] / 1000
        if (left := info.get("time_left", info.get("timeout_match"))) is not None and info.get("timeout_match") != 0:
            limit = min(limit, (left / 1000 - self._spent) / MOVES_AHEAD)
        cell = player.choose(_position(player, stones), SHARE * limit - MARGIN - (time.monotonic() - began))
        self._spent += time.monotonic() - began
        self._stones = stones | {cell: OWN}
        return f"{cell % player.game.columns},{cell // player.game.columns}"


def _position(player: SearchPlayer, stones: dict[int, int]) -> Position:
    """The stones come in any order and need not be equal in number, so the state is set and not played."""
    state, owners = player.game.first_state.copy(), np.array(list(stones.values()), int)
    mover = int((owners == OTHER).sum() > (owners == OWN).sum())
    state[list(stones)] = np.where(owners == OWN, 1 + mover, 2 - mover)
    state[in_a_row.PLAYER], state[in_a_row.STONES] = mover, len(stones)
    return Position(player.game, state, tuple(stones))


def _numbers(text: str, count: int) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if len(words) != count or not all(re.fullmatch(r"\d{1,9}", word, re.ASCII) for word in words):
        raise Refusal(f"expected {count} whole number{'s with commas' * (count > 1)}, and got {text!r:.40}")
    return list(map(int, words))
