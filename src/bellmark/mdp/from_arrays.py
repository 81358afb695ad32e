"""Models from NumPy and SciPy arrays. They are copied, so a later change to the arrays changes no model."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError, unknown_name, users_code
from bellmark.core.kernels import kernel
from bellmark.mdp import assembly
from bellmark.mdp.assembly import Parts, Rows
from bellmark.mdp.dynamics import INDEX, Array, offsets
from bellmark.mdp.problem import mean_rewards

ORDERS = {"ass": "(actions, states, states)", "sas": "(states, actions, states)"}
Names = Sequence[Any] | None


def from_pairs(
    states: Any, actions: Any, transitions: Any, rewards: Any, state_names: Names, action_names: Names, minimize: bool
) -> Parts:
    matrix, rewards = _sparse_copy(transitions), numbers(rewards, "rewards").copy()
    state, action = _indices(states, "states"), _indices(actions, "actions")
    for name, array in (("states", state), ("actions", action), ("rewards", rewards)):
        if array.shape != matrix.shape[:1]:
            raise BellmarkError(
                f"transitions has {matrix.shape[0]:,} rows, so {name} needs as many entries, not shape {array.shape}."
            )
    if state.max(initial=0) >= matrix.shape[1]:
        raise BellmarkError(f"states holds {state.max()}, but transitions has only {matrix.shape[1]:,} columns.")
    count = max(int(action.max(initial=0)) + 1, len(action_names) if isinstance(action_names, Sized) else 0)
    named = _names(state_names, matrix.shape[1], "states"), _names(action_names, count, "actions")
    return assembly.from_rows(_offered(Rows(*named, state, action, matrix, rewards), minimize), minimize=minimize)


def from_arrays(
    transitions: Any, rewards: Any, order: str | None, state_names: Names, action_names: Names, minimize: bool
) -> Parts:
    if order is not None and order not in list(ORDERS):
        raise unknown_name("order", str(order), ORDERS)
    if isinstance(transitions, list | tuple) and transitions and all(map(sparse.issparse, transitions)):
        if len({part.shape for part in transitions}) > 1:
            raise BellmarkError("The matrices in transitions differ in shape.")
        shape, table = (len(transitions), *transitions[0].shape), sparse.vstack(transitions, format="csr")
    else:
        table = numbers(transitions, "transitions")
        shape = table.shape
    order = _order(shape, order)
    size, count = shape[2], shape[order.index("a")]
    rows = np.arange(size * count).reshape(shape[:2])
    rows = (rows.T if order == "ass" else rows).ravel()
    matrix = _sparse_copy(table[rows]) if sparse.issparse(table) else _compressed(table.reshape(-1, size), rows)
    means, cancelled = _pair_rewards(numbers(rewards, "rewards"), shape, matrix, rows, count)
    named = _names(state_names, size, "states"), _names(action_names, count, "actions")
    pairs = _offered(Rows(*named, *np.divmod(np.arange(size * count), count), matrix, means), minimize)
    # An empty row is how an array says that a state lacks an action.
    blank = (np.diff(pairs.matrix.indptr) == 0) & (pairs.rewards == 0)
    parts = assembly.from_rows(_without(pairs, blank), None, cancelled, minimize=minimize)
    for row in np.flatnonzero(blank)[:1]:
        parts.notices.append(
            f"Actions with no transitions were left out: {blank.sum():,}, the first being action "
            f"{named[1][pairs.action[row]]!r:.60} in state {named[0][pairs.state[row]]!r:.60}."
        )
    return parts


def numbers(value: Any, name: str) -> Array:
    try:
        if np.iscomplexobj(value):
            raise TypeError("they are complex")
        return np.asarray(value.toarray() if sparse.issparse(value) else value, float, order="C")
    except (ValueError, TypeError) as error:
        raise BellmarkError(f"{name} must be an array of real numbers: {error}") from None


def number(value: Any, name: str) -> float:
    if (array := numbers(value, name)).size != 1:
        raise BellmarkError(f"{name} must each be one number, not {value!r:.60}.")
    return array.item()


def _indices(value: Any, name: str) -> Array:
    with users_code(f"Reading {name} as a list of indices"):
        array = np.asarray(value)
    if array.size and (array.dtype.kind not in "iu" or not 0 <= array.min() <= array.max() <= assembly.MOST_ENTRIES):
        raise BellmarkError(f"{name} must hold integer indices from 0. Give their names in {name[:-1]}_names.")
    return array.astype(np.int32, copy=False)


def _names(names: Names, count: int, kind: str) -> Sequence[Any]:
    if names is None:
        return range(count)
    with users_code(f"Reading the names of the {kind}, each a text, a number or a tuple,"):
        listed = names.tolist() if isinstance(names, np.ndarray) else list(names)
        hash(tuple(listed))
    if len(listed) != count or len(set(map(str, listed))) != count:
        raise BellmarkError(f"The model has {count:,} {kind}, so it needs that many different names for them.")
    return listed


def _order(shape: tuple[int, ...], order: str | None) -> str:
    fitting = [name for name in ORDERS if len(shape) == 3 and all(shape) and shape[name.index("s")] == shape[2]]
    if order in fitting or (order is None and fitting and (len(fitting) == 1 or shape[0] == 1)):
        return order or fitting[0]
    if order is None and fitting:
        raise BellmarkError(f'transitions of shape {shape} can be read both ways. Give order="ass" or order="sas".')
    raise BellmarkError(
        f"transitions has shape {shape}, not {ORDERS[order] if order else ' or '.join(ORDERS.values())}."
    )


def _pair_rewards(rewards: Array, shape: tuple[int, ...], matrix: Any, rows: Array, count: int) -> tuple[Array, float]:
    size = shape[2]
    if rewards.shape == shape:
        lengths = np.diff(matrix.indptr)
        owners = np.repeat(np.arange(len(rows)), lengths)
        paid = matrix.data * rewards.reshape(-1, size)[rows[owners], matrix.indices]
        sums, means, sizes = (np.bincount(owners, terms, len(rows)) for terms in (matrix.data, paid, abs(paid)))
        sums[sums == 0] = 1
        return mean_rewards(means / sums, sizes / sums, lengths)
    if rewards.shape == (size,):
        return np.repeat(rewards, count), 0.0
    if rewards.shape in ((size, count), (count, size)):
        return (rewards if rewards.shape == (size, count) else rewards.T).flatten(), 0.0
    raise BellmarkError(f"rewards has shape {rewards.shape}. It must be {(size, count)}, {(size,)} or {shape}.")


def _offered(rows: Rows, minimize: bool) -> Rows:
    """Without the actions that an infinitely bad reward rules out."""
    forbidden = rows.rewards == (np.inf if minimize else -np.inf)
    if forbidden.any():
        for state in np.setdiff1d(rows.state[forbidden], rows.state[~forbidden])[:1]:
            raise BellmarkError(f"State {rows.states[state]!r:.60} has no action with a finite reward.")
    return _without(rows, forbidden)


def _without(rows: Rows, dropped: Array) -> Rows:
    if not dropped.any():
        return rows
    kept = np.flatnonzero(~dropped)
    return replace(
        rows, state=rows.state[kept], action=rows.action[kept], matrix=rows.matrix[kept], rewards=rows.rewards[kept]
    )


def _sparse_copy(transitions: Any) -> sparse.csr_array:
    table: Any = transitions if sparse.issparse(transitions) else numbers(transitions, "transitions")
    if table.ndim != 2 or table.dtype.kind == "c":
        raise BellmarkError(f"transitions must be a matrix of real numbers, not of shape {table.shape}.")
    if not sparse.issparse(table):
        return _compressed(table, np.arange(len(table)))
    table = table.tocsr()
    assembly.check_entries(table.nnz)
    parts = (table.data.astype(float), table.indices.astype(np.int32), table.indptr.astype(np.int32))
    return sparse.csr_array(parts, shape=table.shape)


def _compressed(table: Array, rows: Array) -> sparse.csr_array:
    """These rows of a dense table as CSR, on all cores and with no temporary arrays."""
    counts = np.empty(len(rows), np.int64)
    _count.over(len(rows), table, rows, counts)
    assembly.check_entries(int(counts.sum()))
    first = offsets(counts)
    columns, values = np.empty(first[-1], INDEX), np.empty(first[-1])
    _fill.over(len(rows), table, rows, first, columns, values)
    return sparse.csr_array((values, columns.view(np.int32), first.view(np.int32)), shape=(len(rows), table.shape[1]))


@kernel
def _count(start: int, stop: int, table: Array, rows: Array, counts: Array) -> None:
    for row in range(start, stop):
        counts[row] = np.count_nonzero(table[rows[row]])


@kernel
def _fill(start: int, stop: int, table: Array, rows: Array, first: Array, columns: Array, values: Array) -> None:
    for row in range(start, stop):
        source, filled = table[rows[row]], np.uint64(first[row])
        for column in range(len(source)):
            if source[column] != 0:
                columns[filled], values[filled] = column, source[column]
                filled += np.uint64(1)
