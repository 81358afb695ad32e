"""The rules that every grid shares."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

import gymnasium as gym
import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.envs.finite import pictures
from bellmark.envs.finite.maps import CLIFF, FLOOR, GOAL, START, TRAP, WALL, Map
from bellmark.envs.finite.world import World
from bellmark.mdp.listing import Layout, Listing

Moves = Mapping[str, tuple[int, int]]
Observe = Literal["cell", "x", "y", "walls"]
# Rows down and columns right.
FOUR: Moves = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
DIAGONALS: Moves = {"up-left": (-1, -1), "up-right": (-1, 1), "down-left": (1, -1), "down-right": (1, 1)}


def moves_with(king: bool, stay: bool) -> Moves:
    return {**FOUR, **(DIAGONALS if king else {}), **({"stay": (0, 0)} if stay else {})}


def grid_world(
    drawn: Map,
    moves: Moves = FOUR,
    *,
    gamma: float = 1.0,
    step_reward: float = -1.0,
    goal_reward: float = -1.0,
    trap_reward: float = -100.0,
    wind: Sequence[int] = (),
    gusty: bool = False,
    slip: float = 0.0,
    observe: Observe = "cell",
    from_top: bool = False,
) -> World:
    """One step adds the move and the wind of the column left, stops at the edge, and is undone by a wall.

    The reward is that of the cell entered. Cells are numbered along rows, from the bottom left unless `from_top`.
    """
    kinds, (height, width) = drawn.kinds, drawn.kinds.shape
    if wind and len(wind) != width:
        raise BellmarkError(f"wind has {len(wind)} strengths, and the grid has {width} columns.")
    numbers = np.arange(kinds.size, dtype=np.int32).reshape(kinds.shape)[:: 1 if from_top else -1]
    usual = np.select([kinds == GOAL, np.isin(kinds, [TRAP, CLIFF])], [goal_reward, trap_reward], step_reward)
    rewards = np.where(np.isnan(drawn.rewards), usual, drawn.rewards)
    arrivals = np.where(kinds == CLIFF, numbers[kinds == START][0], numbers)
    rows, columns = np.nonzero(np.isin(kinds, [FLOOR, START]))
    winds = np.array(wind or [0] * width, np.int64)[columns]

    def entered(down: int | np.ndarray, right: int) -> tuple[np.ndarray, np.ndarray]:
        row, column = (rows + down).clip(0, height - 1), (columns + right).clip(0, width - 1)
        blocked = kinds[row, column] == WALL
        return np.where(blocked, rows, row), np.where(blocked, columns, column)

    pieces = []
    for action, (down, right) in enumerate(moves.values()):
        ways = [((down, right), 1 - slip), ((right, -down), slip / 2), ((-right, down), slip / 2)]
        gusts = (-1, 0, 1) if gusty else (0,)
        for ((fall, across), chance), gust in itertools.product([way for way in ways if way[1]], gusts):
            cell = entered(fall - winds - gust * (winds != 0), across)
            parts = (numbers[rows, columns], np.int32(action), arrivals[cell], chance / len(gusts), rewards[cell])
            pieces.append(np.broadcast_arrays(*parts))
    place = np.empty((kinds.size, 2), np.int64)
    place[numbers] = np.indices(kinds.shape).transpose(1, 2, 0)
    start = (kinds == START)[tuple(place.T)]
    states, actions, successors, chances, paid = (np.concatenate(column) for column in zip(*pieces, strict=True))
    layout = Layout(np.where(kinds == WALL, -1, numbers), list(moves.values()), kinds, rewards, wind)
    listing = Listing(
        range(kinds.size), list(moves), states, actions, successors, chances, paid, start / start.sum(), layout
    )
    colours = np.full((height, width, 3), pictures.PAPER, np.uint8)
    colours[:, np.flatnonzero(wind)] = pictures.WIND
    colours[(rewards > step_reward) | (kinds == GOAL)] = pictures.GOOD
    colours[((rewards < step_reward) & (kinds != GOAL)) | np.isin(kinds, [TRAP, CLIFF])] = pictures.BAD
    colours[kinds == WALL] = pictures.INK
    return World(listing, gamma, functools.partial(pictures.grid, colours, place), *_seen(observe, kinds, place))


def _seen(
    observe: Observe, kinds: np.ndarray, place: np.ndarray
) -> tuple[np.ndarray | list[int] | None, gym.Space | None]:
    (rows, columns), (height, width) = place.T, kinds.shape
    if observe == "x":
        return columns.tolist(), gym.spaces.Discrete(width)
    if observe == "y":
        return (height - 1 - rows).tolist(), gym.spaces.Discrete(height)
    if observe == "walls":
        walls = np.pad(kinds == WALL, 1, constant_values=True)
        flags = [walls[rows + 1 + down, columns + 1 + right] for down, right in FOUR.values()]
        return np.stack(flags, axis=1).astype(np.int8), gym.spaces.MultiBinary(4)
    return None, None
