"""The textbooks' grids and mazes, and the user's own."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from bellmark.core.settings import Share
from bellmark.envs.finite.grid import FOUR, Observe, grid_world, moves_with
from bellmark.envs.finite.maps import read_map
from bellmark.envs.finite.world import World, environment

Strength = Annotated[int, Field(ge=-10_000, le=10_000)]

OPEN_FIELD = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
COMPASS = {"n": FOUR["up"], "e": FOUR["right"], "s": FOUR["down"], "w": FOUR["left"]}
UNDER_THE_CORRIDOR = "X # G # X"
LARGE = """
    S  .  .  .  .  .  .  .  .  .
    .  .  .  .  .  .  .  .  .  .
    .  #  #  #  #  .  #  #  #  .
    .  .  . -1  #  .  .  .  .  .
    .  .  .  .  # -1 -1  .  .  .
    .  .  .  .  #  G -1  . -1  .
    .  .  .  .  #  .  .  . -1  .
    .  .  . -1  # -1 -1  .  .  .
    .  .  .  .  .  .  .  .  .  .
    .  .  .  .  .  .  .  .  .  .
"""
DYNA_MAZE = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]


@environment
def own(
    map: str | Path | list[str] = "S...\n.#.X\n...G",
    gamma: Share = 1.0,
    step_reward: float = -1.0,
    goal_reward: float = -1.0,
    trap_reward: float = -100.0,
    wind: tuple[Strength, ...] = (),
    gusty: bool = False,
    slip: Share = 0.0,
    king: bool = False,
    stay: bool = False,
    observe: Observe = "cell",
) -> World:
    return grid_world(
        read_map(map),
        moves_with(king, stay),
        gamma=gamma,
        step_reward=step_reward,
        goal_reward=goal_reward,
        trap_reward=trap_reward,
        wind=wind,
        gusty=gusty,
        slip=slip,
        observe=observe,
    )


@environment
def four_by_four(corners: Literal[1, 2] = 2) -> World:
    return grid_world(read_map(["GSSS", "SSSS", "SSSS", "SSSG" if corners == 2 else "SSSS"]), COMPASS, from_top=True)


@environment
def windy(
    wind: tuple[Strength, ...] = WIND,
    gusty: bool = False,
    king: bool = False,
    stay: bool = False,
    goal_reward: float = -1.0,
    observe: Observe = "cell",
) -> World:
    moves = moves_with(king, stay)
    return grid_world(read_map(OPEN_FIELD), moves, wind=wind, gusty=gusty, goal_reward=goal_reward, observe=observe)


@environment
def cliff(fall: Literal["resets", "ends"] = "resets", goal_reward: float = -1.0, observe: Observe = "cell") -> World:
    edge = "S" + ("C" if fall == "resets" else "X") * 10 + "G"
    return grid_world(read_map(["." * 12] * 3 + [edge]), goal_reward=goal_reward, observe=observe)


@environment
def random_walk(size: Annotated[int, Field(ge=1, le=1_000_000)] = 5, left_reward: float = 0.0) -> World:
    row = "X" + "." * (size // 2) + "S" + "." * (size - size // 2 - 1) + "G"
    moves = {name: FOUR[name] for name in ("left", "right")}
    return grid_world(read_map([row]), moves, step_reward=0, goal_reward=1, trap_reward=left_reward)


@environment
def skull_and_treasure(observe: Observe = "cell") -> World:
    return grid_world(read_map(["S . . . .", UNDER_THE_CORRIDOR]), goal_reward=100, observe=observe)


@environment
def aliased(observe: Observe = "walls") -> World:
    """From a fixed start a deterministic policy would do, so every cell of the corridor is a start."""
    return grid_world(read_map(["S S S S S", UNDER_THE_CORRIDOR]), goal_reward=100, observe=observe)


@environment
def large(goal_reward: float = 1.0, observe: Observe = "cell") -> World:
    return grid_world(read_map(LARGE), gamma=0.9, step_reward=0, goal_reward=goal_reward, observe=observe)


@environment
def dyna_maze() -> World:
    return _maze(DYNA_MAZE)


@environment
def blocking_maze(change_at: NonNegativeInt = 1_000) -> World:
    return _changing("########.", ".########", change_at)


@environment
def shortcut_maze(change_at: NonNegativeInt = 3_000) -> World:
    return _changing(".########", ".#######.", change_at)


def _maze(rows: list[str]) -> World:
    return grid_world(read_map(rows), gamma=0.95, step_reward=0, goal_reward=1, from_top=True)


def _changing(wall: str, later_wall: str, change_at: int) -> World:
    first, second = (_maze(["........G", "." * 9, "." * 9, row, "." * 9, "...S....."]) for row in (wall, later_wall))
    return replace(first, then=(change_at, second)) if change_at else second
