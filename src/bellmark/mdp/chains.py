"""Markov chains and Markov reward processes: decision processes with nothing to decide."""

import functools
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bellmark.core import machine
from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.files import user_path
from bellmark.core.kernels import kernel
from bellmark.mdp import from_table, graphs, policies
from bellmark.mdp.average_reward import Classes
from bellmark.mdp.dynamics import Array, Dynamics
from bellmark.mdp.from_arrays import Names, number, numbers
from bellmark.mdp.listing import ONLY_ACTION
from bellmark.mdp.model import MDP
from bellmark.mdp.passage import Passage
from bellmark.mdp.settings import SolveSettings
from bellmark.mdp.solving import solve
from bellmark.tables.settings import TableSettings

END = "(end)"
SETTLING_STEPS = 30


class MarkovChain:
    """`transitions[i, j]` is the chance of moving from state i to j. A state with an empty row stays where it is.

    Wherever a method takes `start`, that is a state, a dict of chances by state, or an array of them.
    """

    def __init__(self, transitions: Any, states: Names = None) -> None:
        self.mdp = _one_action(transitions, None, states)

    @classmethod
    def of(cls, mdp: MDP, policy: Any = "uniform") -> Self:
        """A model under a policy. If episodes can end outside its states, the state "(end)" is added."""
        dynamics, rounding = policies.process_under(mdp, policy)
        added = dynamics.size - len(mdp.states)
        parts = replace(
            mdp.parts,
            states=[*mdp.states, END] if added else mdp.states,
            actions=[ONLY_ACTION],
            dynamics=dynamics,
            pair_actions=np.where(dynamics.lengths > 0, 0, -1),
            rounding=rounding,
            start=None if mdp.start is None else np.append(mdp.start, [0.0] * added),
            layout=mdp.parts.layout and replace(mdp.parts.layout, moves=[(0, 0)]),
            notices=[],
        )
        chain = cls.__new__(cls)
        chain.mdp = MDP(parts)
        return chain

    @classmethod
    def read(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """From a transition table with no action column."""
        rewarded = issubclass(cls, MarkovRewardProcess)
        return cls._alone(MDP(from_table.read(user_path(path), TableSettings(**settings), rewarded=rewarded)))

    @classmethod
    def from_env(cls, env: Any, *, env_args: Mapping[str, Any] | None = None) -> Self:
        return cls._alone(MDP.from_env(env, env_args=env_args))

    @property
    def states(self) -> Sequence[Any]:
        return self.mdp.states

    @property
    def transitions(self) -> sparse.csr_array:
        return graphs.state_graph(self._endless)

    @property
    def absorbing_states(self) -> list[Any]:
        return [self.states[index] for index in np.flatnonzero(self.mdp.absorbing).tolist()]

    def sample(self, start: Any = None, steps: int = 1_000, seed: int | np.random.Generator | None = None) -> list[Any]:
        """The states of one walk, which stops early at an absorbing state."""
        with users_code(f"The seed {seed!r:.60}"):
            rng = np.random.default_rng(seed)
        left, state = _count(steps), int(rng.choice(len(self.states), p=self._start(start)))
        machine.require_memory(16 * left * (not self.mdp.absorbing.any()), f"A walk of {left:,} steps", "Shorten it.")
        path, piece = [np.array([state])], 64
        while left and not self.mdp.absorbing[path[-1][-1]]:
            draws = rng.random(min(left, piece))
            path.append(_walk(self._endless, self.mdp.absorbing, path[-1][-1], draws))
            left, piece = left - len(draws), min(2 * piece, 1 << 20)
        return [self.states[index] for index in np.concatenate(path).tolist()]

    def distribution(self, steps: int, start: Any = None) -> Array:
        """The chance of being in each state after so many steps."""
        chances, matrix, steps = self._start(start), self._endless.matrix, _count(steps)
        if steps * (matrix.nnz + 1_000) > len(chances) ** 3 * steps.bit_length() / 20 and len(chances) <= 5_000:
            power = matrix.toarray()
            while steps:
                chances, steps = chances @ power if steps & 1 else chances, steps >> 1
                power = power @ power
                power /= power.sum(axis=1, keepdims=True)  # Or each squaring would double the rounding in the sums.
            return chances
        backward = matrix.T
        for _ in range(steps):
            chances = backward @ chances
        return chances

    def stationary(self, start: Any = None) -> Array:
        """The share of time spent in each state in the long run. It depends on `start` only if the chain can split."""
        classes, matrix = Classes.of(self._endless), self._endless.matrix
        recurrent = classes.labels >= 0
        labels, anchors = classes.labels[recurrent], self._busiest(classes.labels)
        weights: Array = np.ones(1)
        if labels.max() > 0:
            if start is None and self.mdp.start is None:
                raise BellmarkError(
                    f"The chain can settle in {labels.max() + 1:,} separate sets of states, those of "
                    f"{self.mdp.named(anchors)}, so the long run depends on the start. Give one."
                )
            begin, visits = self._start(start), np.zeros(len(recurrent))
            visits[~recurrent] = Passage(matrix, ~recurrent).visits(begin[~recurrent])
            weights = np.bincount(labels, (begin + visits @ matrix)[recurrent])
        # A state's share follows its visits between two visits to its class's anchor.
        shares, between = anchors.astype(float), recurrent & ~anchors
        shares[between] = Passage(matrix, between).visits((shares @ matrix)[between])
        shares[recurrent] *= (weights / np.bincount(labels, shares[recurrent]))[labels]
        return shares

    def absorption_chances(self, targets: Any = None) -> Array:
        """From each state, the chance of ever reaching a state or list of states; unless given, any absorbing one."""
        _, possible, certain = self._reach(targets)
        matrix, chances, undecided = self._endless.matrix, certain.astype(float), possible & ~certain
        chances[undecided] = Passage(matrix, undecided).totals((matrix @ chances)[undecided]).clip(max=1)
        return chances

    def absorption_times(self, targets: Any = None) -> Array:
        """From each state, the mean steps until the targets; infinite where they might never come."""
        goal, _, certain = self._reach(targets)
        times, on_the_way = np.where(goal, 0.0, np.inf), certain & ~goal
        times[on_the_way] = Passage(self._endless.matrix, on_the_way).totals(np.ones(on_the_way.sum()))
        return times

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.states):,} states>"

    @classmethod
    def _alone(cls, mdp: MDP) -> Self:
        if (choices := np.diff(mdp.parts.dynamics.first_pair) > 1).any():
            raise BellmarkError(
                f"There are actions to choose from in {mdp.named(choices)}. Read it as an MDP, and call under(policy)."
            )
        return cls.of(mdp)

    @functools.cached_property
    def _endless(self) -> Dynamics:
        return self.mdp.parts.dynamics.without_endings()

    def _busiest(self, labels: Array) -> Array:
        """The mask of one much-visited state in each recurrent class."""
        backward, crowd = self._endless.matrix.T, (labels >= 0).astype(float)
        for _ in range(SETTLING_STEPS):
            crowd = (crowd + backward @ crowd) / 2
        order = np.argsort(-crowd, kind="stable")
        found, places = np.unique(labels[order], return_index=True)
        return np.bincount(order[places[found >= 0]], minlength=len(labels)) > 0

    def _reach(self, targets: Any) -> tuple[Array, Array, Array]:
        """The masks of the targets, of the states that might reach one, and of those that are sure to."""
        goal = self.mdp.absorbing
        if targets is not None:
            goal = np.zeros(len(self.states), bool)
            goal[list(map(self.mdp.index, targets if isinstance(targets, list | set | range) else [targets]))] = True
        possible = np.isfinite(graphs.steps_to(self._endless, goal))
        return goal, possible, ~np.isfinite(graphs.steps_to(self._endless, ~possible, allowed=~goal))

    def _start(self, start: Any) -> Array:
        if start is None:
            if self.mdp.start is None:
                raise BellmarkError("This chain has no start of its own, so give one.")
            return self.mdp.start.copy()
        if isinstance(start, list | np.ndarray):
            chances = numbers(start, "start")
        else:
            chances = np.zeros(len(self.states))
            for state, chance in start.items() if isinstance(start, Mapping) else [(start, 1)]:
                chances[self.mdp.index(state)] = number(chance, "The chances of a start")
        if chances.shape != (len(self.states),) or not (chances.min() >= 0 and abs(chances.sum() - 1) < 1e-6):
            raise BellmarkError(f"start must give {len(self.states):,} chances that sum to 1.")
        return chances / chances.sum()


