"""The method for large models: modified policy iteration whose evaluation suits how fast the states mix."""

import itertools
from collections.abc import Generator, Iterator

import numpy as np

from bellmark.mdp import graphs, linear, methods, sweeps
from bellmark.mdp.dynamics import INDEX, Array
from bellmark.mdp.problem import Backup, Problem, largest

# Plain sweeps are cheapest while each leaves no more than this share of the span. So many of them are tried.
FAST_MIXING, TRIAL_SWEEPS = 0.8, 3
# The share of its residual that an evaluation leaves: a rough one while the policy is still changing a lot.
ROUGH, FINE = 0.03, 1e-6
KRYLOV_ITERATIONS = 15
# Policy iteration often needs only a few rounds. After those, one that leaves this share of the span is crawling.
PLAIN_ROUNDS, CRAWL = 4, 0.8
OUTWARD_EVERY = 8
MOST_EFFORT, IDLE_ROUNDS_PER_EFFORT = 6, 25


class Pruning:
    """Backups that skip the actions which were too far behind last time to have caught up."""

    def __init__(self, problem: Problem) -> None:
        model = problem.model
        self._problem, self._values = problem, np.zeros(model.size)
        self._ceilings, self._rise, self.greedy = model.rewards.copy(), 0.0, model.choose(model.rewards)

    def backup(self, values: Array) -> Backup:
        problem, best = self._problem, np.empty(len(values))
        rounding = 4 * problem.rounding.unit * (largest(values) + largest(self._values) + abs(self._rise))
        self._rise += problem.gamma * problem.extremes(values - self._values)[1] + rounding
        self._values, self.greedy, known = values, self.greedy.copy(), (self._ceilings, self._rise)
        sweeps.pruned.over(len(values), problem.model, problem.gamma, values, known, best, self.greedy)
        return problem.backup_from(values, best, self.greedy)


def accelerated(problem: Problem, start: Array | None) -> Iterator[Backup]:
    pruning = Pruning(problem)
    if problem.gamma < 1 and start is None:
        values = yield from _while_mixing_fast(problem, pruning)
    else:
        values = problem.evaluate(methods.first_policy(problem, start))
    yield from _with_krylov(problem, pruning, values)
    # The last resort: exact evaluations, with a sweep outward from the news between them.
    yield from methods.policy_iteration(problem, pruning.greedy, lambda step: _swept(problem, step, outward=True)[1])


def _while_mixing_fast(problem: Problem, pruning: Pruning) -> Generator[Backup, None, Array]:
    values = problem.model.rewards[pruning.greedy]
    while True:
        yield (step := pruning.backup(values))
        values, process = step.best, problem.model.following(step.greedy)
        for count in itertools.count(1):
            before, values = values, process.action_values(values, problem.gamma)
            low, high = problem.extremes(values - before)
            if high - low <= max(ROUGH * step.span, step.noise / 4):
                break
            if count >= TRIAL_SWEEPS and high - low > step.span * FAST_MIXING**count:
                return values


def _with_krylov(problem: Problem, pruning: Pruning, values: Array) -> Iterator[Backup]:
    """Policy iteration with inexact evaluations, which get more effort when they fail. It gives up past a limit."""
    model, gamma = problem.model, problem.gamma
    spans: list[float] = []
    crawling, effort = False, 0
    while effort <= MOST_EFFORT:
        yield (step := pruning.backup(values))
        crawling = crawling or (len(spans) >= PLAIN_ROUNDS and step.span > CRAWL * spans[-1])
        spans.append(step.span)
        idle_rounds = len(spans) - 1 - int(np.argmin(spans))
        values, policy = step.best, step.greedy
        if crawling:
            values, policy = _swept(problem, step, outward=len(spans) % OUTWARD_EVERY == 0 and step.span > spans[0] / 2)
        process = model.following(methods.usable(problem, policy))
        residual = process.action_values(values, gamma) - values
        reduction, iterations = (ROUGH if crawling else FINE) / 10**effort, KRYLOV_ITERATIONS << effort
        moved = values + linear.Krylov(process.matrix, gamma).solve(residual, reduction, iterations)
        before, after = largest(residual), largest(process.action_values(moved, gamma) - moved)
        if after < before:
            values = moved
        effort = max(effort - 1, idle_rounds // IDLE_ROUNDS_PER_EFFORT) if after < before / 2 else effort + 1


def _swept(problem: Problem, step: Backup, outward: bool) -> tuple[Array, Array]:
    """In a maze, each improvement of the policy carries news of the goal one cell. A sweep in place carries it far.

    Up and down the states' numbers is quickest where those follow the layout. Outward from the news needs no luck.
    """
    model, values, policy = problem.model, step.best.copy(), step.greedy.copy()
    upward = np.arange(model.size, dtype=INDEX)
    orders = [upward, upward[::-1].copy()] * 2
    if outward:
        news = abs(step.best - step.values)
        distances = graphs.steps_to(model, (news >= news.max() / 2)[model.owners])
        orders[0] = np.argsort(distances).astype(INDEX)
    for order in orders:
        sweeps.in_place(model, problem.gamma, values, order, policy)
    return values, policy
