"""Looking through an environment's wrappers. `TimeLimit` has no public way to read its limit or set its count."""

import itertools
from typing import Any

import gymnasium as gym

# What `gymnasium.make` adds. Their only state is the time limit's count.
STANDARD_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def layers(env: Any) -> list[Any]:
    """The environment's wrappers from the outside in, then the environment."""
    wrapped = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *(layers(env.env) if wrapped else [])]


def without_standard_wrappers(env: Any) -> Any:
    return next(layer for layer in layers(env) if type(layer) not in STANDARD_WRAPPERS)


def time_limit(env: Any, outside: Any = None) -> int | None:
    """The shortest among all its wrappers, or among those `outside` one of its layers."""
    return min((clock._max_episode_steps for clock in _clocks(env, outside)), default=None)


def set_elapsed(env: Any, steps: int) -> None:
    """Tells the standard wrappers how long the episode has gone on."""
    for clock in _clocks(env, without_standard_wrappers(env)):
        clock._elapsed_steps = steps


def _clocks(env: Any, outside: Any) -> list[Any]:
    outer = itertools.takewhile(lambda layer: layer is not outside, layers(env))
    return [layer for layer in outer if isinstance(layer, gym.wrappers.TimeLimit)]
