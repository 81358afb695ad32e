"""Prioritised sweeping (Moore and Atkeson 1993): expected updates from the counted model, the most urgent first."""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step
from bellmark.classic.rules.counting import Counting, Model, count_step, expected_update, state_value
from bellmark.classic.settings import Options
from bellmark.classic.values import Values
from bellmark.core.native import jitted, scalars


class Queue(NamedTuple):
    """A heap of pairs from place 1, in which a pair's priority can rise."""

    size: np.ndarray
    heap: np.ndarray
    # For each pair: its place, or 0; and how far off its value may be.
    places: np.ndarray
    priorities: np.ndarray


class Sweeps(NamedTuple):
    model: Model
    queue: Queue
    planning: int
    least_priority: float


@jitted
def rise(queue: Queue, pair: int, place: int) -> None:
    while place > 1 and queue.priorities[queue.heap[place // 2]] < queue.priorities[pair]:
        queue.heap[place] = queue.heap[place // 2]
        queue.places[queue.heap[place]], place = place, place // 2
    queue.heap[place], queue.places[pair] = pair, place


@jitted
def urge(queue: Queue, pair: int, amount: float, least: float) -> None:
    queue.priorities[pair] += amount
    if queue.places[pair]:
        rise(queue, pair, queue.places[pair])
    elif queue.priorities[pair] > least:
        queue.size[0].pairs += 1
        rise(queue, pair, queue.size[0].pairs)


@jitted
def pop(queue: Queue) -> int:
    top, place, last = queue.heap[1], 1, queue.heap[queue.size[0].pairs]
    queue.size[0].pairs = size = queue.size[0].pairs - 1
    while 2 * place <= size:
        child = 2 * place
        child += child < size and queue.priorities[queue.heap[child + 1]] > queue.priorities[queue.heap[child]]
        queue.heap[place] = queue.heap[child]
        queue.places[queue.heap[place]], place = place, child
    if size:
        rise(queue, last, place)
    queue.places[top], queue.priorities[top] = 0, 0.0
    return top


@jitted
def back_up(actor: Actor, sweeps: Sweeps, state: int, action: int) -> None:
    """Updates a pair. Then whatever leads to its state is urged, by its share of the change in that state's value."""
    model, table = sweeps.model, actor.values.weights
    before = state_value(actor, table, state)
    expected_update(actor, model, table, state, action)
    change = actor.habits.gamma * abs(state_value(actor, table, state) - before)
    place = model.into[state] if change > 0 else 0
    while place:
        outcome = model.outcomes[place]
        share = outcome.count / model.tries[outcome.state, outcome.action]
        urge(sweeps.queue, outcome.state * model.first.shape[1] + outcome.action, share * change, sweeps.least_priority)
        place = outcome.rival


@jitted
def prioritised(actor: Actor, sweeps: Sweeps, step: Step) -> None:
    count_step(sweeps.model, step)
    state, action = step.state, step.action
    for left in range(sweeps.planning, -1, -1):
        back_up(actor, sweeps, state, action)
        if not left or not sweeps.queue.size[0].pairs:
            break
        state, action = divmod(pop(sweeps.queue), sweeps.model.first.shape[1])


class Prioritised(Counting):
    learn = staticmethod(prioritised)

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        pairs = values.weights.size
        queue = Queue(
            scalars(pairs=np.int64), np.zeros(pairs + 1, np.int64), np.zeros(pairs, np.int64), np.zeros(pairs)
        )
        self.memory = Sweeps(self.new_model(), queue, options.planning, options.least_priority)
