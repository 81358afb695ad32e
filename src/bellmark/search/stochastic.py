"""Simulation-based search from one state of a single-agent model, in which an action may have many outcomes."""

from typing import NamedTuple

import numpy as np

from bellmark.core.draws import below, new_stream, pick, uniform
from bellmark.core.machine import require_memory
from bellmark.core.native import jitted, native, scalars
from bellmark.exploration.rules import upper_confidence
from bellmark.mdp.dynamics import Dynamics

Array = np.ndarray
NONE = -1
SIMULATIONS_AT_A_TIME = 5_000


class ChanceTree(NamedTuple):
    """A node is a state as one history reached it. Under each of its actions, the children are linked by `siblings`."""

    counts: Array
    states: Array
    siblings: Array
    # (nodes, actions)
    children: Array
    visits: Array
    values: Array
    # Room for one simulation's nodes, actions and rewards, and for a choice.
    path: Array
    rewards: Array
    allowed: Array
    chances: Array


@jitted
def successor(model: Dynamics, pair: int, stream: Array) -> int:
    first, stop = model.first_entry[pair], model.first_entry[pair + 1]
    if first == stop:
        return NONE
    return model.successors[first + pick(model.probabilities[first:stop], uniform(stream))]


@jitted
def playout(model: Dynamics, state: int, steps: int, gamma: float, stream: Array) -> float:
    total, discount = 0.0, 1.0
    while steps and state != NONE:
        pair = model.first_pair[state] + below(stream, model.first_pair[state + 1] - model.first_pair[state])
        total, discount = total + discount * model.rewards[pair], discount * gamma
        state, steps = successor(model, pair, stream), steps - 1
    return total


def simulate(
    tree: ChanceTree, model: Dynamics, gamma: float, exploration: float, depth: int, stream: Array, count: int
) -> None:
    """UCT down to `depth`, and random play from there to the horizon. With a depth of 1 it is simple Monte Carlo."""
    counts, horizon = tree.counts[0], len(tree.rewards)
    for _ in range(count):
        node, steps, state = 0, 0, tree.states[0]
        while node != NONE and steps < depth:
            options = model.first_pair[state + 1] - model.first_pair[state]
            visits, chances = tree.visits[node, :options], tree.chances[:options]
            # The bonus follows the spread of the returns, whatever their units.
            confidence = exploration * max(counts.highest - counts.lowest, 1e-9) if depth > 1 else 1e200
            upper_confidence(tree.values[node, :options], tree.allowed, visits, confidence, chances)
            action = pick(chances, uniform(stream))
            tree.path[steps, 0], tree.path[steps, 1] = node, action
            tree.rewards[steps], steps = model.rewards[model.first_pair[state] + action], steps + 1
            state, child = successor(model, model.first_pair[state] + action, stream), tree.children[node, action]
            while child != NONE and tree.states[child] != state:
                child = tree.siblings[child]
            if child == NONE and state != NONE and steps < depth:
                new, counts.nodes = counts.nodes, counts.nodes + 1
                tree.states[new], tree.siblings[new], tree.children[node, action] = (
                    state,
                    tree.children[node, action],
                    new,
                )
            node = child
        total = playout(model, state, horizon - steps, gamma, stream)
        for step in range(steps - 1, -1, -1):
            node, action, total = tree.path[step, 0], tree.path[step, 1], tree.rewards[step] + gamma * total
            tree.visits[node, action] += 1
            tree.values[node, action] += (total - tree.values[node, action]) / tree.visits[node, action]
        counts.lowest, counts.highest = min(counts.lowest, total), max(counts.highest, total)


def search(
    model: Dynamics, state: int, gamma: float, horizon: int, simulations: int, exploration: float | None, seed: int
) -> tuple[Array, Array]:
    """The mean return and the visits of each of the state's pairs. No `exploration` means simple Monte Carlo search."""
    width = int(np.diff(model.first_pair).max())
    nodes = 1 if exploration is None else simulations + 1
    require_memory(nodes * (16 + 24 * width), "This search", "Use fewer simulations.")
    counts = scalars(nodes=np.int64, lowest=float, highest=float)
    counts[0] = 1, 1e150, -1e150
    by_node = np.full(nodes, state), np.full(nodes, NONE)
    by_action = np.full((nodes, width), NONE), np.zeros((nodes, width)), np.zeros((nodes, width))
    room = np.zeros((horizon, 2), np.int64), np.zeros(horizon), np.ones(width, bool), np.zeros(width)
    tree, model = (
        ChanceTree(counts, *by_node, *by_action, *room),
        Dynamics(*(np.require(array, requirements=["C", "W"]) for array in model)),
    )
    arguments = (
        tree,
        model,
        float(gamma),
        exploration or 0.0,
        1 if exploration is None else horizon,
        new_stream(seed, "search"),
    )
    run = native(simulate, *arguments, 0)
    for done in range(0, simulations, SIMULATIONS_AT_A_TIME):
        run(*arguments, min(SIMULATIONS_AT_A_TIME, simulations - done))
    options = int(model.first_pair[state + 1] - model.first_pair[state])
    return tree.values[0, :options], tree.visits[0, :options]
