"""Each rule turns a state's action values into a chance for each action. Illegal ones get none, and ties share."""

import math

import numpy as np

from bellmark.core.draws import below, pick, uniform
from bellmark.core.native import jitted

Array = np.ndarray
EPSILON_GREEDY, SOFTMAX, UCB = range(3)
# Greedy play is epsilon-greedy at 0. Optimism is in the values that a learner starts from.
RULES = {"greedy": EPSILON_GREEDY, "epsilon-greedy": EPSILON_GREEDY, "softmax": SOFTMAX, "ucb": UCB}


@jitted
def best_value(values: Array, legal: Array) -> float:
    best = -np.inf
    for action in range(len(values)):
        value = values[action] if legal[action] else -np.inf
        best = value if value > best else best
    return best


@jitted
def greedy_chance(values: Array, legal: Array, action: int) -> float:
    best, ties = best_value(values, legal), 0
    for other in range(len(values)):
        ties += legal[other] & (values[other] >= best)
    return 1 / ties if values[action] >= best else 0.0


@jitted
def epsilon_greedy(values: Array, legal: Array, epsilon: float, chances: Array) -> None:
    """`values` may be `chances` itself. A NaN ties with the best, so that a diverged learner still acts legally."""
    best, options, ties = best_value(values, legal), 0, 0
    for action in range(len(values)):
        options += legal[action]
        ties += legal[action] & (not values[action] < best)
    spread, shared = epsilon / options, (1 - epsilon) / ties
    for action in range(len(values)):
        chances[action] = legal[action] * (spread + shared * (not values[action] < best))


@jitted
def epsilon_greedy_action(values: Array, legal: Array, epsilon: float, stream: Array, room: Array) -> int:
    """One draw from `epsilon_greedy`, in half the time, since it works out no chances unless actions tie."""
    if uniform(stream) < epsilon:
        action = below(stream, len(values))
        while not legal[action]:
            action = below(stream, len(values))
        return action
    best, second, choice = -np.inf, -np.inf, 0
    for action in range(len(values)):
        value = values[action] if legal[action] else -np.inf
        lower = value if value < best else best
        second = lower if lower > second else second
        choice, best = action if value > best else choice, value if value > best else best
    if second == best:
        epsilon_greedy(values, legal, 0.0, room)
        return pick(room, uniform(stream))
    return choice


@jitted
def softmax(values: Array, legal: Array, temperature: float, chances: Array) -> None:
    best, total = best_value(values, legal), 0.0
    for action in range(len(values)):
        gap = values[action] - best
        chances[action] = legal[action] * (math.exp(gap / temperature) if gap < 0 else 1.0)
        total += chances[action]
    for action in range(len(values)):
        chances[action] /= total


@jitted
def upper_confidence(values: Array, legal: Array, counts: Array, confidence: float, chances: Array) -> None:
    """Greedy on Q + c sqrt(ln N(s) / N(s, a)), with untried actions first (Auer et al. 2002)."""
    total = 0.0
    for action in range(len(values)):
        total += counts[action]
    spread = math.log(max(total, 1.0))
    for action in range(len(values)):
        bonus = confidence * math.sqrt(spread / counts[action]) if counts[action] > 0 else np.inf
        chances[action] = values[action] + bonus
    epsilon_greedy(chances, legal, 0.0, chances)


@jitted
def explore(rule: int, level: float, values: Array, legal: Array, counts: Array, chances: Array) -> None:
    """`level` is the rule's epsilon, temperature or confidence."""
    if rule == EPSILON_GREEDY:
        epsilon_greedy(values, legal, level, chances)
    elif rule == SOFTMAX:
        softmax(values, legal, level, chances)
    else:
        upper_confidence(values, legal, counts, level, chances)


def choose_each(
    rule: int, level: float, values: Array, legal: Array, counts: Array, draws: Array, chances: Array, actions: Array
) -> None:
    """For a batch: `values`, `legal` and `counts` are (batch, actions), and `chances` is room for one row."""
    for row in range(len(values)):
        explore(rule, level, values[row], legal[row], counts[row], chances)
        actions[row] = pick(chances, draws[row])


def chances_of(rule: str, level: float, values: Array, legal: Array) -> Array:
    """For a trained agent, which counts no visits: UCB is then greedy."""
    chances = np.empty(len(values))
    explore(RULES[rule], level, values, legal, np.ones(len(values)), chances)
    return chances
