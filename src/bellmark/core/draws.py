"""Random draws inside native loops. A stream is one 64-bit word in an array, so a checkpoint holds it as it is."""

import math

import numpy as np

from bellmark.core.native import jitted
from bellmark.core.seeding import generator

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
GOLDEN, FIRST_MIX, SECOND_MIX = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def new_stream(seed: int, purpose: str) -> np.ndarray:
    return generator(seed, purpose).integers(2**64, size=1, dtype=np.uint64)


@jitted
def mixed(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * FIRST_MIX
    word = (word ^ (word >> np.uint64(27))) * SECOND_MIX
    return word ^ (word >> np.uint64(31))


@jitted
def uniform(stream: np.ndarray) -> float:
    """On [0, 1)."""
    stream[0] += GOLDEN
    return float(np.int64(mixed(stream[0]) >> np.uint64(11))) * 2.0**-53


@jitted
def normal(stream: np.ndarray) -> float:
    """By Box and Muller's transform."""
    return math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@jitted
def below(stream: np.ndarray, count: int) -> int:
    return int(uniform(stream) * count)


@jitted
def pick(chances: np.ndarray, draw: float) -> int:
    """The index at which the running sum passes `draw`. Rounding never yields one that has no chance."""
    picked, total = 0, 0.0
    for index in range(len(chances)):
        picked = index if (total <= draw) & (chances[index] > 0) else picked
        total += chances[index]
    return picked
