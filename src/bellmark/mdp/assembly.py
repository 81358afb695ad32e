"""Checking a model's numbers and putting them in the solvers' form, in time and memory that follow the non-zeros."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError
from bellmark.core.kernels import kernel
from bellmark.mdp.dynamics import Array, Dynamics, unsigned
from bellmark.mdp.listing import ONLY_ACTION, Layout, Listing
from bellmark.mdp.problem import EPSILON, Rounding, largest, mean_rewards

# Probabilities that miss 1 by this much were rounded when they were typed, as three of 0.333 are.
ROUNDED_SUM = 1.001e-3
NEGLIGIBLE = 1e-9
LARGEST_REWARD = 1e100
MOST_ENTRIES = 2**31 - 1


@dataclass(frozen=True)
class Parts:
    """A checked model. Its dynamics have one state more than `states` if an episode can end outside of them."""

    states: Sequence[Any]
    actions: Sequence[Any]
    dynamics: Dynamics
    # Each pair's place in `actions`, or -1 for a terminal state's.
    pair_actions: Array
    rounding: Rounding
    minimize: bool = False
    start: Array | None = None
    layout: Layout | None = None
    from_environment: bool = False
    # The environment's, which the model leaves out.
    time_limit: int | None = None
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    """An unchecked model with one row of a CSR matrix for each pair, in arrays that nobody else holds."""

    states: Sequence[Any]
    actions: Sequence[Any]
    state: Array
    action: Array
    matrix: Any
    rewards: Array


def from_listing(listing: Listing, place: Callable[[Array], str] | None = None, minimize: bool = False) -> Parts:
    """`place` says where some of the listing's entries came from."""

    def describe(entries: Array) -> str:
        return _named(listing, entries[0], place(entries) if place else None)

    if not len(listing.state):
        raise BellmarkError("The model has no transitions.")
    for entry in np.flatnonzero(~((listing.probability >= 0) & (listing.probability <= 1 + ROUNDED_SUM)))[:1]:
        value = listing.probability[entry]
        mend = " Write a percentage with its sign, as in 25%." if 1 < value <= 100 else ""
        raise BellmarkError(f"{describe(entry[None])}: the probability {value:g} is not between 0 and 1.{mend}")
    _check_rewards(listing.reward, lambda entry: describe(np.array([entry])))
    keys = listing.pairs()
    order = np.argsort(keys, kind="stable")
    edges = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    probability, starts = listing.probability[order], edges[:-1]
    paid, sums = probability * listing.reward[order], np.add.reduceat(probability, starts)
    means, sizes = (np.add.reduceat(amounts, starts) / np.where(sums > 0, sums, 1) for amounts in (paid, abs(paid)))
    rewards, cancelled = mean_rewards(means, sizes, np.diff(edges))
    shape = (len(starts), max(len(listing.states), int(listing.successor.max()) + 1))
    matrix = sparse.csr_array((probability, listing.successor[order], edges), shape=shape)
    rows = Rows(
        listing.states, listing.actions, listing.state[order[starts]], listing.action[order[starts]], matrix, rewards
    )
    return from_rows(
        rows,
        lambda row: describe(order[edges[row] : edges[row + 1]]),
        cancelled,
        minimize=minimize,
        start=listing.start,
        layout=listing.layout,
    )