class MarkovRewardProcess(MarkovChain):
    """A chain that pays `rewards[i]` on leaving state i."""

    def __init__(self, transitions: Any, rewards: Any, states: Names = None) -> None:
        self.mdp = _one_action(transitions, rewards, states)

    @property
    def rewards(self) -> Array:
        return self.mdp.parts.dynamics.rewards.copy()

    def episode_return(self, episode: Iterable[Any], gamma: float) -> float:
        """The discounted rewards of leaving each of these states in turn."""
        if (discount := SolveSettings(gamma=gamma).gamma) is None or not isinstance(episode, Iterable):
            raise BellmarkError("Give a list of states, and a gamma from 0 to 1.")
        visited = list(map(self.mdp.index, episode))
        for state, successor in dict.fromkeys(itertools.pairwise(visited)):
            first, stop = self._endless.first_entry[state : state + 2]
            if successor not in self._endless.successors[first:stop]:
                raise BellmarkError(f"{self.states[successor]!r:.60} never follows {self.states[state]!r:.60}.")
        rewards = self.mdp.parts.dynamics.rewards[visited]
        return float(rewards @ discount ** np.arange(len(rewards)))

    def values(self, gamma: float, method: str = "direct", tolerance: float = 1e-6) -> Array:
        """By "direct" solve or "iterative" sweeps. `solve` takes a reward process too, and gives the error bound."""
        return solve(self.mdp, gamma, method=method, tolerance=tolerance).values


def _one_action(transitions: Any, rewards: Any, states: Names) -> MDP:
    matrix = transitions if sparse.issparse(transitions) else numbers(transitions, "transitions")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise BellmarkError(f"transitions must be a square matrix, not of shape {matrix.shape}.")
    matrix, size = sparse.csr_array(matrix), matrix.shape[0]
    rewards = np.zeros(size) if rewards is None else numbers(rewards, "rewards")
    if rewards.shape != (size,):
        raise BellmarkError(f"rewards needs one number for each of the {size:,} states, not shape {rewards.shape}.")
    live = np.flatnonzero((np.diff(matrix.indptr) > 0) | (rewards != 0))
    return MDP.from_pairs(live, 0 * live, matrix[live], rewards[live], state_names=states, action_names=[ONLY_ACTION])


def _count(steps: Any) -> int:
    if not isinstance(steps, int | np.integer) or steps < 0:
        raise BellmarkError(f"steps must be a whole number from 0, not {steps!r:.60}.")
    return int(steps)


@kernel
def _walk(chain: Dynamics, absorbing: Array, state: int, draws: Array) -> Array:
    path = np.empty(len(draws), np.int64)
    for step in range(len(draws)):
        left = draws[step]
        for entry in range(chain.first_entry[state], chain.first_entry[state + 1]):
            path[step] = chain.successors[entry]
            left -= chain.probabilities[entry]
            if left < 0:
                break
        state = path[step]
        if absorbing[state]:
            return path[: step + 1]
    return path
