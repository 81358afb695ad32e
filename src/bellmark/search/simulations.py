"""The native loops of a search: with random playouts, or in two halves around a batch evaluator."""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.draws import below
from bellmark.core.native import jitted
from bellmark.games.machine_code import OVER, PLAYOUT, STATUS
from bellmark.games.rules import Rules, ask, copy, observe
from bellmark.search.selection import GUMBEL, MONTE_CARLO, Policy, gumbel, least_tried, puct, uct
from bellmark.search.tree import LOST, NONE, UNPROVEN, Tree, add_node, back_up, expand, grow, is_unfinished, tree_in

Array = np.ndarray


class Leaves(NamedTuple):
    """Positions that wait for the evaluator. Each is shown in a random symmetry."""

    # (leaves, cells, planes)
    planes: Array
    trees: Array
    nodes: Array
    symmetries: Array


def plant(forest: Tree, rules: Rules, trees: Array, states: Array, left: Array) -> None:
    for row in range(len(trees)):
        tree = tree_in(forest, trees[row])
        tree.sizes[0].nodes = tree.sizes[0].edges = 0
        copy(states[row], tree.states[0])
        add_node(tree, NONE, NONE, ask(rules, STATUS, tree.states[0], 0, rules.mask), left[row])


def with_playouts(forest: Tree, rules: Rules, policy: Policy, stream: Array, most: int) -> int:
    """Runs up to `most` simulations, and says how many."""
    count = 0
    for number in range(len(forest.nodes)):
        tree = tree_in(forest, number)
        while count < most and is_unfinished(tree):
            index, is_new = 0, False
            while not is_new and tree.nodes[index].proof == UNPROVEN:
                node = tree.nodes[index]
                if node.count == NONE:  # Most leaves are never seen again, so edges wait for a second visit.
                    expand(tree, rules, index, False)
                    continue
                is_simple = policy.method == MONTE_CARLO
                edge = least_tried(tree, node, stream) if is_simple else uct(tree, node, policy.exploration, stream)
                is_new = tree.edges[edge].child == NONE
                index = grow(tree, rules, index, edge) if is_new else tree.edges[edge].child
                is_new |= is_simple
            leaf, value = tree.nodes[index], float(tree.nodes[index].proof)
            if leaf.proof == UNPROVEN:
                copy(tree.states[index], rules.spare)
                value = (ask(rules, PLAYOUT, rules.spare, leaf.left + 0, stream) - OVER) * (1.0 - 2 * leaf.player)
            back_up(tree, index, value, 1, 0.0)
            tree.sizes[0].done, count = tree.sizes[0].done + 1, count + 1
    return count


@jitted
def descend(tree: Tree, rules: Rules, policy: Policy) -> int:
    """To a node that is new, proven or waiting."""
    index = 0
    while tree.nodes[index].count != NONE and tree.nodes[index].proof == UNPROVEN and not tree.nodes[index].waiting:
        if index == 0 and policy.method == GUMBEL:
            edge = gumbel(tree, policy)
        else:
            edge = puct(tree, tree.nodes[index], policy.exploration, policy.doubt)
        index = grow(tree, rules, index, edge) if tree.edges[edge].child == NONE else tree.edges[edge].child
    return index


def gather(forest: Tree, rules: Rules, policy: Policy, stream: Array, leaves: Leaves, each: int) -> int:
    """Simulates until each tree has `each` leaves to evaluate, and says how many there are in all."""
    count = 0
    for number in range(len(forest.nodes)):
        tree, stop = tree_in(forest, number), count + each
        while count < stop and is_unfinished(tree):
            index = descend(tree, rules, policy)
            leaf = tree.nodes[index]
            if leaf.waiting:
                break
            if leaf.proof == UNPROVEN:
                expand(tree, rules, index, policy.look_ahead)
            tree.sizes[0].done += 1
            if leaf.proof != UNPROVEN:
                back_up(tree, index, float(leaf.proof), 1, 0.0)
                # Refuting a root move costs no evaluation, and Gumbel search must go on to find the only defence.
                if policy.method == GUMBEL and leaf.parent == 0 and tree.edges[leaf.edge].proof == LOST:
                    tree.sizes[0].done -= 1
                continue
            # Until its value comes it counts as a loss, which steers the next simulations elsewhere.
            leaf.waiting = True
            back_up(tree, index, 0.0, 1, -1.0)
            leaves.trees[count], leaves.nodes[count] = number, index
            leaves.symmetries[count] = below(stream, len(rules.cell_images))
            observe(rules, tree.states[index], leaves.symmetries[count], leaves.planes[count])
            count += 1
    return count


def absorb(forest: Tree, rules: Rules, policy: Policy, leaves: Leaves, logits: Array, values: Array) -> None:
    for row in range(len(values)):
        tree, index = tree_in(forest, leaves.trees[row]), leaves.nodes[row]
        leaf, images = tree.nodes[index], rules.move_images[leaves.symmetries[row]]
        edges, highest, total = tree.edges[leaf.first : leaf.first + leaf.count], -np.inf, 0.0
        for edge in edges:
            highest = max(highest, logits[row, images[edge.move]])
        for edge in edges:
            edge.prior = math.exp(max(logits[row, images[edge.move]] - highest, -40.0))
            total += edge.prior
        for edge in edges:
            edge.prior /= total
        if index == 0:
            add_noise(tree, policy)
        leaf.waiting, leaf.value = False, values[row]
        back_up(tree, index, float(values[row]), 0, 1.0)


@jitted
def add_noise(tree: Tree, policy: Policy) -> None:
    count, total = tree.nodes[0].count, 1e-300
    for place in range(count):
        total += tree.noise[place]
    for place in range(count):
        edge = tree.edges[place]
        if policy.method == GUMBEL:
            tree.noise[place] += math.log(edge.prior)
        elif policy.noise_share:
            edge.prior += policy.noise_share * (tree.noise[place] / total - edge.prior)
