"""The Python interface to games: players by name, and matches between them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.files import exists, user_path
from bellmark.core.protocols import Notify
from bellmark.games.catalogue import open_game
from bellmark.games.game import Game
from bellmark.given import load_agent
from bellmark.matches import records
from bellmark.matches.arena import Standings, round_robin
from bellmark.matches.outside_engine import OutsideEngine
from bellmark.matches.players import RandomPlayer
from bellmark.matches.settings import MatchSettings
from bellmark.runs.agents import plays_a_game
from bellmark.runs.progress import Display
from bellmark.search.player import SearchPlayer, announce
from bellmark.search.settings import SearchSettings

SHIPPED = Path(__file__).with_name("agents")
PURE_SEARCHES = {"mcts": "uct", "monte-carlo": "monte-carlo"}
FORMS = "a run, an agent file, builtin, random, mcts:1000, monte-carlo:1000 or pbrain:COMMAND"


def game(name: Any, **arguments: Any) -> Game:
    """A built-in game by its name, or your own as "file.py:Name", a class or an instance."""
    return open_game(name, arguments)


def shipped_agent(game: Game) -> Path | None:
    if game.spec == "connect4":
        return SHIPPED / "connect4.safetensors"
    if not game.is_gomoku:
        return None
    return SHIPPED / ("gomoku-8x8x5.safetensors" if game.cells <= 100 else "gomoku-15x15x5.safetensors")


def player(who: Any, game: Any = None, *, move_seconds: float = 5, **settings: Any) -> Any:
    """Someone with `choose(position)`; and if it searches, `analyse(position)`.

    Args:
        who: An agent, its run or file, "builtin", "random", "mcts:1000", "monte-carlo:1000" or "pbrain:COMMAND".
        game: What it plays, if not an agent's own game.
        move_seconds: The time that an outside engine is given for a move.
        settings: `simulations`, `method`, `exploration` and `seed`.
    """
    if hasattr(who, "choose_many"):
        return who
    if (agent := _agent(who)) is not None:
        return agent.player(game, str(who) if isinstance(who, str | os.PathLike) else "alphazero", **settings)
    if game is None:
        raise BellmarkError(f"Say what {who} is to play, with --game (game= in Python).")
    asked, game, (kind, _, detail) = SearchSettings(**settings), open_game(game), who.partition(":")
    if kind == "random":
        return RandomPlayer(asked.seed)
    if kind == "pbrain":
        return OutsideEngine(detail, game, move_seconds)
    if kind == "builtin":
        if (file := shipped_agent(game)) is None:
            raise BellmarkError(f"No trained agent for {game.name} comes with bellmark. Train one, or play mcts:10000.")
        return _agent(file).player(game, who, **settings)
    own = {"simulations": detail} if detail else {}
    return SearchPlayer(game, asked.updated(method=PURE_SEARCHES[kind], **own), None, who)


def game_of(players: Sequence[Any], game: Any, arguments: Mapping[str, Any] | None = None) -> Game:
    """The one named, or else that of the first agent among the players."""
    for agent in filter(None, map(_agent, players)):
        return agent.open(game, arguments)
    game = game or next((who.game for who in players if hasattr(who, "game")), None)
    if game is None:
        raise BellmarkError("Say what to play, with --game (game= in Python), as in --game connect4.")
    return open_game(game, arguments)


def arena(*players: Any, game: Any = None, out: Any = None, progress: bool | None = None, **settings: Any) -> Standings:
    """A match between two players, or a round robin of more. Each is anything that `player` takes.

    Args:
        game: What they play, if not the first agent's own game.
        out: Save the games here, as .jsonl or for gomoku .sgf.
        progress: Whether to show progress; by default, only in a terminal or notebook.
        settings: `games`, `simulations`, `seed`, `opening_moves` and `move_seconds`.
    """
    asked = MatchSettings(**settings)
    if len(players) < 2:
        raise BellmarkError(f"Name at least two players. Each is {FORMS}.")
    game = game_of(players, game)
    if out is not None:
        records.check_path(out := user_path(out), game)
    with Display(progress) as display, ExitStack() as stack:
        ready = [_enter(stack, who, game, asked, place, display.notice) for place, who in enumerate(players)]
        total = asked.games * len(players) * (len(players) - 1) // 2
        show: Callable[[int], object] = lambda over: display.show(over / total, f"{over:,} of {total:,} games")  # noqa: E731
        standings = round_robin(game, ready, asked.games, asked.seed, asked.opening_moves, show)
    if out is not None:
        records.save(standings, out)
    return standings


def _enter(stack: ExitStack, who: Any, game: Game, asked: MatchSettings, place: int, notify: Notify) -> Any:
    made = player(
        who, game, move_seconds=asked.move_seconds, simulations=asked.simulations, seed=asked.seed * 1_000 + place
    )
    if isinstance(made, SearchPlayer):
        announce(game, notify)
    return made if made is who else stack.enter_context(closing(made))


def _agent(who: Any) -> Any:
    """None for a player that has a word of its own."""
    if hasattr(who, "choose_many") or (
        isinstance(who, str) and re.fullmatch(r"random|builtin|(mcts|monte-carlo)(:.*)?|pbrain:.*", who, re.S)
    ):
        return None
    if isinstance(who, str | os.PathLike):
        if not exists(user_path(who)):
            raise BellmarkError(f"There is no player {who}. A player is {FORMS}.")
        who = load_agent(who)
    if not plays_a_game(who):
        raise BellmarkError(f"{who!r:.100} plays no board game. A player is {FORMS}.")
    return who
