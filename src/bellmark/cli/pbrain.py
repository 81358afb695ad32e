"""`pbrain-bellmark [AGENT_FILE]`: a Gomocup engine."""

import functools
import io
import os
import sys

import psutil
from threadpoolctl import threadpool_limits

from bellmark import playing
from bellmark.cli.output import complain
from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading, user_path
from bellmark.games.catalogue import open_game
from bellmark.given import load_agent
from bellmark.matches.brain import Brain
from bellmark.search.forest import tree_bytes
from bellmark.search.player import SearchPlayer

TREE_BYTES = 24_000_000
USAGE = "Usage: pbrain-bellmark [AGENT_FILE]\n\nA gomoku engine that speaks the Gomocup protocol on stdin and stdout."


def main() -> None:
    if len(sys.argv) > 2 or sys.argv[1:2] in (["--help"], ["-h"]):
        print(USAGE)
        sys.exit(0 if len(sys.argv) == 2 else 2)
    file = user_path(sys.argv[1]) if len(sys.argv) == 2 else None
    try:
        own = open_game("gomoku") if file is None else playing.game_of([file], None)
        if not own.is_gomoku:
            raise BellmarkError(f"{file} plays {own.name}, and a Gomocup engine plays gomoku.")
    except BellmarkError as error:
        complain(str(error))
        sys.exit(2)

    def open_player(columns: int, rows: int, exact: bool) -> SearchPlayer:
        game = open_game(f"gomoku:{columns}x{rows}x{own.definition.run}" + ":exact" * exact)
        chosen = file or playing.shipped_agent(game)
        assert chosen is not None
        with reading(chosen):
            player = load_agent(chosen).plain_player(game, max(100, TREE_BYTES // tree_bytes(game, 2)))
            player.choose(game.start(), 0.05)  # Start-up counts against the match's clock, and not the first move's.
        return player

    memory = functools.cache(lambda: psutil.Process().memory_info().rss + TREE_BYTES)
    threadpool_limits(1)  # A tournament gives an engine one core.
    for reply in Brain(open_player, memory).serve(io.TextIOWrapper(sys.stdin.buffer, "utf-8", "replace")):
        print(reply.encode("ascii", "replace").decode(), flush=True)
    os._exit(0)  # An orderly exit can take longer than the second that the protocol allows.
