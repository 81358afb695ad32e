"""Gamma 1: making sure that the total reward exists, and picking tied actions that finish.

The methods and the bound need a model in which some policy always ends and every endless one loses without limit.
Loops that pay nothing are collapsed into single states, which may stop for 0. Any other obstacle is an error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.mdp import average_reward, bounds, graphs
from bellmark.mdp.convergence import Result, Stopping, converge
from bellmark.mdp.dynamics import Array
from bellmark.mdp.methods import Method
from bellmark.mdp.problem import Problem

MEND = "Use a gamma below 1, a horizon or the average reward."


def solve(
    problem: Problem, method: Method, stopping: Stopping, start: Array | None, name: Callable[[Array], str]
) -> Result:
    """`name` lists the states in a mask."""
    model = problem.model
    idle = graphs.end_components(model, model.rewards == 0)
    merged, numbers, origins = graphs.collapse(model, idle, np.zeros(idle.labels.max() + 1))
    posed = replace(problem, model=merged)
    _check_total_exists(posed, lambda mask: name(mask[numbers]))
    result = converge(posed, method(posed, start if merged is model else None), stopping)
    policy = _policy(posed, result, origins < 0, max(stopping.tolerance, min(result.error_bound, 1e-6)))
    if merged is not model:
        # Within a loop, steer to the state that has the chosen way out; or keep to the loop, if that is the choice.
        chosen = origins[policy]
        targets = idle.inside & (chosen < 0)[numbers[model.owners]]
        targets[chosen[chosen >= 0]] = True
        policy, _ = graphs.towards(model, targets, idle.inside)
    history = [values[numbers] for values in result.history]
    return replace(result, values=result.values[numbers], history=history, policy=policy)


def _check_total_exists(problem: Problem, name: Callable[[Array], str]) -> None:
    model = problem.model
    if (found := _best_loop(problem)) is not None:
        loop, gains = found
        states = name(loop)
        raise BellmarkError(
            f"At gamma 1 the total is unbounded: the loop through {states} gains on every lap and never ends. {MEND}"
            if gains
            else f"At gamma 1 the total has no limit: the loop through {states} never ends, and its gains and losses "
            f"cancel without settling. {MEND}"
        )
    if not (ends := graphs.can_end(model)).all():
        who = "the policy never ends" if len(model.rewards) == model.size else "no policy ever ends"
        raise BellmarkError(f"At gamma 1 the total is unbounded: {who} from {name(~ends)}. {MEND}")


def _policy(problem: Problem, result: Result, stays: Array, allowance: float) -> Array:
    """The policy that the bound vouches for, unless it rests where one that provably does as well would finish.

    Actions that tie to within the bound are not enough: a policy made of them can lose that much at every step.
    """
    model, step = problem.model, problem.backup(result.values)
    q = model.action_values(result.values, 1.0)
    best = bounds.best_pairs(problem, step, q)
    policy = graphs.quickest(model, best, step.greedy)
    resting = stays & (np.diff(model.first_pair) > 1)[model.owners]
    if resting[policy].any():
        finishing = graphs.quickest(model, best & ~resting, policy)
        if (
            resting[finishing].sum() < resting[policy].sum()
            and bounds.shortfall(problem, step, q, finishing) <= allowance
        ):
            return finishing
    return policy


def _best_loop(problem: Problem) -> tuple[Array, bool] | None:
    """The states of an endless loop that does not lose, if there is one, and whether it surely gains."""
    model, paying = problem.model, problem.model.rewards > 0
    if not paying.any():
        return None
    components = graphs.end_components(model, np.ones(len(paying), bool))
    suspect = np.isin(components.labels, components.labels[model.owners[components.inside & paying]])
    if not suspect.any():
        return None
    loops = replace(problem, model=model.keeping(components.inside & suspect[model.owners]))
    result, _, policy = average_reward.solve(loops, Stopping(0.0))
    classes = average_reward.Classes.of(loops.model.following(policy)).labels
    gains = np.where(suspect & (classes >= 0), result.values, -np.inf)
    if gains.max() < -result.error_bound:
        return None
    return classes == classes[gains.argmax()], bool(gains.max() > result.error_bound)
