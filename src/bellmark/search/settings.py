"""How a player searches. Light to import, so that `--help` can show it."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from bellmark.core.settings import Settings

Simulations = Annotated[int, Field(ge=1, le=100_000_000)]


class SearchSettings(Settings):
    simulations: Simulations = 400
    """Simulations for each move."""
    method: Literal["monte-carlo", "uct", "puct", "gumbel"] | None = None
    """The first two value leaves by random playouts, and the others by a network. Unless given, uct or puct."""
    exploration: NonNegativeFloat | None = None
    """The c of UCT or PUCT, for values from -1 to 1. Unless given, 1.4 or 2."""
    seed: NonNegativeInt = 0
    """Fixes the playouts and the symmetries in which the network sees positions."""
