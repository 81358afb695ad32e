"""TD with gradient correction (Sutton et al. 2009), which converges off policy where plain TD can diverge."""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, step_size
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, add, dot, value
from bellmark.core.native import jitted


class Correction(NamedTuple):
    ratio: float
    # h: x.h estimates the TD error that is expected in a state.
    weights: np.ndarray


@jitted
def corrected(actor: Actor, correction: Correction, step: Step) -> None:
    """w += alpha rho (delta x - gamma x' x.h), and h += beta rho (delta - x.h) x"""
    values, size = actor.values, step.ratio * step_size(actor, step.state, 0)
    error = step.reward + step.discount * value(values, step.next_state, 0) - value(values, step.state, 0)
    expected = dot(values, correction.weights, step.state, 0)
    add(values, values.weights, step.state, 0, size * error)
    add(values, values.weights, step.next_state, 0, -size * step.discount * expected)
    add(values, correction.weights, step.state, 0, correction.ratio * size * (error - expected))


class Corrected(Rule):
    learn = staticmethod(corrected)

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory = Correction(options.correction_ratio, np.zeros_like(values.weights))
