"""`bellmark arena` and `play`: matches between players, and a person against one."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bellmark.cli.flags import EnvArgs, Json
from bellmark.cli.output import aligned, answer, stdout_kept_clear, waiting
from bellmark.core.pairs import parse_env_args
from bellmark.matches.settings import MatchSettings
from bellmark.search.settings import SearchSettings

if TYPE_CHECKING:
    from bellmark.matches.arena import Standings

PLAYER_HELP = "A run, an agent file, builtin, random, mcts:1000, monte-carlo:1000 or pbrain:COMMAND."
GAME_HELP = "tictactoe, connect4, othello, gomoku:8x8x5 or path/file.py:Name. Unless given, the agent's own."
GameName = Annotated[str | None, Parameter(help=GAME_HELP)]
Records = Annotated[Path | None, Parameter(help="Save the games here, as .jsonl or for gomoku .sgf.")]
FORFEITS_SHOWN = 5


def arena(
    *players: Annotated[str, Parameter(help=f"Two or more. {PLAYER_HELP}", required=True)],
    game: GameName = None,
    settings: Annotated[MatchSettings | None, Parameter(name="*")] = None,
    out: Records = None,
    env_args: EnvArgs = None,
    as_json: Json = False,
) -> None:
    from bellmark import playing

    with stdout_kept_clear(), _closing_at_sigterm():
        with waiting("Loading"):
            opened = playing.game_of(players, game, parse_env_args(env_args))
        standings = playing.arena(
            *players, game=opened, out=out, progress=True, **(settings.typed() if settings else {})
        )
    answer(as_json, standings.to_json(), *describe(standings), f"The games are in {out}" if out else None)


@contextmanager
def _closing_at_sigterm() -> Iterator[None]:
    """Otherwise an outside engine that hangs would outlive the command."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def describe(standings: Standings) -> list[str]:
    def shown(tally: dict[str, Any]) -> str:
        return f"+{tally['wins']} ={tally['draws']} -{tally['losses']}"

    rows = [("Player", "Score", "All", "Moving first", "Second", "Elo (95%)")]
    for place, (name, rating) in enumerate(zip(standings.names, standings.ratings, strict=True)):
        tallies = [standings.tally(place, side) for side in (None, 0, 1)]
        interval = f" ({rating.low:+.0f} to {rating.high:+.0f})" if rating.high > rating.low else ""
        rows.append((name, f"{tallies[0]['score']:.1%}", *map(shown, tallies), f"{rating.elo:+.0f}{interval}"))  # type: ignore[arg-type]
    forfeits = [f"Forfeit: {game.forfeit}." for game in standings.games if game.forfeit]
    return [
        f"{len(standings.games):,} games of {standings.game.name}: {standings.distinct_games:,} distinct, "
        f"{len(forfeits):,} forfeited.",
        *aligned(rows),
        *list(dict.fromkeys(forfeits))[:FORFEITS_SHOWN],
    ]


def play(
    player: Annotated[str | None, Parameter(help=f"{PLAYER_HELP} Unless given, builtin or else mcts:10000.")] = None,
    /,
    *,
    game: Annotated[str | None, Parameter(help=f"{GAME_HELP} With no player either, gomoku:8x8x5.")] = None,
    second: Annotated[bool, Parameter(help="Let it begin.", negative=())] = False,
    settings: Annotated[SearchSettings | None, Parameter(name="*")] = None,
    out: Records = None,
    env_args: EnvArgs = None,
    as_json: Json = False,
) -> None:
    from bellmark import playing
    from bellmark.cli.board import Table
    from bellmark.matches import records
    from bellmark.matches.arena import Played, Standings

    with _closing_at_sigterm(), ExitStack() as stack:
        with waiting("Loading"):
            usual = None if player else "gomoku:8x8x5"
            opened = playing.game_of([player] if player else [], game or usual, parse_env_args(env_args))
            player = player or ("builtin" if playing.shipped_agent(opened) else "mcts:10000")
            if out is not None:
                records.check_path(out, opened)
            opponent = playing.player(player, opened, **(settings.typed() if settings else {}))
            stack.callback(opponent.close)
            adviser = opponent if hasattr(opponent, "analyse") else playing.player("mcts:10000", opened)
        end = Table(opened, opponent, adviser, int(second), sys.stderr if as_json else sys.stdout).play()
    if out is not None:
        records.save(
            Standings(opened, ["person", player], [Played((int(second), 1 - second), end.moves, 0, end.result)]), out
        )
    outcome = None if end.result is None else -end.result if second else end.result
    words = {1: "You win.", 0: "A draw.", -1: f"{player} wins.", None: "The game was left unfinished."}[outcome]
    answer(
        as_json,
        {"moves": list(map(opened.move_name, end.moves)), "result": outcome},
        words,
        f"The game is in {out}" if out else None,
    )
