"""Which edge a simulation follows. No rule follows a move that is proven to lose."""

import math
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.draws import below
from bellmark.core.native import jitted
from bellmark.search.tree import LOST, NONE, UNPROVEN, Tree

METHODS = ("monte-carlo", "uct", "puct", "gumbel")
MONTE_CARLO, UCT, PUCT, GUMBEL = range(4)
# Gumbel search weighs values by this plus the largest visit count (Danihelka et al. 2022).
VISITS_OFFSET = 50


class Policy(NamedTuple):
    method: int
    exploration: float
    # PUCT takes an untried move to be worth this much less than its node; or, if this is NaN, a draw.
    doubt: float
    look_ahead: bool
    # Gumbel: how many root moves are compared, and the weight of their values.
    candidates: int
    value_scale: float
    # The share of Dirichlet noise in the root's priors.
    noise_share: float


@jitted
def worth(edge: Any) -> float:
    return edge.total / edge.visits if edge.proof == UNPROVEN else float(edge.proof)


@jitted
def least_tried(tree: Tree, node: Any, stream: np.ndarray) -> int:
    """Simple Monte Carlo search: every move gets the same number of rollouts."""
    choice, fewest, offset = NONE, np.inf, below(stream, node.count)
    for turn in range(node.count):
        place = node.first + (turn + offset) % node.count
        if tree.edges[place].proof != LOST and tree.edges[place].visits < fewest:
            choice, fewest = place, tree.edges[place].visits
    return choice


@jitted
def uct(tree: Tree, node: Any, exploration: float, stream: np.ndarray) -> int:
    """Untried moves in random order, and then the best Q + c sqrt(ln N / n) (Kocsis and Szepesvari 2006)."""
    untried = node.count - (node.visits - (node.parent != NONE))
    for _ in range(4 * node.count if untried > 0 else 0):
        place = node.first + below(stream, node.count)
        if tree.edges[place].visits == 0:
            return place
    choice, best, spread = NONE, -np.inf, np.float32(exploration * math.sqrt(math.log(max(node.visits, 1))))
    for place in range(node.first, node.first + node.count):
        edge = tree.edges[place]
        if edge.visits == 0:
            return place
        score = worth(edge) + spread / np.sqrt(edge.visits)
        if score > best and edge.proof != LOST:
            choice, best = place, score
    return choice


@jitted
def puct(tree: Tree, node: Any, exploration: float, doubt: float) -> int:
    """The best Q + c P sqrt(N) / (1 + n) (Silver et al. 2017)."""
    choice, best, spread = NONE, -np.inf, exploration * math.sqrt(max(node.visits, 1))
    untried = 0.0
    if not math.isnan(doubt):
        total, visits = float(node.value), 1.0
        for edge in tree.edges[node.first : node.first + node.count]:
            if edge.proof != LOST:
                total, visits = total + edge.total, visits + edge.visits
        untried = total / visits - doubt
    for place in range(node.first, node.first + node.count):
        edge = tree.edges[place]
        score = (worth(edge) if edge.visits else untried) + spread * edge.prior / (1 + edge.visits)
        if score > best and edge.proof != LOST:
            choice, best = place, score
    return choice


@jitted
def halving_visits(simulation: int, simulations: int, candidates: int) -> int:
    """Sequential halving: how many visits the move that is searched in this simulation has had before it."""
    rounds, visits = max(1, math.ceil(math.log2(candidates))), 0
    while True:
        each = max(1, simulations // (rounds * candidates))
        if simulation < each * candidates:
            return visits + simulation // candidates
        simulation, visits, candidates = (
            simulation - each * candidates,
            visits + each,
            max(min(2, candidates), candidates // 2),
        )


@jitted
def gumbel(tree: Tree, policy: Policy) -> int:
    """Of the root moves whose turn it is, the best by noise + logit + sigma(Q). One that is refuted is replaced."""
    root, sizes = tree.nodes[0], tree.sizes[0]
    edges, most, options = tree.edges[: root.count], 0.0, 0
    for edge in edges:
        most, options = max(most, edge.visits), options + (edge.proof != LOST)
    due = halving_visits(sizes.done - 1, sizes.wanted - 1, min(policy.candidates, options))
    choice, best, weight = NONE, -np.inf, (VISITS_OFFSET + most) * policy.value_scale
    for place in range(root.count):
        edge = edges[place]
        turn = -1e6 * (due - edge.visits if edge.visits <= due else 1e3 + edge.visits)
        score = turn + tree.noise[place] + (weight * worth(edge) if edge.visits else 0.0)
        if score > best and edge.proof != LOST:
            choice, best = place, score
    return choice
