"""The worlds that come with bellmark."""

from typing import Any


def _finite(
    summary: str, definition: str, limit: int | None = None, **arguments: Any
) -> tuple[str, str, dict[str, Any]]:
    return summary, f"bellmark.envs.finite.{definition}", {"max_episode_steps": limit, "kwargs": arguments}


WORLDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "bellmark/StudentChain-v0": _finite("A student's days, as a Markov chain.", "graphs:student_chain"),
    "bellmark/StudentMRP-v0": _finite("The same days, with rewards.", "graphs:student_reward_process"),
    "bellmark/StudentMDP-v0": _finite("The student chooses: study, pub or Facebook.", "graphs:student_decisions"),
    "bellmark/Grid4x4-v0": _finite("Reach either of two corners.", "grids:four_by_four"),
    "bellmark/SimpleGrid-v0": _finite("Cross an open field.", "grids:windy", wind=()),
    "bellmark/WindyGrid-v0": _finite("Cross it in a side wind.", "grids:windy"),
    "bellmark/GustyGrid-v0": _finite("Cross it in a wind that varies.", "grids:windy", gusty=True),
    "bellmark/CliffGrid-v0": _finite("Walk along a cliff.", "grids:cliff"),
    "bellmark/RandomWalk-v0": _finite("Five cells between two ends.", "grids:random_walk"),
    "bellmark/RandomWalk19-v0": _finite("Nineteen cells.", "grids:random_walk", size=19, left_reward=-1),
    "bellmark/SkullGrid-v0": _finite("A treasure between two skulls.", "grids:skull_and_treasure"),
    "bellmark/AliasedGrid-v0": _finite("The same, where two cells look alike.", "grids:aliased"),
    "bellmark/LargeGrid-v0": _finite("Ten by ten, with walls and penalties.", "grids:large"),
    "bellmark/Grid-v0": _finite("Your own grid, from a text map.", "grids:own"),
    "bellmark/DynaMaze-v0": _finite("A maze for planning.", "grids:dyna_maze"),
    "bellmark/BlockingMaze-v0": _finite("A maze whose short way closes.", "grids:blocking_maze"),
    "bellmark/ShortcutMaze-v0": _finite("A maze in which a short way opens.", "grids:shortcut_maze"),
    "bellmark/ShortCorridor-v0": _finite("Three cells that look alike.", "graphs:short_corridor"),
    "bellmark/RockPaperScissors-v0": _finite(
        "The opponent exploits any bias.", "graphs:rock_paper_scissors", limit=100
    ),
    "bellmark/Baird-v0": _finite("The star on which off-policy TD diverges.", "graphs:baird", limit=1_000),
    "bellmark/Gambler-v0": _finite("Stake on coin flips to reach 100.", "gambler:gambler"),
    "bellmark/CarRental-v0": _finite("Jack moves cars between two sites.", "car_rental:car_rental", limit=100),
    "bellmark/Blackjack-v0": _finite("Hit or stick, from an infinite deck.", "blackjack:blackjack"),
    "bellmark/BlackjackDeck-v0": (
        "Blackjack from one lasting deck. It has no exact model.",
        "bellmark.envs.finite.blackjack:LastingDeck",
        {"nondeterministic": True},
    ),
    "bellmark/PuckWorld-v0": (
        "Steer a puck to a target with four thrusters.",
        "bellmark.envs.puckworld:PuckWorld",
        {"max_episode_steps": 500},
    ),
    "bellmark/PuckWorldContinuous-v0": (
        "The same, with thrust of any strength and direction.",
        "bellmark.envs.puckworld:PuckWorld",
        {"max_episode_steps": 500, "kwargs": {"continuous": True}},
    ),
}
