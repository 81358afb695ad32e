"""What follows from which transitions are possible, whatever their chances: reaching, ending, and staying for ever."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.kernels import kernel
from bellmark.mdp.dynamics import Array, Dynamics


class Components(NamedTuple):
    """Sets of states within which an agent can stay for ever, and get from any to any other."""

    # For each state, its set's number from 0, or -1.
    labels: Array
    # The mask of pairs that keep to their state's set.
    inside: Array


def state_graph(model: Dynamics) -> sparse.csr_array:
    """(states, states): the probabilities summed over each state's actions."""
    parts = (model.probabilities, model.successors.view(np.int32), model.first_entry[model.first_pair].view(np.int32))
    graph = sparse.csr_array(parts, shape=(model.size, model.size), copy=True)
    graph.sum_duplicates()
    return graph


def steps_to(model: Dynamics, targets: Array, allowed: Array | None = None) -> Array:
    """The fewest steps in which each state might take one of the target pairs, by allowed pairs; or infinity."""
    incoming, steps = model.matrix.tocsc(), np.full(model.size, np.inf)
    allowed = np.ones(len(targets), bool) if allowed is None else allowed
    owners = model.owners
    steps[owners[targets]] = 0
    _spread_back(incoming.indptr, incoming.indices, owners, allowed, steps)
    return steps


def reachable(model: Dynamics, starts: Array) -> Array:
    """The mask of states that some policy can reach from these."""
    steps, graph = np.full(model.size, np.inf), state_graph(model)
    steps[starts] = 0
    # Spreading back along reversed edges is spreading forward.
    _spread_back(graph.indptr, graph.indices, np.arange(model.size, dtype=np.int32), np.ones(model.size, bool), steps)
    return np.isfinite(steps)


def can_end(model: Dynamics) -> Array:
    return np.isfinite(steps_to(model, model.lengths == 0))


def towards(model: Dynamics, targets: Array, allowed: Array) -> tuple[Array, Array]:
    """A policy of allowed pairs that heads for the target pairs, and the mask of states from which it may get there."""
    steps = steps_to(model, targets, allowed)
    reached, owners, moving = np.isfinite(steps), model.owners, model.lengths > 0
    steps[~reached] = model.size
    nearest = np.full(len(owners), np.inf)
    nearest[moving] = np.minimum.reduceat(steps[model.successors], model.first_entry[:-1][moving].astype(np.intp))
    # Any pair that might get nearer would arrive in the end; the one that is nearest on average does not dawdle.
    scores = np.where(allowed & (nearest < steps[owners]), -model.expected(steps), -np.inf)
    return model.choose(np.where(targets, 1.0, scores)), reached


def quickest(model: Dynamics, allowed: Array, otherwise: Array) -> Array:
    """A policy of allowed pairs that heads for an ending, from the states where they can; elsewhere, `otherwise`."""
    policy, ends = towards(model, allowed & (model.lengths == 0), allowed)
    return np.where(ends, policy, otherwise)


def heading_for_an_end(model: Dynamics) -> Array:
    return towards(model, model.lengths == 0, np.ones(len(model.rewards), bool))[0]


def ending(model: Dynamics, policy: Array) -> Array:
    """The policy, changed in those states from which it would never end."""
    ends = can_end(model.following(policy))
    if ends.all():
        return policy
    return np.where(ends, policy, heading_for_an_end(model))


def end_components(model: Dynamics, allowed: Array) -> Components:
    """The largest sets that the allowed pairs can keep an agent in. Those of a chain are its recurrent classes."""
    inside, labels = allowed & (model.lengths > 0), np.full(model.size, -1)
    if not inside.any():
        return Components(labels, inside)
    from scipy.sparse.csgraph import connected_components

    owners, incoming = model.owners, model.matrix.tocsc()
    # Pairs that only stand still are set aside, or a corridor of them would lose one state in each round.
    still = inside & ~leaves(model, np.arange(model.size))
    inside &= ~still
    while True:
        _drop_dead_ends(incoming.indptr, incoming.indices, owners, inside)
        _, strong = connected_components(state_graph(model.keeping(inside)), connection="strong")
        leaving = inside & leaves(model, strong)
        if not leaving.any():
            break
        inside &= ~leaving
    inside |= still
    members = np.flatnonzero(np.bincount(owners[inside], minlength=model.size))
    labels[members] = np.unique(strong[members], return_inverse=True)[1]
    return Components(labels, inside)


class Collapsed(NamedTuple):
    model: Dynamics
    # The new number of each old state.
    numbers: Array
    # The old number of each new pair, or -1 for one that stays in its set for good.
    origins: Array


def collapse(model: Dynamics, components: Components, staying: Array) -> Collapsed:
    """The model with each set as one state, which keeps the ways out, and can also end for its `staying` reward."""
    members = np.flatnonzero(components.labels >= 0)
    if not len(members):
        return Collapsed(model, np.arange(model.size), np.arange(len(model.rewards)))
    leaders = members[np.unique(components.labels[members], return_index=True)[1]]
    stand_in = np.arange(model.size)
    stand_in[members] = leaders[components.labels[members]]
    numbers = (np.cumsum(stand_in == np.arange(model.size)) - 1)[stand_in]
    kept = np.flatnonzero(~components.inside)
    rows = model.matrix[kept]
    first_entry = np.append(rows.indptr, np.full(len(leaders), rows.indptr[-1]))
    shape = (len(kept) + len(leaders), numbers.max() + 1)
    matrix = sparse.csr_array((rows.data, numbers[rows.indices], first_entry), shape=shape)
    owners = numbers[np.append(model.owners[kept], leaders)]
    order = np.argsort(owners, kind="stable")
    merged = Dynamics.of(owners[order], matrix[order], np.append(model.rewards[kept], staying)[order])
    return Collapsed(merged, numbers, np.append(kept, np.full(len(leaders), -1))[order])


def leaves(model: Dynamics, labels: Array) -> Array:
    """The mask of pairs that might lead to a state with another label than their own."""
    crossing = labels[model.successors] != np.repeat(labels[model.owners], model.lengths)
    return np.diff(np.append(0, np.cumsum(crossing))[model.first_entry]) > 0


@kernel
def _spread_back(first: Array, pairs: Array, owners: Array, allowed: Array, steps: Array) -> None:
    queue, filled = np.empty(len(steps), np.int64), 0
    for state in np.flatnonzero(steps == 0):
        queue[filled] = state
        filled += 1
    for place in range(len(steps)):
        if place == filled:
            break
        for entry in range(first[queue[place]], first[queue[place] + 1]):
            before = owners[pairs[entry]]
            if allowed[pairs[entry]] and steps[before] == np.inf:
                steps[before], queue[filled] = steps[queue[place]] + 1, before
                filled += 1


@kernel
def _drop_dead_ends(first: Array, pairs: Array, owners: Array, inside: Array) -> None:
    """Drops every pair that might lead to a state with none left, until there is no such pair."""
    left = np.zeros(len(first) - 1, np.int64)
    for pair in range(len(owners)):
        left[owners[pair]] += inside[pair]
    dead = list(np.flatnonzero(left == 0))
    while dead:
        state = dead.pop()
        for entry in range(first[state], first[state + 1]):
            pair = pairs[entry]
            if inside[pair]:
                inside[pair] = False
                left[owners[pair]] -= 1
                if left[owners[pair]] == 0:
                    dead.append(np.int64(owners[pair]))
