"""The one-step rules (Sutton and Barto, chapter 6). They differ only in what they take the next state to be worth."""

from typing import Any, NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, move_toward, step_size
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, each_value, is_table, value
from bellmark.core.draws import below
from bellmark.core.native import jitted
from bellmark.exploration.rules import best_value, epsilon_greedy_action


@jitted
def sarsa(actor: Actor, _: Any, step: Step) -> None:
    """R + gamma Q(S', A'). With one value for each state, this is TD(0)."""
    target = step.reward + step.discount * value(actor.values, step.next_state, step.next_action)
    move_toward(actor, step.state, step.action, target, step.ratio)


@jitted
def expected_sarsa(actor: Actor, _: Any, step: Step) -> None:
    """R + gamma sum of pi(a | S') Q(S', a)"""
    expected = 0.0
    for action in range(len(actor.chances)):
        expected += actor.chances[action] * value(actor.values, step.next_state, action)
    move_toward(actor, step.state, step.action, step.reward + step.discount * expected, 1.0)


@jitted
def greedy_target(actor: Actor, reward: float, discount: float, next_state: int, legal: np.ndarray) -> float:
    """R + gamma max Q(S', a)"""
    if is_table(actor.values):
        return reward + discount * best_value(actor.values.weights[next_state], legal)
    each_value(actor.values, next_state, actor.room)
    return reward + discount * best_value(actor.room, legal)


@jitted
def q_learning(actor: Actor, _: Any, step: Step) -> None:
    target = greedy_target(actor, step.reward, step.discount, step.next_state, step.next_legal)
    move_toward(actor, step.state, step.action, target, 1.0)


class Twins(NamedTuple):
    # (2, states, actions). The agent's own table is their mean.
    tables: np.ndarray


@jitted
def double_q(actor: Actor, twins: Twins, step: Step) -> None:
    """One table picks the next action and the other values it, so luck in one is not taken for merit."""
    side = below(actor.stream, 2)
    one, other, pair = twins.tables[side], twins.tables[1 - side], (step.state, step.action)
    best = epsilon_greedy_action(one[step.next_state], step.next_legal, 0.0, actor.stream, actor.room)
    target = step.reward + step.discount * other[step.next_state, best]
    one[pair] += step_size(actor, step.state, step.action) * (target - one[pair])
    actor.values.weights[pair] = (one[pair] + other[pair]) / 2


class ExpectedSarsa(Rule):
    learn, looks_ahead, needs_chances = staticmethod(expected_sarsa), True, True


class QLearning(Rule):
    learn = staticmethod(q_learning)


class DoubleQ(Rule):
    learn = staticmethod(double_q)

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory = Twins(np.stack([values.weights] * 2))
