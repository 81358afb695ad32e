"""The compiled loop: a world's model stands in for its `step`. The actor is shown observations, never states."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bellmark.classic.acting import Actor
from bellmark.core.draws import uniform
from bellmark.core.native import jitted
from bellmark.envs.known import KnownWorld
from bellmark.envs.walker import BETWEEN_EPISODES
from bellmark.mdp.listing import ENDS

Array = np.ndarray


class Dice(NamedTuple):
    """Row `state * actions + action` lists that pair's outcomes. The last row lists the starts."""

    first: Array
    # The running sum of each row's chances.
    thresholds: Array
    successors: Array
    rewards: Array
    rows: Array
    legal: Array
    changes_at: int


@functools.lru_cache(maxsize=2)
def dice_of(world: KnownWorld, start_anywhere: bool) -> Dice:
    listing = world.listing
    assert listing.start is not None
    starts = world.playable if start_anywhere else np.flatnonzero(listing.start)
    start_chances = np.ones(len(starts)) if start_anywhere else listing.start[starts]
    keys = np.append(listing.pairs(), np.full(len(starts), world.legal.size))
    order = np.argsort(keys, kind="stable")
    keys, chances = keys[order], np.append(listing.probability, start_chances)[order]
    first = np.append(0, np.cumsum(np.bincount(keys)))
    sums = np.append(0, np.cumsum(chances / np.bincount(keys, chances)[keys]))
    goes_on = np.append(world.legal.any(axis=1), False)
    successors = np.append(np.where(goes_on[listing.successor], listing.successor, ENDS), starts).astype(np.int32)
    rewards = np.append(listing.reward, np.zeros(len(starts)))
    thresholds = sums[1:] - sums[first[keys]]
    return Dice(first, thresholds, successors[order], rewards[order], world.rows, world.legal, world.changes_at)


@jitted
def roll(dice: Dice, row: int, stream: Array) -> int:
    outcome, options = dice.first[row], dice.first[row + 1] - dice.first[row]
    if options > 1:
        draw = uniform(stream)
        while options > 1:
            half = options >> 1
            outcome += half * (dice.thresholds[outcome + half - 1] <= draw)
            options -= half
    return outcome


def simulator(begin: Callable[..., int], respond: Callable[..., int]) -> Callable[..., int]:
    def simulate(
        actor: Actor, memory: Any, dice: Dice, given: Array, stream: Array, state: int, limits: tuple[int, int, int]
    ) -> int:
        """`given` is (states, 2, actions), or one row for all. Returns the state in which it stopped."""
        now, (last_step, last_episode, time_limit) = actor.now[0], limits
        each = 1 if len(given) > 1 else 0
        while now.steps < last_step and now.episodes < last_episode:
            if now.action == BETWEEN_EPISODES:
                if now.steps >= dice.changes_at:
                    break
                state = dice.successors[roll(dice, dice.legal.size, stream)]
                begin(actor, memory, dice.rows[state], dice.legal[state], given[state * each])
            outcome = roll(dice, state * dice.legal.shape[1] + now.action, stream)
            terminated, truncated = dice.successors[outcome] == ENDS, now.length + 1 == time_limit
            state = state if terminated else dice.successors[outcome]
            row, legal = dice.rows[state], dice.legal[state]
            respond(actor, memory, dice.rewards[outcome], terminated, truncated, row, legal, given[state * each])
        return state

    return simulate
