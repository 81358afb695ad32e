"""Small worlds that are drawn as graphs, from the student's days to Baird's star."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym

from bellmark.envs.finite import pictures
from bellmark.envs.finite.world import World, environment
from bellmark.mdp.listing import ONLY_ACTION, Listing

# For each state and action, the reward and the chance of each next state.
Graph = dict[Any, dict[str, tuple[float, dict[Any, float]]]]

# Each beats the one before.
HANDS = ("rock", "paper", "scissors")
AFTER_THE_PUB = {"C1": 0.2, "C2": 0.4, "C3": 0.4}
STUDENT_DAYS: dict[str, tuple[float, dict[Any, float]]] = {
    "C1": (-2, {"C2": 0.5, "FB": 0.5}),
    "C2": (-2, {"C3": 0.8, "Sleep": 0.2}),
    "C3": (-2, {"Pass": 0.6, "Pub": 0.4}),
    "Pass": (10, {"Sleep": 1}),
    "Pub": (1, AFTER_THE_PUB),
    "FB": (-1, {"FB": 0.9, "C1": 0.1}),
}
STUDENT_CHOICES: Graph = {
    "FB": {"facebook": (-1, {"FB": 1}), "quit": (0, {"C1": 1})},
    "C1": {"facebook": (-1, {"FB": 1}), "study": (-2, {"C2": 1})},
    "C2": {"sleep": (0, {"Sleep": 1}), "study": (-2, {"C3": 1})},
    "C3": {"study": (10, {"Sleep": 1}), "pub": (1, AFTER_THE_PUB)},
}


@environment
def student_chain() -> World:
    return _world({state: {ONLY_ACTION: (0, later)} for state, (_, later) in STUDENT_DAYS.items()}, {"C1": 1})


@environment
def student_reward_process() -> World:
    return _world({state: {ONLY_ACTION: day} for state, day in STUDENT_DAYS.items()}, {"C1": 1})


@environment
def student_decisions() -> World:
    return _world(STUDENT_CHOICES, {"C1": 1})


@environment
def short_corridor() -> World:
    """The three cells look alike, and the middle one swaps the actions."""
    ways = {0: (0, 1), 1: (2, 0), 2: (1, 3)}
    graph: Graph = {cell: {"left": (-1, {left: 1}), "right": (-1, {right: 1})} for cell, (left, right) in ways.items()}
    return replace(_world(graph, {0: 1}), observations=[0] * 4, observation_space=gym.spaces.Discrete(1))


@environment
def rock_paper_scissors() -> World:
    """The state is the opponent's coming move, which is hidden: the one that beats the agent's last."""
    graph: Graph = {
        theirs: {ours: ((own - other + 1) % 3 - 1, {HANDS[(own + 1) % 3]: 1}) for own, ours in enumerate(HANDS)}
        for other, theirs in enumerate(HANDS)
    }
    world = _world(graph, dict.fromkeys(HANDS, 1 / 3), gamma=0.5)
    return replace(world, observations=[0] * 3, observation_space=gym.spaces.Discrete(1))


@environment
def baird() -> World:
    choices = {"dashed": (0.0, dict.fromkeys(range(1, 7), 1 / 6)), "solid": (0.0, {7: 1.0})}
    return _world(dict.fromkeys(range(1, 8), choices), dict.fromkeys(range(1, 8), 1 / 7), gamma=0.99)


def _world(graph: Graph, start: dict[Any, float], gamma: float = 1.0) -> World:
    def transitions(state: Any) -> Iterator[tuple[str, Any, float, float]]:
        for action, (reward, successors) in graph.get(state, {}).items():
            for successor, chance in successors.items():
                yield action, successor, chance, reward

    listing = Listing.explore(transitions, graph, start)
    return World(listing, gamma, functools.partial(pictures.discs, listing.states))
