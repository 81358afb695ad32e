"""Jack's car rental: move cars overnight between two sites with Poisson requests and returns."""

import itertools

import gymnasium as gym
import numpy as np
from scipy.special import gammaln, pdtrc

from bellmark.envs.finite import pictures
from bellmark.envs.finite.world import World, environment
from bellmark.mdp.listing import Listing

CAPACITY, MOST_MOVED = 20, 5
RENT, MOVING_COST = 10, 2
REQUESTS, RETURNS = (3, 4), (3, 2)


@environment
def car_rental() -> World:
    """A step's reward is the mean rent of the days that begin and end as this one did, less the moving cost."""
    states = list(itertools.product(range(CAPACITY + 1), repeat=2))
    moves = range(-MOST_MOVED, MOST_MOVED + 1)
    pairs = [
        (state, action, min(first - move, CAPACITY), min(second + move, CAPACITY), move)
        for state, (first, second) in enumerate(states)
        for action, move in enumerate(moves)
        if -second <= move <= first
    ]
    state, action, first, second, moved = np.array(pairs, np.int32).T
    (chances_1, rented_1), (chances_2, rented_2) = map(_day, REQUESTS, RETURNS, strict=True)
    rent = RENT * (rented_1[first][:, :, None] + rented_2[second][:, None, :])
    listing = Listing(
        states,
        moves,
        state.repeat(len(states)),
        action.repeat(len(states)),
        np.tile(np.arange(len(states), dtype=np.int32), len(pairs)),
        (chances_1[first][:, :, None] * chances_2[second][:, None, :]).ravel(),
        (rent - MOVING_COST * abs(moved)[:, None, None]).ravel(),
        start=np.array([cars == (10, 10) for cars in states], float),
    )
    space = gym.spaces.Tuple([gym.spaces.Discrete(CAPACITY + 1) for _ in range(2)])
    return World(listing, 0.9, _picture, states, space, first_action=-MOST_MOVED)


def _picture(state: int) -> np.ndarray:
    counts = enumerate(divmod(state, CAPACITY + 1), 1)
    return pictures.bars(*((f"Site {site}: {cars} cars", cars / CAPACITY) for site, cars in counts))


def _day(requests: float, returns: float) -> tuple[np.ndarray, np.ndarray]:
    """For one site's cars in the morning and in the evening: the chance, and the mean number rented."""
    chances, rented = np.zeros((2, CAPACITY + 1, CAPACITY + 1))
    for morning in range(CAPACITY + 1):
        for count, chance in enumerate(_poisson(requests, morning)):
            left = morning - count
            evening = chance * _poisson(returns, CAPACITY - left)
            chances[morning, left:] += evening
            rented[morning, left:] += count * evening
    return chances, rented / chances


def _poisson(mean: float, most: int) -> np.ndarray:
    """The chances of 0 to `most`, with the whole tail in the last."""
    counts = np.arange(most)
    return np.append(np.exp(counts * np.log(mean) - mean - gammaln(counts + 1)), pdtrc(most - 1, mean) if most else 1)
