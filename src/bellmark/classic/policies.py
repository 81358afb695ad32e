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
from bellmark.envs.actions import Ranges
from bellmark.exploration.rules import softmax

Array = np.ndarray
# In halves of an action's range. An output of 0 gives the first.
FIRST_DEVIATION, LEAST_DEVIATION, MOST_DEVIATION = 0.6, 0.02, 1.5
# Deviations move slowly, or they would shrink to nothing before the means had arrived.
DEVIATION_UNIT = 0.5


class Policy(NamedTuple):
    """The weights' columns are v(s), then the policy's outputs, then any weights of the advantage."""

    # A Gaussian's `output_limits`, and empty for a softmax.
    limits: Array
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


def output_limits(actions: Ranges) -> Array:
    """(2, outputs). A mean beyond a bound would be clipped at every draw, with no gradient by which to come back."""
    deviations = np.log(np.array([[LEAST_DEVIATION], [MOST_DEVIATION]]) / FIRST_DEVIATION)
    return np.hstack([actions.limits, deviations.repeat(actions.width, axis=1)])


@jitted
def gaussian_of(outputs: Array, number: int) -> tuple[float, float]:
    return outputs[number], FIRST_DEVIATION * math.exp(outputs[len(outputs) // 2 + number])


@jitted
def draw_action(actor: Actor, policy: Policy, state: int, legal: Array) -> None:
    now, outputs, score = actor.now[0], policy.outputs, policy.scores[state]
    for output in range(len(outputs)):
        outputs[output] = value(actor.values, state, 1 + output)
    for output in range(policy.limits.shape[1]):
        excess = outputs[output] - min(max(outputs[output], policy.limits[0, output]), policy.limits[1, output])
        if excess:
            outputs[output] -= excess
            add(actor.values, actor.values.weights, state, 1 + output, -excess / now.largest_square)
    now.action = 0
    if not len(policy.amounts):
        softmax(outputs, legal, 1.0, actor.chances)
        now.action = pick(actor.chances, uniform(actor.stream))
        softmax_score(actor.chances, now.action, score)
    for number in range(len(policy.amounts)):
        mean, deviation = gaussian_of(outputs, number)
        policy.amounts[number] = mean + deviation * normal(actor.stream)
        score[number], score[len(outputs) // 2 + number] = gaussian_score(policy.amounts[number], mean, deviation)
        policy.units[state, number], policy.units[state, len(outputs) // 2 + number] = deviation, DEVIATION_UNIT
