"""Random draws inside native loops. A stream is one 64-bit word in an array, so a checkpoint holds it as it is."""

import math

import numpy as np

from bellmark.core.native import jitted
from bellmark.core.seeding import generator

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
GOLDEN, FIRST_MIX, SECOND_MIX = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
# The ziggurat's boxes: how many, where the normal's tail begins, and the area of each.
LAYERS, TAIL, AREA = 256, 3.6541528853610088, 0.00492867323399


def _edges() -> np.ndarray:
    edges = [AREA / math.exp(-(TAIL**2) / 2), TAIL]
    while len(edges) < LAYERS:
        edges.append(math.sqrt(-2 * math.log(AREA / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


EDGES = _edges()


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
    """By the ziggurat (Marsaglia and Tsang 2000): a point in one of the equal boxes that cover the density."""
    while True:
        place = uniform(stream) * LAYERS
        layer = np.uint64(place)
        value = (2 * (place - layer) - 1) * EDGES[layer]
        inner = EDGES[layer + np.uint64(1)]
        if abs(value) < inner:
            return value
        if layer == 0:
            while True:
                excess = -math.log(1 - uniform(stream)) / TAIL
                if -2 * math.log(1 - uniform(stream)) > excess * excess:
                    return math.copysign(TAIL + excess, value)
        bottom, top = math.exp(-(EDGES[layer] ** 2) / 2), math.exp(-(inner**2) / 2)
        if bottom + uniform(stream) * (top - bottom) < math.exp(-(value**2) / 2):
            return value


@jitted
def gamma(stream: np.ndarray, shape: float) -> float:
    """By Marsaglia and Tsang's cube of a normal (2000)."""
    boost = 1.0 if shape >= 1 else (1 - uniform(stream)) ** (1 / shape)
    centre = (shape if shape >= 1 else shape + 1) - 1 / 3
    spread = 1 / math.sqrt(9 * centre)
    while True:
        value, draw = normal(stream), 1 - uniform(stream)
        cube, square = (1 + spread * value) ** 3, value * value
        if cube > 0 and (
            draw < 1 - 0.0331 * square * square or math.log(draw) < square / 2 + centre * (1 - cube + math.log(cube))
        ):
            return boost * centre * cube


@jitted
def beta(stream: np.ndarray, successes: float, failures: float) -> float:
    first = gamma(stream, successes)
    return first / (first + gamma(stream, failures)) if first > 0 else 0.0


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
