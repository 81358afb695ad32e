"""Gamma 1: making sure that the total reward exists, and picking tied actions that finish.

The methods and the bound need a model in which some policy always ends and every endless one loses without limit.
Loops that pay nothing are collapsed into single states, which may stop for 0. Any other obstacle is an error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.mdp import average_reward, graphs
from bellmark.mdp.convergence import Stopping
from bellmark.mdp.dynamics import Array, Dynamics
from bellmark.mdp.problem import Problem

MEND = "Use a gamma below 1, a horizon or the average reward."


def well_posed(problem: Problem, name: Callable[[Array], str], evaluating: bool) -> tuple[Problem, Array]:
    """An equivalent problem that the methods can solve, and each state's number in it. `name` lists a mask's states."""
    idle = _idle_loops(problem.model)
    model, numbers = graphs.collapse(problem.model, idle, np.zeros(idle.labels.max() + 1))
    problem = replace(problem, model=model)
    if (found := _best_loop(problem)) is not None:
        loop, gains = found
        states = name(loop[numbers])
        raise BellmarkError(
            f"At gamma 1 the total is unbounded: the loop through {states} gains on every lap and never ends. {MEND}"
            if gains
            else f"At gamma 1 the total has no limit: the loop through {states} never ends, and its gains and losses "
            f"cancel without settling. {MEND}"
        )
    if not (ends := graphs.can_end(model)).all():
        who = "the policy never ends" if evaluating else "no policy ever ends"
        raise BellmarkError(f"At gamma 1 the total is unbounded: {who} from {name(~ends[numbers])}. {MEND}")
    return problem, numbers


def finishing(model: Dynamics, tied: Array, worthless: Array) -> Array:
    """A policy of tied pairs that ends, or else settles in a loop that pays nothing among the `worthless` states.

    Any tied action keeps the value for one step, but a policy made of them may dither for ever and collect nothing.
    """
    policy, ends = graphs.towards(model, tied & (model.lengths == 0), tied)
    if ends.all():
        return policy
    owners = model.owners
    resting = graphs.end_components(model, (model.rewards == 0) & tied & (worthless & ~ends)[owners]).inside
    settling, settles = graphs.towards(model, resting, tied)
    return np.where(ends, policy, np.where(settles, settling, model.choose(tied.astype(float))))


def _idle_loops(model: Dynamics) -> graphs.Components:
    return graphs.end_components(model, model.rewards == 0)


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
