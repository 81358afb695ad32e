"""The numbers behind an agent's action: its action values, or else its chances, or else the action's own amounts."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from bellmark.core.errors import BellmarkError


class Reasons(NamedTuple):
    title: str
    names: list[str]
    numbers: np.ndarray
    # The place of the action taken, if the numbers are one for each action.
    taken: int | None = None
    # The ends of each number's scale, if it has any.
    limits: tuple[np.ndarray, np.ndarray] | None = None


def reasons_for(agent: Any, env: Any, observation: Any, mask: Any, action: Any) -> Reasons:
    space = agent.interface.action_space
    if isinstance(space, spaces.Discrete):
        names, taken = _names(env.unwrapped, space), int(action) - int(space.start)
        with suppress(BellmarkError):
            return Reasons("Action values", names, agent.action_values(observation, mask), taken)
        limits = np.zeros(len(names)), np.ones(len(names))
        return Reasons("Action probabilities", names, agent.action_probabilities(observation, mask), taken, limits)
    amounts, is_bounded = np.ravel(action).astype(float), isinstance(space, spaces.Box) and space.is_bounded()
    ends = (space.low.ravel(), space.high.ravel()) if is_bounded else None
    return Reasons("Action", [f"action[{place}]" for place in range(len(amounts))], amounts, None, ends)


def _names(env: Any, space: spaces.Discrete) -> list[str]:
    if hasattr(env, "get_action_meanings"):
        return [name.lower() for name in env.get_action_meanings()]
    return list(map(str, env.listing.actions if hasattr(env, "listing") else space.start + np.arange(space.n)))
