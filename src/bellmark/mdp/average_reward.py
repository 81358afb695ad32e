"""The best reward a step in the long run, by Howard's policy iteration for any number of recurrent classes."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bellmark.mdp import bounds, graphs, linear, methods
from bellmark.mdp.accelerated import accelerated
from bellmark.mdp.convergence import Result, Stopping, converge, remember
from bellmark.mdp.dynamics import Array, Dynamics
from bellmark.mdp.problem import Problem, largest

# Gains come from linear solves, and count as equal when this near, beside the rewards.
SAME_GAIN = 1e-11
COLD_START_UP_TO, WARM_START_ROUNDS = 100, 60


@dataclass(frozen=True)
class Classes:
    """A chain split into its recurrent classes and the rest."""

    matrix: sparse.csr_array
    labels: Array

    @classmethod
    def of(cls, process: Dynamics) -> Classes:
        return cls(process.matrix, graphs.end_components(process, np.ones(process.size, bool)).labels)

    @property
    def recurrent(self) -> Array:
        return np.flatnonzero(self.labels >= 0)

    @property
    def transient(self) -> Array:
        return np.flatnonzero(self.labels < 0)

    def bordered(self) -> tuple[sparse.csr_array, Array]:
        """B over the recurrent states, such that x = r + B x is g + h = r + P h; and each one's class's first state.

        That state's h is 0, so its place in x holds the gain g. Unlike a walk from it and back, this stays
        well-conditioned when the state is hardly ever visited.
        """
        states = self.recurrent
        places, labels = np.arange(len(states)), self.labels[states]
        firsts = np.unique(labels, return_index=True)[1][labels]
        others = (firsts != places).astype(float)
        within = self.matrix[states][:, states] @ sparse.diags_array(others)
        return sparse.csr_array(within - sparse.csr_array((others, (places, firsts)), shape=within.shape)), firsts

    def extend(self, known: Array, rewards: Array) -> Array:
        """Values that are `known` on the recurrent states, and sum the `rewards` on the way there from the rest."""
        values, rows = np.zeros(len(self.labels)), self.matrix[self.transient]
        values[self.recurrent] = known
        values[self.transient] = linear.solve(rows[:, self.transient], rewards[self.transient] + rows @ values)
        return values

    def gain_and_bias(self, rewards: Array) -> tuple[Array, Array]:
        matrix, firsts = self.bordered()
        solution = linear.solve(matrix, rewards[self.recurrent])
        gains = solution[firsts]
        gain = self.extend(gains, np.zeros(len(rewards))) if np.ptp(gains) else np.full(len(rewards), gains[0])
        solution[firsts] = 0
        return gain, self.extend(solution, rewards - gain)


def solve(problem: Problem, stopping: Stopping, start: Array | None = None) -> tuple[Result, Array, Array]:
    """The gain from each state with its bound, the bias, and the policy. `problem.gamma` is 1."""
    model = problem.model.without_endings()
    problem, owners = replace(problem, model=model), model.owners
    improved = _first_policy(problem, stopping) if start is None else start
    tried: set[int] = set()
    history: list[Array] = []
    while (name := hash(improved.tobytes())) not in tried and len(tried) - 1 != stopping.max_sweeps:
        tried.add(name)
        policy, process = improved, model.following(improved)
        gain, bias = Classes.of(process).gain_and_bias(process.rewards)
        if stopping.record:
            remember(history, gain)
        # First head for a class with a better gain; only among equal gains does the bias decide.
        scores, margin = model.expected(gain), SAME_GAIN * largest(process.rewards)
        if not (scores > gain[owners] + margin).any():
            scores = np.where(scores >= scores[policy][owners] - margin, model.action_values(bias, 1.0), -np.inf)
            margin = problem.rounding.of(bias, scores[policy])
        best = model.choose(scores)
        improved = np.where(scores[best] > scores[policy] + margin, best, policy)
    error = _error(problem, process, gain, bias, stopping.tolerance)
    return Result(gain, error, len(tried) - 1, history, capped=name not in tried), bias, policy


def _first_policy(problem: Problem, stopping: Stopping) -> Array:
    """A barely discounted optimum is nearly right. From further off, each round might mend only one state."""
    model = problem.model
    if model.size <= COLD_START_UP_TO or stopping.watched:
        return model.choose(model.rewards)
    patient = replace(problem, gamma=1 - 0.01 / model.size)
    steps = itertools.islice(accelerated(patient, None), WARM_START_ROUNDS)
    policy = converge(patient, steps, Stopping(1e-6 * problem.rounding.reward / (1 - patient.gamma))).policy
    assert policy is not None
    return policy


def _error(problem: Problem, process: Dynamics, gain: Array, bias: Array, tolerance: float) -> float:
    # For any h, every optimal gain lies between the least and the greatest of T h - h, which is Odoni's bound.
    step = problem.backup(bias)
    error = max(step.high - gain.min(), gain.max() - step.low) + step.noise
    if error > tolerance and np.ptp(gain):
        above = _ceiling(problem, bias) - gain
        below = gain + _ceiling(replace(problem, model=process.paying(-process.rewards)), -bias)
        error = min(error, max(above.max(), below.max()) + step.noise)
    return bounds.SAFETY * float(error)


def _ceiling(problem: Problem, bias: Array) -> Array:
    """Gains that no policy beats: Odoni's bound within each end component, and the best way to choose among those."""
    model, owners = problem.model, problem.model.owners
    components = graphs.end_components(model, np.ones(len(owners), bool))
    q = model.action_values(bias, 1.0)
    gains = q - bias[owners] + problem.rounding.unit * (abs(q) + 2 * largest(bias) + problem.rounding.cancelled)
    staying = np.full(components.labels.max() + 1, -np.inf)
    np.maximum.at(staying, components.labels[owners[components.inside]], gains[components.inside])
    collapsed, numbers, _ = graphs.collapse(model.paying(np.zeros(len(owners))), components, staying)
    choice = replace(problem, model=collapsed)
    result = converge(choice, methods.policy_iteration(choice, None), Stopping(0.0))
    return result.values[numbers] + result.error_bound
