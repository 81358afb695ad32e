"""Game records: SGF for gomoku, and JSON lines for any game."""

import json
import os
import re
import string
from pathlib import Path

from bellmark.core.errors import BellmarkError
from bellmark.core.files import write_bytes, writing
from bellmark.games.game import Game
from bellmark.matches.arena import Played, Standings


def check_path(path: Path, game: Game) -> None:
    if path.suffix.lower() not in (".jsonl", *[".sgf"] * game.is_gomoku):
        raise BellmarkError(f"{path} must end in {'.sgf or ' * game.is_gomoku}.jsonl for games of {game.name}.")
    with writing(path):
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise PermissionError(0, "it is a folder, or in one that is read-only")


def save(standings: Standings, path: Path) -> None:
    check_path(path, standings.game)
    write_bytes(path, encode(standings, path.suffix.lower()))


def encode(standings: Standings, suffix: str) -> bytes:
    write = _sgf if suffix == ".sgf" else _json
    return "".join(write(standings, played) + "\n" for played in standings.games).encode(errors="replace")


def _json(standings: Standings, played: Played) -> str:
    names, moves = [standings.names[side] for side in played.sides], list(map(standings.game.move_name, played.moves))
    record = {"game": standings.game.name, "players": names, "moves": moves, "opening": played.opening}
    return json.dumps(record | {"result": played.result, "forfeit": played.forfeit})


def _sgf(standings: Standings, played: Played) -> str:
    game, letters = standings.game, string.ascii_letters
    result = {1: "B+", 0: "0", -1: "W+", None: "Void"}[played.result] + "F" * bool(played.forfeit)
    size = game.columns if game.columns == game.rows else f"{game.columns}:{game.rows}"
    texts = {"PB": standings.names[played.sides[0]], "PW": standings.names[played.sides[1]], "RU": game.name}
    texts |= {"C": played.forfeit} if played.forfeit else {}
    escaped = "".join(name + "[" + re.sub(r"[]\\]", r"\\\g<0>", text) + "]" for name, text in texts.items())
    moves = (
        f";{'BW'[ply % 2]}[{letters[move % game.columns]}{letters[move // game.columns]}]"
        for ply, move in enumerate(played.moves)
    )
    return f"(;FF[4]GM[4]CA[UTF-8]SZ[{size}]{escaped}RE[{result}]{''.join(moves)})"
