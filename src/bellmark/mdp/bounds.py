"""How far some values can be from the optimal ones, from one backup of them. Every bound includes rounding."""

import math
from contextlib import suppress

import numpy as np

from bellmark.mdp import graphs, linear
from bellmark.mdp.dynamics import Array
from bellmark.mdp.problem import Backup, Problem, largest

# For the rounding of a bound's own few operations.
SAFETY = 1 + 1e-9


def error_of(problem: Problem, step: Backup) -> float:
    """A bound on |step.values - v*|."""
    if problem.gamma == 1:
        with suppress(linear.Singular):
            return SAFETY * _undiscounted(problem, step)
        return math.inf
    return _over_all_steps(problem, max(step.high, -step.low) + step.noise)


def centred(problem: Problem, step: Backup) -> tuple[float, float]:
    """MacQueen's bounds: the constant that brings `step.best` nearest to v*, and the error then."""
    gamma = problem.gamma
    shift = gamma / (1 - gamma) * (step.low + step.high) / 2
    return shift, _over_all_steps(problem, gamma * step.span / 2 + step.noise + problem.rounding.unit * abs(shift))


def _over_all_steps(problem: Problem, each: float) -> float:
    kept = 1 - problem.gamma - problem.rounding.unit
    return SAFETY * each / kept if kept > 0 else math.inf


def _undiscounted(problem: Problem, step: Backup) -> float:
    """An error of e in each step adds up to e times the steps to the end, whose role 1 / (1 - gamma) plays otherwise.

    Below: v - e w cannot exceed the quickest best policy's values, where w counts its steps. Above: v + e w is at
    least v* once no action can raise it, for which w must count the steps of the slowest among the nearly best actions.
    This needs every endless policy to lose without limit, which `total_reward` has made sure of.
    """
    model, owners, q = problem.model, problem.model.owners, problem.model.action_values(step.values, 1.0)
    policy = graphs.quickest(model, best_pairs(problem, step, q), step.greedy)
    if (counted := _steps(problem, policy)) is None:
        return math.inf
    steps, drops = counted
    below = _below(step, q[policy], steps, drops[policy])
    gains = q - step.values[owners] + step.noise + problem.rounding.unit * np.maximum(step.best[owners] - q, 0)
    each = 2 * max(float(gains.max()), 0.0)
    while (raising := gains > each * drops).any():
        slower = model.choose(np.where(raising, -drops, -np.inf))
        changed = np.where(raising[slower], slower, policy)
        if np.array_equal(changed, policy) or (counted := _steps(problem, changed)) is None:
            return math.inf
        policy, (steps, drops) = changed, counted
    return float(max(below, each * steps.max()))


def best_pairs(problem: Problem, step: Backup, q: Array) -> Array:
    """The mask of those that only rounding sets apart from the best."""
    return q >= step.best[problem.model.owners] - step.noise


def shortfall(problem: Problem, step: Backup, q: Array, policy: Array) -> float:
    """At gamma 1, the most by which following the policy can earn less than the values."""
    with suppress(linear.Singular):
        if (counted := _steps(problem, policy)) is not None:
            return _below(step, q[policy], counted[0], counted[1][policy])
    return math.inf


def _below(step: Backup, q: Array, steps: Array, drops: Array) -> float:
    return float((step.noise + (step.values - q).max(initial=0)) * steps.max() / drops.min())


def _steps(problem: Problem, policy: Array) -> tuple[Array, Array] | None:
    """The policy's mean steps to the end, and the least by which each pair brings them down."""
    model, process = problem.model, problem.model.following(policy)
    if not graphs.can_end(process).all():
        return None
    steps = linear.solve(process.matrix, np.ones(model.size))
    drops = steps[model.owners] - model.expected(steps) - 2 * problem.rounding.unit * largest(steps)
    return (steps, drops) if steps.min() > 0 and drops[policy].min() > 0.5 else None
