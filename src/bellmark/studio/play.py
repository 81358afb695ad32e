"""Board games against a player, with its search laid open. The page keeps the moves, and sends them each time."""

import functools
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter
from pydantic import Field
from starlette.responses import Response

from bellmark import playing
from bellmark.core import user_code
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading
from bellmark.games.catalogue import USUAL_GAMES, open_game
from bellmark.games.game import Game, Position
from bellmark.given import load_agent
from bellmark.matches import records
from bellmark.matches.arena import Played, Standings
from bellmark.runs.folder import agent_path
from bellmark.studio.answers import Answer, Question
from bellmark.studio.folder import Folder, TheFolder

router = APIRouter(prefix="/play")
WORDS = {"mcts": "Tree search with random playouts", "monte-carlo": "Monte Carlo search", "random": "Random moves"}
# Begins the name of a run or a file, which could otherwise be one of those words.
SAVED = "saved:"
MOST_SIMULATIONS, LINE = 100_000, 9
# Advice is short, since the player's own move waits for it.
SECONDS_TO_MOVE, SECONDS_TO_ADVISE = 20, 2

_thinking = threading.Lock()


class Moves(Question):
    game: str
    moves: Annotated[list[int], Field(max_length=3_000)] = []  # noqa: RUF012

    @property
    def position(self) -> Position:
        if not user_code.names_a_built_in_game(self.game) or user_code.names_a_file(self.game):
            raise BellmarkError("The studio plays gomoku, Connect Four, Othello and tic-tac-toe.")
        return open_game(self.game).start().play(*self.moves)


class Turn(Moves):
    player: str
    simulations: Annotated[int, Field(ge=1, le=MOST_SIMULATIONS)] = 400
    # Whether the search is for the person to look at, and not for the player's own move.
    advice: bool = False


class Record(Moves):
    player: str
    # The person's: 0 for the side that began.
    side: Literal[0, 1]


@router.get("/choices")
def choices(folder: TheFolder) -> Answer:
    agents = {}
    for name in (*folder.runs(), *folder.agent_files()):
        with suppress(BellmarkError), reading(folder.root):
            game = AgentRecord.describe(agent_path(folder.inside(name)))["game"]
            if game["built_in"]:
                agents[name] = Moves(game=game["name"]).position.game
    games = []
    for game in {game.name: game for game in (*map(open_game, USUAL_GAMES), *agents.values())}.values():
        players = {"builtin": "bellmark's own agent"} if playing.shipped_agent(game) else {}
        players |= {SAVED + name: name for name, own in agents.items() if own.shares_networks_with(game)}
        games.append({"name": game.name, "players": [*(players | WORDS).items()]})
    return Answer(games)


@router.post("/position")
def board(asked: Moves) -> Answer:
    position = asked.position
    game = position.game
    legal = [
        {"move": move, "name": game.move_name(move), "cell": _cell(position, move)} for move in position.legal_moves
    ]
    last = _cell(game.start().play(*asked.moves[:-1]), asked.moves[-1]) if asked.moves else None
    shape = {"rows": game.rows, "columns": game.columns, "stones": position.state[: game.cells], "last": last}
    names = list(map(game.move_name, position.moves))
    return Answer(shape | {"legal": legal, "player": position.player, "result": position.result, "names": names})


@router.post("/search")
def search(folder: TheFolder, turn: Turn) -> Answer:
    position, game = turn.position, turn.position.game
    who = "mcts" if turn.advice and turn.player == "random" else turn.player
    with _thinking:
        player = _player(*_source(folder, who, game), game, turn.simulations)
        if position.result is not None:
            raise BellmarkError("The game is over, so there is no move to choose.")
        if not hasattr(player, "analyse"):
            return Answer({"move": player.choose(position)})
        found = player.analyse(position, SECONDS_TO_ADVISE if turn.advice else SECONDS_TO_MOVE)
    line = []
    for move in found.line[:LINE]:
        line.append({"name": game.move_name(move), "cell": _cell(position, move), "player": position.player})
        position = position.play(move)
    moves = {move: {"prior": found.priors[move], "visits": count} for move, count in found.visits.items()}
    return Answer({"move": found.move, "value": found.value, "proven": found.proven, "moves": moves, "line": line})


@router.post("/record")
def record(asked: Record) -> Response:
    end, suffix = asked.position, ".sgf" if asked.position.game.is_gomoku else ".jsonl"
    played = Played((asked.side, 1 - asked.side), end.moves, 0, end.result)
    content = records.encode(Standings(end.game, ["person", asked.player.removeprefix(SAVED)], [played]), suffix)
    return Response(content, headers={"Content-Disposition": f"attachment; filename=game{suffix}"})


def _cell(position: Position, move: int) -> int | None:
    """Where a stone appears. For a pass, none does."""
    cells = slice(position.game.cells)
    appeared = np.flatnonzero((position.state[cells] == 0) & (position.play(move).state[cells] != 0))
    return int(appeared[0]) if len(appeared) else None


def _source(folder: Folder, who: str, game: Game) -> tuple[str | Path, float]:
    """One of our words or a file; and when that was last saved, since its run may be training."""
    if who in WORDS or who == "builtin":
        return who, 0
    if not who.startswith(SAVED):
        raise BellmarkError(f"A player here is builtin, {', '.join(WORDS)}, or an agent of {game.name} in the folder.")
    file = agent_path(folder.inside(who.removeprefix(SAVED)))
    return file, file.stat().st_mtime


@functools.lru_cache(maxsize=2)
def _player(who: str | Path, _saved_at: float, game: Game, simulations: int) -> Any:
    return playing.player(load_agent(who) if isinstance(who, Path) else who, game, simulations=simulations)
