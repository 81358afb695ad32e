"""Models for timing exact solvers, as (states, actions, transitions, rewards, gamma). It needs only NumPy and SciPy."""

import numpy as np
from scipy import sparse


def pairs(size, count, successors, chances, rewards, gamma):
    """`successors` and `chances` broadcast to (size, count, outcomes)."""
    successors, chances = (part.reshape(size * count, -1) for part in np.broadcast_arrays(successors, chances))
    first = np.arange(size * count + 1, dtype=np.int32) * successors.shape[1]
    matrix = sparse.csr_matrix((chances.flatten(), successors.astype(np.int32).ravel(), first), (size * count, size))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return *np.divmod(np.arange(size * count), count), matrix, np.broadcast_to(rewards, (size, count)).flatten(), gamma


def random(size, rng):
    """8 actions with 10 successors anywhere."""
    chances = rng.dirichlet(np.ones(10), (size, 8))
    return pairs(size, 8, rng.integers(size, size=(size, 8, 10)), chances, rng.random((size, 8)), 0.99)


def grid(size, rng):
    """A square with a goal in a random cell. A move slips to either side with a chance of 0.1, and costs 1."""
    side = round(size**0.5)
    row, column = np.divmod(np.arange(side**2), side)
    moves = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[(np.arange(4)[:, None] + [0, 1, 3]) % 4]
    down, across = (
        (place[:, None, None] + moves[..., axis]).clip(0, side - 1) for axis, place in enumerate((row, column))
    )
    successors, rewards, goal = down * side + across, np.full((side**2, 1), -1.0), rng.integers(side**2)
    successors[goal], rewards[goal] = goal, 0
    return pairs(side**2, 4, successors, [0.8, 0.1, 0.1], rewards, 0.999)


def inventory(size, rng):
    """One product with lost sales, 6 order sizes, and a demand of 0 to 15."""
    orders, demand = np.arange(6) * rng.integers(5, 12), np.arange(16)
    chances = np.exp(-0.5 * ((demand - rng.uniform(6, 9)) / 3) ** 2)
    chances /= chances.sum()
    held = np.minimum(np.arange(size)[:, None] + orders, size - 1)
    sold = np.minimum(held[..., None], demand)
    rewards = 3 * (sold @ chances) - orders - 4 * (orders > 0) - 0.5 * np.log1p(held)
    return pairs(size, 6, held[..., None] - sold, chances, rewards, 0.99)


def queue(size, rng):
    """Arrivals, and a choice of 5 service rates at a rising cost."""
    arrival, service, length = rng.uniform(0.3, 0.4), np.linspace(0.1, 0.6, 5), np.arange(size)
    chances = np.stack([service, 1 - arrival - service, np.full(5, arrival)], axis=1)
    rewards = -np.sqrt(length)[:, None] / 10 - 2 * service**2
    return pairs(size, 5, (length[:, None, None] + [-1, 0, 1]).clip(0, size - 1), chances, rewards, 0.99)


def dense(size, rng):
    """8 actions that can each lead anywhere. The transitions are (states, actions, states)."""
    table = rng.random((size, 8, size))
    table /= table.sum(axis=2, keepdims=True)
    return None, None, table, rng.random((size, 8)), 0.99


def build(kind, size, seed):
    return globals()[kind](int(size), np.random.default_rng(int(seed)))
