"""`solve`: from a model and a criterion to the method that suits them, and on to the solution."""

import functools
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.files import user_path
from bellmark.mdp import average_reward, finite_horizon, graphs, linear, methods, policies, total_reward
from bellmark.mdp.accelerated import accelerated
from bellmark.mdp.convergence import Result, Stopping, converge
from bellmark.mdp.model import MDP
from bellmark.mdp.problem import Problem
from bellmark.mdp.settings import SolveSettings
from bellmark.mdp.solution import Solution
from bellmark.tables.formats import SUFFIXES

METHODS: dict[str, methods.Method] = {
    "policy-iteration": methods.policy_iteration,
    "modified-policy-iteration": methods.modified_policy_iteration,
    "value-iteration": methods.value_iteration,
    "in-place": methods.in_place_value_iteration,
    "prioritised-sweeping": methods.prioritised_sweeping,
    "real-time": methods.real_time,
    "linear-programming": methods.linear_programming,
    "accelerated": accelerated,
    # With one action in each state, these two are the textbook's ways to evaluate a policy.
    "direct": methods.policy_iteration,
    "iterative": methods.value_iteration,
}


def solve(
    model: Any, gamma: float | None = None, *, policy: Any = None, start_policy: Any = None, **settings: Any
) -> Solution:
    """The optimal values and policy of a model; or, given `policy`, that policy's values.

    Args:
        model: An `MDP`, a reward process, a table file or a finite environment.
        gamma: The discount; 1 gives the total reward.
        policy: "uniform", a table file, a dict from each state to an action or to its actions' chances, one action
            for each state, or a (states, actions) array of chances.
        start_policy: Where the method begins, in the same forms.
        settings: `horizon`, `average`, `minimize`, `tolerance`, `method`, `max_sweeps` and `record`.
    """
    asked = SolveSettings(gamma=gamma, **settings)
    check_criterion(asked)
    mdp = open_model(model)
    asked = asked.updated(minimize=asked.minimize or mdp.minimize)
    dynamics, rounding = mdp.parts.dynamics, mdp.parts.rounding
    if policy is not None:
        if start_policy is not None:
            raise BellmarkError("A policy that is being evaluated needs no start_policy.")
        dynamics, rounding = policies.process_under(mdp, policy)
    start = None if start_policy is None else dynamics.choose(policies.chances(mdp, start_policy))
    evaluating = len(dynamics.rewards) == dynamics.size
    asked = asked.updated(method=_method(asked, dynamics.size, evaluating))
    signed = dynamics.paying(-dynamics.rewards) if asked.minimize else dynamics
    problem = Problem(signed, 1.0 if asked.gamma is None else asked.gamma, rounding)
    stopping = Stopping(asked.tolerance, asked.max_sweeps, asked.record)
    later = schedule = None
    if asked.horizon:
        result, later, schedule = finite_horizon.solve(problem, asked.horizon, asked.record)
    elif asked.average:
        result, later, rule = average_reward.solve(problem, stopping, start)
        schedule = rule[None]
    elif problem.gamma == 1:
        result = total_reward.solve(problem, METHODS[str(asked.method)], stopping, start, mdp.named)
    else:
        result = converge(problem, METHODS[str(asked.method)](problem, start), stopping)
    # With a discount, the solution's own pass over the model only tidies the choice among ties. Large models skip it.
    if result.policy is not None and (problem.gamma == 1 or asked.method == "accelerated"):
        schedule = result.policy[None]
    recorded = functools.partial(_recorded, mdp, gamma=gamma, policy=policy, start_policy=start_policy, **settings)
    solution = Solution(mdp, asked, result, later, schedule if policy is None else None, policy is not None, recorded)
    solution.notices += _shortfall(result, asked)
    if policy is not None and problem.gamma == 1 and not (asked.horizon or asked.average):
        solution.notices += _idling(mdp, problem)
    for notice in solution.notices:
        warnings.warn(notice, Notice, stacklevel=2)
    return solution


def open_model(model: Any, env_args: Mapping[str, Any] | None = None, **table_settings: Any) -> MDP:
    if isinstance(getattr(model, "mdp", model), MDP):
        return getattr(model, "mdp", model)
    if isinstance(model, os.PathLike) or (isinstance(model, str) and names_a_table(model)):
        if env_args:
            raise BellmarkError(f"{model} is a table, so it takes no environment arguments.")
        return MDP.read(model, **table_settings)
    if table_settings:
        raise BellmarkError(f"{model} is not a table file, so {next(iter(table_settings))} does not apply.")
    return MDP.from_env(model, env_args=env_args)


def names_a_table(name: str) -> bool:
    if Path(name).suffix.lower() in SUFFIXES:
        return True
    return not user_code.names_a_file(name) and user_path(name).exists()


def check_criterion(asked: SolveSettings) -> None:
    if asked.average and (asked.horizon or asked.gamma is not None):
        raise BellmarkError("The average reward has no gamma and no horizon. Ask for one or the other.")
    if asked.gamma is None and not (asked.horizon or asked.average):
        raise BellmarkError(
            "Say how rewards add up: a discount (--gamma 0.9, or --gamma 1 for the total), a number of steps "
            "(--horizon 20), or the long-run average (--average)."
        )
    if asked.horizon and asked.max_sweeps is not None:
        raise BellmarkError("A horizon takes exactly one sweep for each step, so max_sweeps does not apply.")


def _method(asked: SolveSettings, size: int, evaluating: bool) -> str:
    if asked.method in ("direct", "iterative") and not evaluating:
        raise BellmarkError(f"The method {asked.method} evaluates a policy, so it needs one, such as --policy uniform.")
    by_solving, by_sweeping = ("direct", "iterative") if evaluating else ("policy-iteration", "value-iteration")
    if asked.horizon or asked.average:
        only = by_sweeping if asked.horizon else by_solving
        if METHODS[asked.method or only] is not METHODS[only]:
            raise BellmarkError(f"{'A horizon' if asked.horizon else 'The average reward'} is solved by {only} only.")
        return only
    if asked.method:
        return asked.method
    if asked.record or asked.max_sweeps is not None:
        return by_sweeping
    return by_solving if size <= linear.FACTORISED_UP_TO else "accelerated"


def _recorded(mdp: MDP, sweeps: int, **arguments: Any) -> Solution:
    more: dict[str, Any] = {"record": True} if arguments.get("horizon") else {"record": True, "max_sweeps": sweeps}
    with warnings.catch_warnings(action="ignore", category=Notice):
        return solve(mdp, **arguments | more)


def _shortfall(result: Result, asked: SolveSettings) -> list[str]:
    if result.error_bound <= asked.tolerance:
        return []
    cause = (
        f"Stopped at max_sweeps, {asked.max_sweeps:,}, before the values converged"
        if result.capped
        else "64-bit arithmetic can prove no more for values of this size over so many steps"
    )
    bound = f"the error bound is {result.error_bound:.3g}" if np.isfinite(result.error_bound) else "no bound is known"
    return [f"{cause}: {bound}, and the tolerance was {asked.tolerance:g}."]


def _idling(mdp: MDP, problem: Problem) -> list[str]:
    endless = ~np.isfinite(graphs.steps_to(problem.model, mdp.absorbing))
    if not endless.any():
        return []
    return [f"The policy never ends from {mdp.named(endless)}, but collects nothing in the long run."]
