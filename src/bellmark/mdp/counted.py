"""The model that makes what was seen most likely: each outcome has the share of the tries that it took."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellmark.mdp import assembly
from bellmark.mdp.dynamics import Array
from bellmark.mdp.listing import ENDS, Listing
from bellmark.mdp.model import MDP


def counted_model(
    states: Sequence[Any], actions: Sequence[Any], outcomes: tuple[Array, Array, Array], reward: Array, count: Array
) -> MDP:
    """`outcomes` is the indices of state, action and successor, or ENDS. One may come many times.

    A state in which nothing was tried is terminal.
    """
    state, action, successor = outcomes
    pair = np.unique(state.astype(np.int64) * len(actions) + action, return_inverse=True)[1]
    share = count / np.bincount(pair, count)[pair]
    successor = np.where(successor == ENDS, len(states), successor)
    return MDP(assembly.from_listing(Listing(states, actions, state, action, successor, share, reward)))
