"""From what a user calls a game to the game."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, unknown_name, users_code
from bellmark.core.fingerprints import data_digest
from bellmark.envs.identity import describe_arguments
from bellmark.games.checker import examine
from bellmark.games.game import Game
from bellmark.games.in_a_row import ConnectFour, Gomoku
from bellmark.games.othello import Othello

GAMES = {
    "tictactoe": "Three in a row on three by three.",
    "connect4": "Connect Four.",
    "othello": "Othello, on eight by eight.",
    "gomoku:COLUMNSxROWSxRUN": "Such as gomoku:8x8x5. Add :exact if longer runs do not win. Alone, gomoku is 15x15x5.",
}
USUAL_GAMES = ("gomoku:8x8x5", "gomoku:15x15x5", "connect4", "othello", "tictactoe")
# The largest board that SGF can write.
LONGEST_SIDE = 52
GAMES_TO_TRUST = 5


def open_game(game: Any, arguments: Mapping[str, Any] | None = None, trusted: bool = False) -> Game:
    """`game` is a built-in name, "file.py:Name", a class or an instance. The user's is tried out unless `trusted`."""
    if isinstance(game, Game):
        return game
    if isinstance(game, str) and not user_code.names_a_file(game):
        if not user_code.names_a_built_in_game(game):
            known = ("tictactoe", "connect4", "othello", "gomoku")
            raise unknown_name("game", game, known, f"Choose from {', '.join(known)}, or give file.py:Name.")
        if arguments:
            raise BellmarkError(f"{game} takes no arguments. A gomoku board is named as in gomoku:8x8x5.")
        return _built_in(_full_name(game.lower()))
    code = user_code.resolve(game)
    if arguments and not callable(code.value):
        raise BellmarkError(f"{code.name} is already made, so it takes no arguments. Give its class instead.")
    with users_code(f"Making the game {code.name}"):
        definition = code.value(**(arguments or {})) if callable(code.value) else code.value
    if hasattr(definition, "step") and hasattr(definition, "reset"):
        raise BellmarkError(f"{code.name} is an environment, and this needs a two-player game. Try dqn on it.")
    described = describe_arguments(arguments or {})
    identity = {"name": code.name, "code": code.digest, "arguments": described}
    identity["attributes"] = data_digest(getattr(definition, "__dict__", {}))
    opened = Game(definition, code.name, None, identity)
    if not trusted:
        examine(opened, GAMES_TO_TRUST)
    return opened


def _full_name(name: str) -> str:
    if not name.startswith("gomoku"):
        return name
    match = re.fullmatch(r"gomoku(?::(\d{1,9})(?:x(\d{1,9})(?:x(\d{1,9}))?)?)?(:exact)?", name)
    if match is None:
        raise BellmarkError(f"{name!r:.60} is not like gomoku:8x8x5 (columns, rows, run) or gomoku:15x15x5:exact.")
    columns = int(match[1] or 15)
    rows, run = int(match[2] or columns), int(match[3] or 5)
    if not (1 <= min(columns, rows) <= max(columns, rows) <= LONGEST_SIDE and 2 <= run <= max(columns, rows)):
        raise BellmarkError(
            f"In {name}, the sides must be from 1 to {LONGEST_SIDE}, and the run from 2 to the longer side."
        )
    return f"gomoku:{columns}x{rows}x{run}{match[4] or ''}"


@functools.cache
def _built_in(name: str) -> Game:
    if name.startswith("gomoku"):
        columns, rows, run = map(int, name.split(":")[1].split("x"))
        definition: Any = Gomoku(columns, rows, run, exact=name.endswith("exact"))
    else:
        definition = {"tictactoe": lambda: Gomoku(3, 3, 3), "connect4": ConnectFour, "othello": Othello}[name]()
    return Game(definition, name, name, {"name": name})
