"""Advantages from a rollout of (steps, environments)."""

import numpy as np

Array = np.ndarray


def generalised_advantages(
    rewards: Array, discounts: Array, values: Array, next_values: Array, ended: Array, valid: Array, trace_decay: float
) -> Array:
    """A_t = delta_t + discount_t lambda A_t+1, within an episode (Schulman et al. 2016).

    At lambda 0 it is the TD error, and at 1 the return less the value. A discount is gamma, or 0 after termination.
    A step that is not `valid` has none.
    """
    advantages = np.where(valid, rewards + discounts * next_values - values, 0.0)
    carried = trace_decay * discounts * (valid & ~ended)
    for step in range(len(rewards) - 2, -1, -1):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages


def standardised(advantages: Array) -> Array:
    """Mean 0 and deviation 1; or all 0, if they are equal."""
    if not len(advantages):
        return advantages
    centred = advantages - advantages.mean()
    return centred / max(centred.std(), 1e-9 * abs(advantages).max(), 1e-300)
