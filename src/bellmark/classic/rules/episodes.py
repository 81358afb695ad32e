"""Learning from whole episodes: Monte Carlo (Sutton and Barto, chapter 5) and the lambda return (chapter 12).

Monte Carlo is the lambda return at 1. An episode that was cut short takes the value of where it stopped for the rest.
"""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, step_size
from bellmark.classic.rules.n_step import Recent, keep
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, add, value
from bellmark.core.native import jitted

# A product of ratios can pass what a float holds.
HEAVIEST = 1e280


class Episode(NamedTuple):
    recent: Recent
    trace_decay: float
    offline: bool
    recency: float
    # For each step: its return, and its value before any of the episode's updates.
    returns: np.ndarray
    before: np.ndarray
    # Shaped like the table, or empty if not needed: the weight of the returns in each mean, and each first visit.
    totals: np.ndarray
    firsts: np.ndarray


@jitted
def whole_returns(actor: Actor, episode: Episode, step: Step) -> None:
    recent, values, blend = episode.recent, actor.values, episode.trace_decay
    steps = keep(recent, step) + 1
    if not step.ended and steps < len(recent.states):
        return

    # G = R + gamma ((1 - lambda) v(S') + lambda G'), from the end
    following = later = 0.0 if step.terminated else value(values, step.next_state, step.next_action)
    for t in range(steps - 1, -1, -1):
        later = recent.rewards[t] + actor.habits.gamma * ((1 - blend) * following + blend * later)
        following = value(values, recent.states[t], recent.actions[t])
        episode.returns[t], episode.before[t] = later, following
        recent.ratios[t] *= recent.ratios[t + 1] if t + 1 < steps else 1.0
        if episode.firsts.size:
            episode.firsts[recent.states[t], recent.actions[t]] = t

    for t in range(steps):
        state, action, weight = recent.states[t], recent.actions[t], recent.ratios[t]
        if weight == 0 or (episode.firsts.size and episode.firsts[state, action] != t):
            continue
        if episode.totals.size:  # The mean, which off policy is weighted importance sampling.
            weight = min(weight, HEAVIEST)
            episode.totals[state, action] += weight
            size = weight * (1 + episode.recency) / (episode.totals[state, action] + episode.recency * weight)
        else:
            size = weight * step_size(actor, state, action)
        estimate = episode.before[t] if episode.offline else value(values, state, action)
        add(values, values.weights, state, action, size * (episode.returns[t] - estimate))


class Returns(Rule):
    learn, looks_ahead = staticmethod(whole_returns), True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        steps, shape = options.longest_episode, values.weights.shape
        totals = np.zeros(shape if options.step_size is None else (0, 0))
        if values.weights.any() and not (options.predicts and options.initial_value):
            totals += 1  # Or the first return would erase the optimism, or another run's values.
        firsts = np.zeros(shape if options.visits == "first" else (0, 0), np.int32)
        room = np.zeros(steps), np.zeros(steps)
        self.memory = Episode(
            Recent.blank(steps), options.trace_decay, options.offline, options.recency, *room, totals, firsts
        )

    @staticmethod
    def slots(options: Options) -> int:
        return options.longest_episode + 1
