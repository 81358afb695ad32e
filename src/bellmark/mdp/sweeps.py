"""The Bellman backup, and the orders in which states can receive it. `model` is always a `Dynamics`."""

import heapq
from typing import Any

import numpy as np

from bellmark.core.kernels import inlined, kernel

Array = np.ndarray


@inlined
def action_value(model: Any, pair: int, gamma: float, values: Array) -> float:
    """q(s, a) = r(s, a) + gamma sum_s' p(s' | s, a) v(s')"""
    expected = 0.0
    for entry in range(model.first_entry[pair], model.first_entry[pair + 1]):
        expected += model.probabilities[entry] * values[model.successors[entry]]
    return model.rewards[pair] + gamma * expected


@inlined
def best_action(model: Any, state: int, gamma: float, values: Array) -> tuple[float, Any]:
    """max_a q(s, a), and the first pair that has it."""
    best, choice = -np.inf, model.first_pair[state]
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        value = action_value(model, pair, gamma, values)
        if value > best:
            best, choice = value, np.uint32(pair)
    return best, choice


@kernel
def action_values(start: int, stop: int, model: Any, gamma: float, values: Array, q: Array) -> None:
    for pair in range(start, stop):
        q[pair] = action_value(model, pair, gamma, values)


@kernel
def synchronous(start: int, stop: int, model: Any, gamma: float, values: Array, best: Array, greedy: Array) -> None:
    for state in range(start, stop):
        best[state], greedy[state] = best_action(model, state, gamma, values)


@kernel
def pruned(
    start: int,
    stop: int,
    model: Any,
    gamma: float,
    values: Array,
    known: tuple[Array, float],
    best: Array,
    greedy: Array,
) -> None:
    """A synchronous sweep that tries `greedy` first, and skips the pairs that cannot beat it.

    `known` is (ceilings, rise): no pair's value is above its ceiling plus the rise. It keeps the ceilings up to date.
    """
    ceilings, rise = known
    for state in range(start, stop):
        first = choice = greedy[state]
        most = action_value(model, first, gamma, values)
        ceilings[first] = most - rise
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            if ceilings[pair] + rise > most and pair != first:
                value = action_value(model, pair, gamma, values)
                ceilings[pair] = value - rise
                if value > most:
                    most, choice = value, np.uint32(pair)
        best[state], greedy[state] = most, choice


@kernel
def in_place(model: Any, gamma: float, values: Array, order: Array, greedy: Array) -> None:
    for state in order:
        values[state], greedy[state] = best_action(model, state, gamma, values)


@kernel
def prioritised(model: Any, gamma: float, values: Array, errors: Array, incoming: tuple[Array, Array, Array]) -> None:
    """As many backups as there are states, each of the one whose Bellman error may be largest.

    `errors` begins as those errors. `incoming` is the sparse matrix of each state's predecessors.
    """
    first, predecessors, weights = incoming
    queue = [(-errors[state], np.int64(state)) for state in range(len(values))]
    heapq.heapify(queue)
    backups = 0
    while queue and backups < len(values):
        priority, state = heapq.heappop(queue)
        if -priority != errors[state]:  # It has been queued again since.
            continue
        best, _ = best_action(model, int(state), gamma, values)
        change = abs(best - values[state])
        values[state], errors[state] = best, 0.0
        backups += 1
        if change > 0:
            for entry in range(first[state], first[state + 1]):
                before = np.int64(predecessors[entry])
                errors[before] += gamma * weights[entry] * change
                heapq.heappush(queue, (-errors[before], before))


@kernel
def trials(model: Any, gamma: float, values: Array, starts: Array, draws: Array, settled: float) -> None:
    """One backup for each draw, along greedy episodes that begin at `starts` in turn.

    An episode is left where it ends, or where the backup changes the value by no more than `settled`.
    """
    begun, state = 1, np.int64(starts[0])
    for draw in draws:
        best, pair = best_action(model, int(state), gamma, values)
        change, values[state] = abs(best - values[state]), best
        first, stop = model.first_entry[pair], model.first_entry[pair + 1]
        if change <= settled or first == stop:
            if begun == len(starts):
                return
            begun, state = begun + 1, np.int64(starts[begun])
            continue
        left = draw
        for entry in range(first, stop):
            state = np.int64(model.successors[entry])
            left -= model.probabilities[entry]
            if left < 0:
                break
