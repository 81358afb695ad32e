"""Linear policies and their score functions (Sutton and Barto, sections 13.1 and 13.7).

A policy has outputs h = theta x(s): a preference for each action; or for each number of a continuous action a mean, and
after all the means, the logs of the deviations. A score here is d log pi(a) / dh, so the gradient in theta is that
times x(s).
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor
from bellmark.classic.values import add, value
from bellmark.core.draws import normal, pick, uniform
from bellmark.core.native import jitted
from bellmark.exploration.rules import softmax

Array = np.ndarray
# In halves of an action's range. An output of 0 gives the first.
FIRST_DEVIATION, LEAST_DEVIATION, MOST_DEVIATION = 0.6, 0.02, 1.5
LOWEST_OUTPUT, HIGHEST_OUTPUT = math.log(LEAST_DEVIATION / FIRST_DEVIATION), math.log(MOST_DEVIATION / FIRST_DEVIATION)


class Policy(NamedTuple):
    """The weights' columns are v(s), then the policy's outputs, then any weights of the advantage."""

    is_gaussian: bool
    # Room for the outputs of one state; and the last continuous action.
    outputs: Array
    amounts: Array
    # (slots, outputs): the score of the action chosen in each of the last states, and the unit of each output there.
    scores: Array
    units: Array


@jitted
def softmax_score(chances: Array, action: int, score: Array) -> None:
    """1 for the action taken, less each action's chance."""
    for other in range(len(chances)):
        score[other] = (other == action) - chances[other]


@jitted
def gaussian_score(amount: float, mean: float, deviation: float) -> tuple[float, float]:
    """For the mean, and for the log of the deviation."""
    distance = (amount - mean) / deviation
    return distance / deviation, distance * distance - 1


@jitted
def limited(outputs: Array, output: int) -> float:
    """A mean beyond the bounds would be clipped at every draw, and so have no gradient by which to come back."""
    if 2 * output < len(outputs):
        return min(max(outputs[output], -1.0), 1.0)
    return min(max(outputs[output], LOWEST_OUTPUT), HIGHEST_OUTPUT)


@jitted
def gaussian_of(outputs: Array, number: int) -> tuple[float, float]:
    return limited(outputs, number), FIRST_DEVIATION * math.exp(limited(outputs, len(outputs) // 2 + number))


@jitted
def draw_action(actor: Actor, policy: Policy, state: int, legal: Array) -> None:
    now, outputs, score = actor.now[0], policy.outputs, policy.scores[state]
    for output in range(len(outputs)):
        outputs[output] = value(actor.values, state, 1 + output)
    for output in range(2 * len(policy.amounts)):
        excess = outputs[output] - limited(outputs, output)
        if excess:  # The weights are held to the limits too.
            add(actor.values, actor.values.weights, state, 1 + output, -excess / now.largest_square)
    now.action = 0
    if not policy.is_gaussian:
        softmax(outputs, legal, 1.0, actor.chances)
        now.action = pick(actor.chances, uniform(actor.stream))
        softmax_score(actor.chances, now.action, score)
    for number in range(len(policy.amounts)):
        mean, deviation = gaussian_of(outputs, number)
        policy.amounts[number] = mean + deviation * normal(actor.stream)
        score[number], score[len(outputs) // 2 + number] = gaussian_score(policy.amounts[number], mean, deviation)
        policy.units[state, number] = deviation
