"""A search tree as flat arrays: growing it, and backing values and proofs up it.

Values and proofs are from the side to move, at a node and at each of its edges. The sign changes only where the player
does, so extra turns need nothing special; and positions are never merged, so recurring ones cannot make a loop.
"""

from typing import Any, NamedTuple

import numpy as np

from bellmark.core.native import jitted
from bellmark.games.machine_code import LEGAL, OVER, PLAY, WINNING
from bellmark.games.rules import Rules, ask, copy

Array = np.ndarray
LOST, DRAWN, WON, UNPROVEN = -1, 0, 1, 2
NONE = -1
# `plies` is how far off a proven result is, and `left` how far off a draw by length. `edge` leads to the node, whose
# own edges lie from `first`; their `count` is NONE until it is expanded. `value` is the evaluator's, and the node is
# `waiting` until that has come.
NODE = np.dtype(
    [(name, np.int32) for name in ("parent", "edge", "first", "count", "visits", "plies", "left")]
    + [("value", np.float32), ("player", np.int8), ("proof", np.int8), ("waiting", bool)],
    align=True,
)
EDGE = np.dtype(
    [(name, np.float32) for name in ("visits", "total", "prior")]
    + [("child", np.int32), ("move", np.uint16), ("plies", np.uint8), ("proof", np.int8)],
    align=True,
)
# How many nodes and edges are in use, and how many simulations are done and wanted.
SIZES = np.dtype([(name, np.int64) for name in ("nodes", "edges", "done", "wanted")])


class Tree(NamedTuple):
    """Node 0 is the root. A forest is the same arrays with one more axis in front."""

    nodes: Array
    edges: Array
    states: Array
    sizes: Array
    # By the root's edges: what Gumbel search adds to each move's score, or the Dirichlet noise.
    noise: Array


@jitted
def tree_in(forest: Tree, index: int) -> Tree:
    return Tree(
        forest.nodes[index], forest.edges[index], forest.states[index], forest.sizes[index], forest.noise[index]
    )


@jitted
def is_unfinished(tree: Tree) -> bool:
    sizes = tree.sizes[0]
    has_room = sizes.nodes < len(tree.nodes) and sizes.edges + len(tree.noise) <= len(tree.edges)
    return sizes.done < sizes.wanted and tree.nodes[0].proof == UNPROVEN and has_room


@jitted
def add_node(tree: Tree, parent: int, edge: int, status: int, left: int) -> int:
    """Its state must be in place already. A finished game counts as player 0's, whose result it holds."""
    index = tree.sizes[0].nodes
    tree.sizes[0].nodes = index + 1
    node = tree.nodes[index]
    node.parent, node.edge, node.first, node.count, node.visits, node.plies = parent, edge, 0, NONE, 0, 0
    node.value, node.waiting, node.left = 0.0, False, left
    node.player, node.proof = (status, UNPROVEN if left > 0 else DRAWN) if status <= 1 else (0, status - OVER)
    return index


@jitted
def grow(tree: Tree, rules: Rules, parent: int, edge: int) -> int:
    state = tree.states[tree.sizes[0].nodes]
    copy(tree.states[parent], state)
    status = ask(rules, PLAY, state, tree.edges[edge].move + 0, rules.mask)
    child = add_node(tree, parent, edge, status, tree.nodes[parent].left - 1)
    tree.edges[edge].child = child
    return child


@jitted
def expand(tree: Tree, rules: Rules, index: int, look_ahead: bool) -> None:
    """Gives a node an edge for each legal move. With `look_ahead`, a move that wins at once proves it."""
    node, state = tree.nodes[index], tree.states[index]
    node.first, node.count = tree.sizes[0].edges, 0
    if not ask(rules, LEGAL, state, 0, rules.mask):
        node.proof = DRAWN
        return
    winning = ask(rules, WINNING, state, 0, rules.mask) if look_ahead else NONE
    for move in range(len(rules.mask)):
        if rules.mask[move]:
            edge = tree.edges[node.first + node.count]
            edge.visits, edge.total, edge.prior, edge.child, edge.move = 0.0, 0.0, 1.0, NONE, move
            edge.proof, edge.plies = WON if move == winning else UNPROVEN, 1
            node.count += 1
    tree.sizes[0].edges += node.count
    if winning != NONE:
        node.proof, node.plies = WON, 1


@jitted
def prove(tree: Tree, node: Any) -> None:
    """One won move proves a node won; otherwise it takes a proof for every move. A loser draws the game out."""
    best, plies, is_open = LOST, 0, False
    for edge in tree.edges[node.first : node.first + node.count]:
        if edge.proof == UNPROVEN:
            is_open = True
        elif edge.proof > best or (edge.proof == best and (edge.plies < plies) == (best == WON)):
            best, plies = edge.proof, edge.plies
    if best == WON or not is_open:
        node.proof, node.plies = best, plies


@jitted
def back_up(tree: Tree, index: int, value: float, visits: int, bias: float) -> None:
    """Adds a value from the leaf to every edge above it, with `bias` on top for whoever moves there."""
    node = tree.nodes[index]
    node.visits += visits
    while node.parent != NONE:
        above, edge = tree.nodes[node.parent], tree.edges[node.edge]
        sign = 1 if above.player == node.player else -1
        value *= sign
        edge.visits, edge.total, above.visits = edge.visits + visits, edge.total + value + bias, above.visits + visits
        if node.proof != UNPROVEN and edge.proof == UNPROVEN:
            edge.proof, edge.plies = sign * node.proof, min(node.plies + 1, 255)
            prove(tree, above)
        node = above
