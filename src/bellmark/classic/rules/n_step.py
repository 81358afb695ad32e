"""n-step TD and n-step Sarsa, on policy or by importance sampling (Sutton and Barto, chapter 7)."""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, move_toward
from bellmark.classic.rules.one_step import sarsa
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, value
from bellmark.core.native import jitted


class Recent(NamedTuple):
    """An episode's last steps. Step t lies at t modulo their number."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    ratios: np.ndarray

    @classmethod
    def blank(cls, steps: int) -> Recent:
        return cls(np.zeros(steps, np.int64), np.zeros(steps, np.int64), np.zeros(steps), np.zeros(steps))


@jitted
def keep(recent: Recent, step: Step) -> int:
    place = step.time % len(recent.states)
    recent.states[place], recent.actions[place] = step.state, step.action
    recent.rewards[place], recent.ratios[place] = step.reward, step.ratio
    return place


@jitted
def n_step(actor: Actor, recent: Recent, step: Step) -> None:
    """Updates the step that is now n back; and at the end of an episode, all those after it."""
    keep(recent, step)
    n, gamma = len(recent.states), actor.habits.gamma
    oldest = step.time + 1 - n
    for first in range(max(oldest, 0), step.time + 1 if step.ended else oldest + 1):
        target, ratio = 0.0 if step.terminated else value(actor.values, step.next_state, step.next_action), 1.0
        for later in range(step.time, first - 1, -1):
            target, ratio = recent.rewards[later % n] + gamma * target, ratio * recent.ratios[later % n]
        move_toward(actor, recent.states[first % n], recent.actions[first % n], target, ratio)


class NStep(Rule):
    looks_ahead = True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.learn, self.memory = (n_step, Recent.blank(options.n_step)) if options.n_step > 1 else (sarsa, ())

    @staticmethod
    def slots(options: Options) -> int:
        return options.n_step + 1
