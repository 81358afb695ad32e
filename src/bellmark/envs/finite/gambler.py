"""The gambler's problem: stake on coin flips until the goal or ruin."""

import functools
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from bellmark.envs.finite import pictures
from bellmark.envs.finite.world import World, environment
from bellmark.mdp.listing import Listing


@environment
def gambler(
    p: Annotated[float, Field(ge=0, le=1)] = 0.4,
    goal: Annotated[int, Field(ge=2, le=5_000)] = 100,
    zero_stake: bool = False,
) -> World:
    least = 0 if zero_stake else 1

    def transitions(capital: int) -> Iterator[tuple[int, int, float, float]]:
        for stake in range(least, min(capital, goal - capital) + 1) if 0 < capital < goal else ():
            yield stake, capital + stake, p, capital + stake == goal
            yield stake, capital - stake, 1 - p, 0

    start = dict.fromkeys(range(1, goal), 1 / (goal - 1))
    listing = Listing.explore(transitions, range(goal + 1), start, range(least, goal // 2 + 1))
    return World(listing, 1.0, functools.partial(_picture, goal), first_action=least)


def _picture(goal: int, capital: int) -> np.ndarray:
    return pictures.bars((f"Capital {capital}", capital / goal))
