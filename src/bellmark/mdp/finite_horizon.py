"""Backward induction: the best total over a fixed number of steps."""

import numpy as np

from bellmark.core import machine
from bellmark.mdp import bounds
from bellmark.mdp.convergence import Result, remember
from bellmark.mdp.dynamics import INDEX, Array
from bellmark.mdp.problem import Problem


def solve(problem: Problem, horizon: int, record: bool) -> tuple[Result, Array, Array]:
    """The values with all steps to go, those with one fewer, and the policy (horizon, states) of each step."""
    size = problem.model.size
    machine.require_memory(8 * horizon * size, f"A policy for each of {horizon:,} steps", "Shorten the horizon.")
    schedule, values, error = np.empty((horizon, size), INDEX), np.zeros(size), 0.0
    history = [values] if record else []
    for step in reversed(range(horizon)):
        later, (values, schedule[step]) = values, problem.sweep(values)
        error = (problem.gamma + problem.rounding.unit) * error + problem.rounding.of(later, values)
        if record:
            remember(history, values)
    return Result(values, bounds.SAFETY * error, horizon, history), later, schedule
