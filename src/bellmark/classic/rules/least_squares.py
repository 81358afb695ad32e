"""The batch methods: least-squares TD (Bradtke and Barto 1996) and LSPI (Lagoudakis and Parr 2003)."""

from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, active, active_count, value
from bellmark.core.errors import BellmarkError
from bellmark.core.native import jitted, native

MOST_WEIGHTS = 4_096
FIRST_FIT, MOST_ITERATIONS = 500, 8


class System(NamedTuple):
    """A w = b, over the flat weights."""

    matrix: np.ndarray
    vector: np.ndarray

    @classmethod
    def blank(cls, values: Values) -> System:
        if (size := values.weights.size) > MOST_WEIGHTS:
            raise BellmarkError(
                f"Least squares takes at most {MOST_WEIGHTS:,} weights, and these features need {size:,}. Lower "
                "resolution, or use linear-td or linear-sarsa."
            )
        return cls(np.zeros((size, size)), np.zeros(size))

    def solve_into(self, weights: np.ndarray, ridge: float) -> None:
        matrix = self.matrix + ridge * np.eye(weights.size)
        try:
            weights[:] = np.linalg.solve(matrix, self.vector).reshape(weights.shape)
        except np.linalg.LinAlgError:
            raise BellmarkError("The least-squares system is singular. Raise ridge.") from None


@jitted
def accumulate(
    system: System,
    values: Values,
    pair: tuple[int, int],
    next_pair: tuple[int, int],
    r: float,
    gamma: float,
    rho: float,
) -> None:
    """A += rho x (x - gamma x')^T, and b += rho r x"""
    actions = values.weights.shape[1]
    for k in range(active_count(values)):
        feature, amount = active(values, pair[0], k)
        row = system.matrix[feature * actions + pair[1]]
        system.vector[feature * actions + pair[1]] += rho * amount * r
        for j in range(active_count(values)):
            here, there = active(values, pair[0], j), active(values, next_pair[0], j)
            row[here[0] * actions + pair[1]] += rho * amount * here[1]
            row[there[0] * actions + next_pair[1]] -= rho * amount * gamma * there[1]


@jitted
def least_squares_td(actor: Actor, system: System, step: Step) -> None:
    accumulate(system, actor.values, (step.state, 0), (step.next_state, 0), step.reward, step.discount, step.ratio)


class LeastSquaresTD(Rule):
    learn, solves = staticmethod(least_squares_td), True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory = System.blank(values)

    def learned(self) -> np.ndarray:
        self.memory.solve_into(self.values.weights, self.options.ridge)
        return self.values.weights


class Samples(NamedTuple):
    """The newest steps of the run. Step t lies at t modulo their number."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    next_states: np.ndarray
    next_legal: np.ndarray


@jitted
def store(actor: Actor, samples: Samples, step: Step) -> None:
    place = actor.now[0].steps % len(samples.states)
    samples.states[place], samples.actions[place], samples.next_states[place] = step.state, step.action, step.next_state
    samples.rewards[place], samples.discounts[place] = step.reward, step.discount
    for action in range(len(step.next_legal)):
        samples.next_legal[place, action] = step.next_legal[action]


def evaluate_greedy(system: System, values: Values, samples: Samples, greedy: np.ndarray) -> None:
    """LSTD-Q: the system for the policy that is greedy on the present weights, whose actions go into `greedy`."""
    for t in range(len(greedy)):
        best, later = -np.inf, samples.next_states[t]
        for action in range(values.weights.shape[1]):
            if samples.next_legal[t, action] and value(values, later, action) > best:
                best, greedy[t] = value(values, later, action), action
        pair = samples.states[t], samples.actions[t]
        accumulate(system, values, pair, (later, greedy[t]), samples.rewards[t], samples.discounts[t], 1.0)


class PolicyIteration(Rule):
    """Acts on its last fit, and fits again whenever the run has grown by a quarter."""

    learn = staticmethod(store)

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        count, self._system = options.samples, System.blank(values)
        indices = [np.zeros(count, np.int64) for _ in range(3)]
        legal = np.zeros((count, values.weights.shape[1]), bool)
        self.memory = Samples(indices[0], indices[1], np.zeros(count), np.zeros(count), indices[2], legal)

    @staticmethod
    def slots(options: Options) -> int:
        return 2 * options.samples + 1  # A step that begins an episode has seen two states.

    def next_pause(self, steps: int) -> int:
        fit = FIRST_FIT
        while fit <= steps:
            fit += max(FIRST_FIT, fit // 4)
        return fit

    def pause(self, steps: int) -> None:
        system, greedy = self._system, np.zeros(min(steps, self.options.samples), np.int64)
        evaluate, policies = native(evaluate_greedy, system, self.values, self.memory, greedy), set()
        for _ in range(MOST_ITERATIONS):
            system.matrix[:] = system.vector[:] = 0
            evaluate(system, self.values, self.memory, greedy)
            if (policy := greedy.tobytes()) in policies:
                return
            policies.add(policy)
            system.solve_into(self.values.weights, self.options.ridge)
