"""A finite model as flat arrays: the form that every solver works on."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.kernels import kernel
from bellmark.mdp import sweeps

Array = np.ndarray
# Unsigned, which spares compiled loops the check for negative indices.
INDEX = np.uint32


class Dynamics(NamedTuple):
    """State s has the pairs first_pair[s] to first_pair[s + 1], and pair p the entries first_entry[p] to [p + 1].

    Every state has a pair. A pair with no entries ends the episode, and is all that a terminal state has. A successor
    may be listed twice, and no probability is zero. A policy is an array with one pair for each state.
    """

    first_pair: Array
    first_entry: Array
    successors: Array
    probabilities: Array
    rewards: Array

    @classmethod
    def of(cls, owners: Array, matrix: Any, rewards: Array) -> Dynamics:
        """From a CSR matrix with one row for each pair, sorted by owner. States that own none become terminal."""
        counts = np.bincount(owners, minlength=matrix.shape[1])
        first_entry = unsigned(matrix.indptr)
        if not counts.all():
            gaps = np.searchsorted(owners, np.flatnonzero(counts == 0))
            first_entry, rewards = np.insert(first_entry, gaps, first_entry[gaps]), np.insert(rewards, gaps, 0.0)
        return cls(offsets(np.maximum(counts, 1)), first_entry, unsigned(matrix.indices), matrix.data, rewards)

    @property
    def size(self) -> int:
        return len(self.first_pair) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.first_entry)

    @property
    def owners(self) -> Array:
        """The state of each pair."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.first_pair))

    @property
    def matrix(self) -> sparse.csr_array:
        """(pairs, states). It shares this model's memory."""
        parts = (self.probabilities, self.successors.view(np.int32), self.first_entry.view(np.int32))
        return sparse.csr_array(parts, shape=(len(self.rewards), self.size))

    def action_values(self, values: Array, gamma: float) -> Array:
        q = np.empty(len(self.rewards))
        sweeps.action_values.over(len(q), self, gamma, values, q)
        return q

    def expected(self, values: Array) -> Array:
        """The mean of `values` over each pair's successors."""
        return self.paying(np.zeros(len(self.rewards))).action_values(values, 1.0)

    def paying(self, rewards: Array) -> Dynamics:
        return self._replace(rewards=rewards)

    def choose(self, scores: Array, margin: float = 0.0) -> Array:
        """The policy that takes each state's first pair within `margin` of its best score."""
        policy = np.empty(self.size, INDEX)
        _choose.over(self.size, self.first_pair, scores, margin, policy)
        return policy

    def following(self, policy: Array) -> Dynamics:
        """The reward process of a policy: one pair for each state."""
        first_entry = offsets(self.first_entry[1:][policy] - self.first_entry[policy])
        successors, probabilities = np.empty(first_entry[-1], INDEX), np.empty(first_entry[-1])
        process = Dynamics(
            np.arange(len(policy) + 1, dtype=INDEX), first_entry, successors, probabilities, self.rewards[policy]
        )
        _copy_rows.over(len(policy), self, policy, process)
        return process

    def keeping(self, kept: Array) -> Dynamics:
        """The model with only the pairs in a mask."""
        return Dynamics.of(self.owners[kept], self.matrix[np.flatnonzero(kept)], self.rewards[kept])

    def without_endings(self) -> Dynamics:
        """The model in which a terminal state leads to itself for ever."""
        ending = self.lengths == 0
        gaps = self.first_entry[:-1][ending].astype(np.intp)
        return self._replace(
            first_entry=offsets(np.maximum(self.lengths, 1)),
            successors=np.insert(self.successors, gaps, self.owners[ending]),
            probabilities=np.insert(self.probabilities, gaps, 1.0),
        )


def offsets(counts: Array) -> Array:
    result = np.zeros(len(counts) + 1, INDEX)
    np.cumsum(counts, dtype=INDEX, out=result[1:])
    return result


def unsigned(indices: Array) -> Array:
    return indices.astype(np.int32, copy=False).view(INDEX)


@kernel
def _choose(start: int, stop: int, first_pair: Array, scores: Array, margin: float, policy: Array) -> None:
    for state in range(start, stop):
        best = -np.inf
        for pair in range(first_pair[state], first_pair[state + 1]):
            best = max(best, scores[pair])
        policy[state] = first_pair[state]
        for pair in range(first_pair[state], first_pair[state + 1]):
            if scores[pair] >= best - margin:
                policy[state] = pair
                break


@kernel
def _copy_rows(start: int, stop: int, model: Dynamics, policy: Array, process: Dynamics) -> None:
    for state in range(start, stop):
        source, target = model.first_entry[policy[state]], process.first_entry[state]
        for step in range(process.first_entry[state + 1] - target):
            process.successors[target + step] = model.successors[source + step]
            process.probabilities[target + step] = model.probabilities[source + step]
