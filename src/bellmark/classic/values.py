"""Values as a table or as linear weights. The rules see only these few functions, and so serve both.

A state is a table's row, or else a slot that holds its active features. Prediction keeps v(s) as action 0.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import overload

from bellmark.classic.features import Features, activate, cell
from bellmark.core.native import jitted

Array = np.ndarray


class Values(NamedTuple):
    features: Features
    # (features, actions)
    weights: Array
    # (slots, active features): the last few states. A table needs none.
    indices: Array
    amounts: Array


class Table(Values):
    """A type of its own, so that a table's machine code holds nothing of features."""


def is_table(values: Values) -> bool:
    return isinstance(values, Table)


@overload(is_table, inline="always")
def _is_table_when_compiling(values):  # type: ignore[no-untyped-def]
    answer = values.instance_class is Table
    return lambda values: answer


@jitted
def state_of(values: Values, row: Array, slot: int) -> int:
    if is_table(values):
        return cell(values.features, row)
    activate(values.features, row, values.indices[slot], values.amounts[slot])
    return slot


@jitted
def active_count(values: Values) -> int:
    return 1 if is_table(values) else values.indices.shape[1]


@jitted
def active(values: Values, state: int, k: int) -> tuple[int, float]:
    """The index and the amount of a state's k-th active feature."""
    if is_table(values):
        return state, 1.0
    return values.indices[state, k], values.amounts[state, k]


@jitted
def dot(values: Values, weights: Array, state: int, action: int) -> float:
    if is_table(values):
        return weights[state, action]
    total = 0.0
    for k in range(values.indices.shape[1]):
        total += weights[values.indices[state, k], action] * values.amounts[state, k]
    return total


@jitted
def add(values: Values, weights: Array, state: int, action: int, amount: float) -> None:
    """w += amount x(s, a)"""
    if is_table(values):
        weights[state, action] += amount
    else:
        for k in range(values.indices.shape[1]):
            weights[values.indices[state, k], action] += amount * values.amounts[state, k]


@jitted
def value(values: Values, state: int, action: int) -> float:
    return dot(values, values.weights, state, action)


@jitted
def each_value(values: Values, state: int, estimates: Array) -> None:
    for action in range(len(estimates)):
        estimates[action] = value(values, state, action)


def estimate(values: Values, rows: Array, estimates: Array, cells: Array) -> None:
    """For a batch of rows. It uses slot 0."""
    for index in range(len(rows)):
        cells[index] = state = state_of(values, rows[index], 0)
        each_value(values, state, estimates[index])
