"""Independent random streams from one seed."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A stream that shares nothing with that of any other seed, purpose or index."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), index)))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed that also fits the 32-bit signed integers of emulators and older libraries."""
    return int(rng.integers(2**31 - 1))
