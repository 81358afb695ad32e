"""The textbook's ways to the optimal values.

Each yields a backup of its values after every sweep or iteration, and leaves to `convergence` when to stop. `start` is
a policy to begin from. At gamma 1 they rely on `total_reward` having made sure that endless policies lose.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError
from bellmark.core.seeding import generator
from bellmark.mdp import graphs, sweeps
from bellmark.mdp.dynamics import INDEX, Array
from bellmark.mdp.problem import Backup, Problem

Method = Callable[[Problem, Array | None], Iterator[Backup]]
EVALUATION_SWEEPS = 20


def value_iteration(problem: Problem, start: Array | None) -> Iterator[Backup]:
    values = _first_values(problem, start)
    while True:
        yield (step := problem.backup(values))
        values = step.best


def in_place_value_iteration(problem: Problem, start: Array | None) -> Iterator[Backup]:
    values, order = _first_values(problem, start), np.arange(problem.model.size, dtype=INDEX)
    while True:
        yield (step := problem.backup(values.copy()))
        sweeps.in_place(problem.model, problem.gamma, values, order, step.greedy)


def policy_iteration(
    problem: Problem, start: Array | None, look_ahead: Callable[[Backup], Array] | None = None
) -> Iterator[Backup]:
    """`look_ahead` proposes a policy that has seen further than one step. The greedy one follows if it was tried."""
    policy, tried = first_policy(problem, start), set()
    # An action gives way only to one that is better by more than rounding, and no policy is tried twice.
    while (name := hash(policy.tobytes())) not in tried:
        tried.add(name)
        yield (step := problem.backup(problem.evaluate(policy)))
        policy = usable(problem, np.where(step.best - step.values > step.noise / 2, step.greedy, policy))
        if look_ahead and hash(policy.tobytes()) not in tried:
            further = usable(problem, look_ahead(step))
            policy = policy if hash(further.tobytes()) in tried else further


def modified_policy_iteration(problem: Problem, start: Array | None) -> Iterator[Backup]:
    # Without discounting it is sure to converge only from below.
    values = _first_values(problem, first_policy(problem, start) if problem.gamma == 1 else start)
    while True:
        yield (step := problem.backup(values))
        values, process = step.best, problem.model.following(step.greedy)
        for _ in range(EVALUATION_SWEEPS):
            values = process.action_values(values, problem.gamma)


def prioritised_sweeping(problem: Problem, start: Array | None) -> Iterator[Backup]:
    values, incoming = _first_values(problem, start), graphs.state_graph(problem.model).tocsc()
    predecessors = (incoming.indptr, incoming.indices, np.minimum(incoming.data, 1))
    while True:
        yield (step := problem.backup(values.copy()))
        sweeps.prioritised(problem.model, problem.gamma, values, abs(step.best - values), predecessors)


def real_time(problem: Problem, start: Array | None) -> Iterator[Backup]:
    """Real-time dynamic programming. Trials begin where the error is largest, as the bound covers every state."""
    values, rng = _first_values(problem, start), generator(0, "trials")
    while True:
        yield (step := problem.backup(values.copy()))
        errors = abs(step.best - values)
        starts = np.argsort(-errors, kind="stable")
        sweeps.trials(problem.model, problem.gamma, values, starts, rng.random(len(values)), errors.max() / 10)


def linear_programming(problem: Problem, start: Array | None) -> Iterator[Backup]:
    """The least v with v >= r + gamma P v for every action. Its policy is then evaluated to full precision."""
    from scipy.optimize import linprog

    model = problem.model
    pairs = np.arange(len(model.rewards))
    own = sparse.csr_array((np.ones(len(pairs)), (pairs, model.owners)), shape=model.matrix.shape)
    # HiGHS's tolerances are absolute.
    scale = 2.0 ** math.frexp(abs(model.rewards[model.choose(model.rewards)]).max())[1]
    program = np.ones(model.size), problem.gamma * model.matrix - own, -model.rewards / scale
    # Where states are well connected, the simplex method and the presolver both take many times as long.
    found = linprog(*program, bounds=(None, None), method="highs-ipm", options={"presolve": False})
    if not found.success:  # With gamma very near 1, the interior-point method can take it for infeasible.
        found = linprog(*program, bounds=(None, None))
    if not found.success:
        raise BellmarkError(f"The linear program failed: {found.message} Try policy-iteration.")
    yield from policy_iteration(problem, problem.backup(scale * found.x).greedy)


def first_policy(problem: Problem, start: Array | None) -> Array:
    model = problem.model
    if start is None and problem.gamma == 1:
        return graphs.heading_for_an_end(model)
    return model.choose(model.rewards) if start is None else usable(problem, start)


def usable(problem: Problem, policy: Array) -> Array:
    """Only a policy that ends has values at gamma 1."""
    return graphs.ending(problem.model, policy) if problem.gamma == 1 else policy


def _first_values(problem: Problem, start: Array | None) -> Array:
    return np.zeros(problem.model.size) if start is None else problem.evaluate(usable(problem, start))
