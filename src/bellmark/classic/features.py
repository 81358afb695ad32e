"""From an observation to a table's cell, or to the features that are active in it."""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.native import jitted

Array = np.ndarray
TABLE, ONE_HOT, TILES, FOURIER, RADIAL, GIVEN = range(6)


class Features(NamedTuple):
    kind: int
    # How many there are in all.
    size: int
    # Whether the observation is one category, which is its own cell.
    is_index: bool
    # For each number used: its place in the row, its least value, 1 over its range, and the cells along it.
    columns: Array
    low: Array
    scale: Array
    bins: Array
    # (active features, numbers): each tiling's shift, each wave's frequencies, or each bump's centre.
    lattice: Array


@jitted
def position(features: Features, row: Array, number: int) -> float:
    """From 0 to just under 1. What lies outside the range counts as its edge."""
    place = (row[features.columns[number]] - features.low[number]) * features.scale[number]
    return min(max(place, 0.0), 1 - 1e-12)


@jitted
def cell(features: Features, row: Array) -> int:
    if features.is_index:
        return int(row[0])
    index = 0
    for number in range(len(features.bins)):
        index = index * features.bins[number] + int(position(features, row, number) * features.bins[number])
    return index


@jitted
def tile(features: Features, row: Array, tiling: int) -> int:
    """Where there are more tiles than `size`, which is then prime, distant ones share a weight."""
    index = tiling
    for number in range(len(features.bins)):
        along = int(position(features, row, number) * features.bins[number] + features.lattice[tiling, number])
        index = index * (features.bins[number] + 1) + along
        if index >= features.size:
            index %= features.size
    return index


@jitted
def wave(features: Features, row: Array, index: int) -> float:
    """cos(pi c.x) / sqrt |c|, which gives each wave the step size alpha / |c| (Konidaris et al. 2011)."""
    phase = length = 0.0
    for number in range(len(features.bins)):
        phase += features.lattice[index, number] * position(features, row, number)
        length += features.lattice[index, number] ** 2
    return math.cos(math.pi * phase) / math.sqrt(math.sqrt(max(length, 1.0)))


@jitted
def bump(features: Features, row: Array, index: int) -> float:
    """A Gaussian whose deviation is half the distance between centres."""
    distance = 0.0
    for number in range(len(features.bins)):
        gap = position(features, row, number) - features.lattice[index, number]
        distance += (2 * gap * max(features.bins[number] - 1, 1)) ** 2
    return math.exp(-distance / 2)


@jitted
def activate(features: Features, row: Array, indices: Array, amounts: Array) -> None:
    total = 0.0
    for k in range(len(indices)):
        if features.kind == ONE_HOT:
            indices[k], amounts[k] = cell(features, row), 1.0
        elif features.kind == TILES:
            indices[k], amounts[k] = tile(features, row, k), 1.0
        elif features.kind == FOURIER:
            indices[k], amounts[k] = k, wave(features, row, k)
        elif features.kind == RADIAL:
            indices[k], amounts[k] = k, bump(features, row, k)
        else:
            indices[k], amounts[k] = k, row[k]
        total += amounts[k]
    if features.kind == RADIAL:  # They sum to 1, so that a constant value needs no feature of its own.
        for k in range(len(indices)):
            amounts[k] /= total
