"""What searches found at their roots: the move to play, and the policy and value to learn."""

from typing import NamedTuple

import numpy as np

from bellmark.search.selection import GUMBEL, MONTE_CARLO, VISITS_OFFSET, Policy
from bellmark.search.tree import LOST, UNPROVEN, WON, Tree

Array = np.ndarray


class Roots(NamedTuple):
    """Each array is (trees, places): a root's legal moves in order, and then places that are not `real`."""

    policy: Policy
    real: Array
    edges: Array
    noise: Array
    # (trees,): the root nodes.
    nodes: Array

    @classmethod
    def of(cls, forest: Tree, trees: Array, policy: Policy) -> Roots:
        nodes = forest.nodes[trees, 0]
        width = max(1, nodes["count"].max())
        real = np.arange(width) < nodes["count"][:, None]
        edges = forest.edges[trees, :width]
        edges[~real] = (0, 0, 1e-30, -1, 0, 0, UNPROVEN)
        return cls(policy, real, edges, forest.noise[trees, :width], nodes)

    @property
    def worths(self) -> Array:
        """Completed Q: an unvisited move has a mix of the root's own value and those of the visited ones."""
        edges, proven = self.edges, self.edges["proof"] != UNPROVEN
        visits = edges["visits"].astype(float)
        known = np.where(proven, edges["proof"], edges["total"] / np.maximum(visits, 1))
        weights = edges["prior"].astype(float) * ((visits > 0) & (edges["proof"] != LOST))
        count = (visits * (weights > 0)).sum(axis=1)
        mean = (weights * known).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
        return np.where(proven | (visits > 0), known, ((self.nodes["value"] + count * mean) / (count + 1))[:, None])

    @property
    def sensible(self) -> Array:
        """The quickest proven wins; else the moves not proven to lose; else the slowest losses."""
        proof, plies = self.edges["proof"], self.edges["plies"].astype(int)
        rank = np.select([~self.real, proof == WON, proof == LOST], [-9999, 999 - plies, plies - 999], 0)
        return rank == rank.max(axis=1, keepdims=True)

    def best(self) -> Array:
        """The place of the most visited sensible move; or in simple Monte Carlo search, of the best on average."""
        visits = np.where(self.sensible, self.edges["visits"], -1)
        if self.policy.method == MONTE_CARLO:
            visits = np.minimum(visits, 1)
        scores = (
            self.noise + self._weighed() if self.policy.method == GUMBEL else self.worths + 1e-3 * self.edges["prior"]
        )
        return np.where(visits == visits.max(axis=1, keepdims=True), scores, -np.inf).argmax(axis=1)

    def improved_policy(self) -> Array:
        """softmax(logits + sigma(completed Q)) after Gumbel search, and otherwise the shares of the visits."""
        if self.policy.method == GUMBEL:
            scores = np.where(self.sensible, np.log(self.edges["prior"]) + self._weighed(), -np.inf)
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        else:
            weights = self.sensible * (self.edges["visits"].astype(float) + 1e-9)
        return weights / weights.sum(axis=1, keepdims=True)

    def values(self, policy: Array) -> Array:
        return np.where(self.nodes["proof"] == UNPROVEN, (policy * self.worths).sum(axis=1), self.nodes["proof"])

    def moves_at(self, places: Array) -> Array:
        return self.edges["move"][np.arange(len(places)), places].astype(np.int64)

    def _weighed(self) -> Array:
        return (VISITS_OFFSET + self.edges["visits"].max(axis=1, keepdims=True)) * self.policy.value_scale * self.worths
