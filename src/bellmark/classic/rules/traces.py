"""Eligibility traces: TD(lambda), Sarsa(lambda) and Watkins's Q(lambda) (Sutton and Barto, chapter 12).

Only the live traces are kept, in a list, so a step costs the same in a table of any size.
"""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, step_size
from bellmark.classic.rules.one_step import greedy_target
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, active, active_count, value
from bellmark.core.native import jitted, scalars


class Live(NamedTuple):
    trace_decay: float
    least_trace: float
    replacing: bool
    offline: bool
    list: np.ndarray
    # For each live trace: its place in the flat weights, its size, its step size at the last visit, and its updates
    # that wait for the episode's end.
    entries: np.ndarray
    sizes: np.ndarray
    rates: np.ndarray
    waiting: np.ndarray
    # For each weight: 1 more than its place in the list, or 0.
    places: np.ndarray

    @classmethod
    def blank(cls, options: Options, size: int) -> Live:
        return cls(
            options.trace_decay,
            options.least_trace,
            options.traces == "replacing",
            options.offline,
            scalars(length=np.int64),
            entries=np.zeros(size, np.uint32),
            sizes=np.zeros(size),
            rates=np.zeros(size),
            waiting=np.zeros(size),
            places=np.zeros(size, np.uint32),
        )


@jitted
def clear(live: Live) -> None:
    for place in range(live.list[0].length):
        live.places[live.entries[place]] = 0
    live.list[0].length = 0


@jitted
def mark(live: Live, values: Values, state: int, action: int, rate: float, times: float) -> None:
    """z += times x(S, A), or z = x(S, A) if replacing"""
    for k in range(active_count(values)):
        feature, amount = active(values, state, k)
        entry = feature * values.weights.shape[1] + action
        if not live.places[entry]:
            place = live.list[0].length
            live.entries[place], live.sizes[place], live.waiting[place] = entry, 0.0, 0.0
            live.places[entry] = live.list[0].length = place + 1
        place = live.places[entry] - 1
        live.sizes[place] = amount if live.replacing else live.sizes[place] + times * amount
        live.rates[place] = rate


@jitted
def mark_dutch(live: Live, values: Values, state: int, rate: float) -> None:
    """z += (1 - alpha z.x) x, for v(s). However long an episode stays in one state, no update then overshoots."""
    overlap = 0.0
    for k in range(active_count(values)):
        feature, amount = active(values, state, k)
        place = live.places[feature * values.weights.shape[1]]
        overlap += amount * live.sizes[place - 1] if place else 0.0
    mark(live, values, state, 0, rate, 1 - rate * overlap)


@jitted
def traced(actor: Actor, live: Live, step: Step) -> None:
    values = actor.values
    if actor.habits.greedy_target:
        target = greedy_target(actor, step.reward, step.discount, step.next_state, step.next_legal)
    else:
        target = step.reward + step.discount * value(values, step.next_state, step.next_action)
    error = target - value(values, step.state, step.action)
    if step.time == 0:
        clear(live)
    mark(live, values, step.state, step.action, step_size(actor, step.state, step.action), 1.0)
    follow_traces(actor, live, step, error)


@jitted
def follow_traces(actor: Actor, live: Live, step: Step, error: float) -> None:
    """w += alpha delta z, and then z *= gamma lambda"""
    values, habits, weights = actor.values, actor.habits, actor.values.weights.flat
    importance, fading = step.ratio if habits.predicts else 1.0, habits.gamma * live.trace_decay
    if habits.greedy_target and step.ratio == 0:
        fading = 0.0  # What follows an exploring action says nothing about the greedy policy.
    least = live.least_trace * (np.sqrt(actor.now[0].largest_square / active_count(values)) or 1.0)
    kept = 0
    for place in range(live.list[0].length):
        entry, size, rate = live.entries[place], importance * live.sizes[place], live.rates[place]
        if live.offline:
            live.waiting[place] += rate * error * size
            weights[entry] += live.waiting[place] if step.ended else 0.0
        else:
            weights[entry] += rate * error * size
        stays = live.offline | (abs(size * fading) > least)
        live.entries[kept], live.sizes[kept], live.rates[kept] = entry, size * fading, rate
        live.places[entry] = (kept + 1) * stays
        kept += stays
    live.list[0].length = kept


class Traces(Rule):
    learn, looks_ahead = staticmethod(traced), True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory = Live.blank(options, values.weights.size)

    def traces(self) -> np.ndarray:
        live, sizes = slice(int(self.memory.list["length"][0])), np.zeros(self.values.weights.shape)
        sizes.flat[self.memory.entries[live]] = self.memory.sizes[live]
        return sizes
