"""What a deterministic policy is worth from the start, quickly enough to ask hundreds of times in a run.

Only the states that it reaches count, so one that never ends from somewhere else still has a value at gamma 1.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.kernels import kernel
from bellmark.mdp import linear
from bellmark.mdp.dynamics import Array, Dynamics

DENSE_UP_TO = 120


class Edges(NamedTuple):
    """Transitions between places in the order of reaching. Those into a place are linked from `newest`."""

    sources: Array
    targets: Array
    chances: Array
    older: Array
    newest: Array


def start_value(model: Dynamics, policy: Array, start: Array, gamma: float) -> tuple[float | None, Array]:
    """The value, or None if the total is unbounded; and the states reached. `policy` is a pair for each state."""
    starts, most = np.flatnonzero(start), len(model.successors)
    order, places = np.empty(model.size, np.int64), np.full(model.size, -1)
    order[: len(starts)], places[starts] = starts, np.arange(len(starts))
    links = np.empty((3, most), np.int64)
    edges = Edges(links[0], links[1], np.empty(most), links[2], np.full(model.size, -1))
    size, count = _follow(model, policy, order, places, len(starts), edges)
    reached, rewards = order[:size], model.rewards[policy[order[:size]]]
    rows, columns, chances = edges.sources[:count], edges.targets[:count], edges.chances[:count]
    if gamma == 1:
        paying = rewards != 0
        _spread_back(edges, paying, places)
        leaving = ~paying
        _spread_back(edges, leaving, places)
        if not leaving.all():
            return None, reached
        chances = chances * paying[rows]  # Where nothing more is paid, the episode is as good as over.
    if size <= DENSE_UP_TO:
        system = np.bincount(rows * size + columns, -gamma * chances, size * size).astype(float)
        system[:: size + 1] += 1
        values = np.linalg.solve(system.reshape(size, size), rewards)
    else:
        values = linear.solve(sparse.csr_array((chances, (rows, columns)), shape=(size, size)), rewards, gamma)
    return float(start[reached] @ values), reached


@kernel
def _follow(model: Dynamics, policy: Array, order: Array, places: Array, size: int, edges: Edges) -> tuple[int, int]:
    """Adds to the first `size` states in `order` all that they lead to. Returns the number of states and of edges."""
    place = count = 0
    while place < size:
        pair = policy[order[place]]
        for entry in range(model.first_entry[pair], model.first_entry[pair + 1]):
            successor = model.successors[entry]
            if places[successor] < 0:
                order[size], places[successor] = successor, size
                size += 1
            target = places[successor]
            edges.sources[count], edges.targets[count], edges.chances[count] = place, target, model.probabilities[entry]
            edges.older[count], edges.newest[target] = edges.newest[target], count
            count += 1
        place += 1
    return size, count


@kernel
def _spread_back(edges: Edges, marked: Array, waiting: Array) -> None:
    """Marks whatever leads to a marked place. `waiting` is room for them all."""
    count = 0
    for place in range(len(marked)):
        if marked[place]:
            waiting[count] = place
            count += 1
    while count:
        count -= 1
        edge = edges.newest[waiting[count]]
        while edge >= 0:
            if not marked[edges.sources[edge]]:
                marked[edges.sources[edge]], waiting[count] = True, edges.sources[edge]
                count += 1
            edge = edges.older[edge]
