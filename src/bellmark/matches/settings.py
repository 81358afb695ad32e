"""What a match can be asked. Light to import, so that `--help` can show it."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from bellmark.core.settings import Settings
from bellmark.search.settings import Simulations


class MatchSettings(Settings):
    games: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    """Games between each pair. Each opening is played twice, with the colours swapped."""
    simulations: Simulations = 400
    """Simulations for each move of an agent, and of mcts if it names none."""
    seed: NonNegativeInt = 0
    """Fixes the openings and the players' own choices."""
    opening_moves: Annotated[int, Field(ge=0, le=1_000)] | None = None
    """Random moves that begin each game. Unless given, the fewest, from 2, that make the openings all differ."""
    move_seconds: Annotated[float, Field(ge=0, le=86_400)] = 5
    """The time that an outside engine is given for a move. It forfeits the game 5 seconds after that."""