def from_rows(rows: Rows, describe: Callable[[int], str] | None = None, cancelled: float = 0.0, **more: Any) -> Parts:
    describe = describe or (lambda row: _named(rows, row))
    matrix, state, action, rewards = rows.matrix, rows.state, rows.action, rows.rewards
    if not len(state):
        raise BellmarkError("The model has no transitions.")
    check_entries(matrix.nnz)
    _check_rewards(rewards, describe)
    terms = int(np.diff(matrix.indptr).max())
    notices = _normalise(matrix, terms, describe)
    keys = state.astype(np.int64) * len(rows.actions) + action
    if not (keys[1:] > keys[:-1]).all():
        order = np.argsort(keys, kind="stable")
        for twin in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
            raise BellmarkError(f"{describe(order[twin])} is given twice: in rows {order[twin]} and {order[twin + 1]}.")
        matrix, state, action, rewards = matrix[order], state[order], action[order], rewards[order]
    dynamics = Dynamics.of(state, matrix, rewards)
    pair_actions = action.astype(np.int32)
    if len(dynamics.rewards) > len(action):
        pair_actions = np.full(len(dynamics.rewards), -1, np.int32)
        pair_actions[dynamics.lengths > 0] = action
    rounding = Rounding(terms, largest(rewards), cancelled)
    return Parts(rows.states, rows.actions, dynamics, pair_actions, rounding, notices=notices, **more)


def check_entries(count: int) -> None:
    if count > MOST_ENTRIES:
        raise BellmarkError(f"The model has {count:,} transitions, and the limit is {MOST_ENTRIES:,}.")


def _named(model: Listing | Rows, index: int, place: str | None = None) -> str:
    state, action = model.states[model.state[index]], model.actions[model.action[index]]
    words = f"{state!r:.60}" + ("" if action == ONLY_ACTION and len(model.actions) == 1 else f", action {action!r:.60}")
    return f"{place}, state {words}" if place else f"State {words}"


def _check_rewards(rewards: Array, describe: Callable[[int], str]) -> None:
    if not -LARGEST_REWARD <= rewards.min() <= rewards.max() <= LARGEST_REWARD:
        index = int(np.argmin(abs(rewards) <= LARGEST_REWARD))
        raise BellmarkError(f"{describe(index)}: the reward {rewards[index]:g} is not a number within ±1e100.")


def _normalise(matrix: Any, terms: int, describe: Callable[[int], str]) -> list[str]:
    """Leaves the matrix with rows that sum to 1 and no stored zeros, or raises."""
    sums, irregular = np.empty(matrix.shape[0]), np.zeros(matrix.shape[0], bool)
    entries = (unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data)
    _examine.over(len(sums), entries, matrix.shape[1], sums, irregular)
    if irregular.any():
        outside = (matrix.indices < 0) | (matrix.indices >= matrix.shape[1])
        for entry in np.flatnonzero(~(matrix.data >= 0) | outside)[:1]:
            row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
            fault = f"there is no state {matrix.indices[entry]}" if outside[entry] else None
            raise BellmarkError(f"{describe(row)}: {fault or f'{matrix.data[entry]:g} is not a probability'}.")
        matrix.eliminate_zeros()
    if max(sums.max() - 1, 1 - sums.min()) <= terms * EPSILON / 2:
        return []
    misses = abs(sums - 1)
    if (wrong := np.flatnonzero(misses > ROUNDED_SUM)).size:
        others = f" So it is in {len(wrong) - 1:,} more places." if len(wrong) > 1 else ""
        mend = " Give more digits, or fractions such as 1/3." if misses[wrong[0]] < 0.025 else ""
        raise BellmarkError(
            f"{describe(wrong[0])}: the probabilities sum to {sums[wrong[0]]:.6g}, not 1.{others}{mend}"
        )
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    if not (rounded := np.flatnonzero(misses > NEGLIGIBLE)).size:
        return []
    worst, others = int(misses.argmax()), f", as were {len(rounded) - 1:,} more sets" if len(rounded) > 1 else ""
    return [f"{describe(worst)}: the probabilities sum to {sums[worst]:.10g}, and were rescaled to 1{others}."]


@kernel
def _examine(
    start: int, stop: int, entries: tuple[Array, Array, Array], size: int, sums: Array, irregular: Array
) -> None:
    first, successors, probabilities = entries
    for row in range(start, stop):
        total, regular = 0.0, True
        for entry in range(first[row], first[row + 1]):
            total += probabilities[entry]
            regular &= (probabilities[entry] > 0) & (successors[entry] < size)
        sums[row], irregular[row] = total, not regular
