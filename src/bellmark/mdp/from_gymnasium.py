"""Models from environments: our own finite worlds, and any that lists its transitions in `P`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.recipe import close_env, find_recipe
from bellmark.mdp import assembly
from bellmark.mdp.listing import Layout, Listing

# These change no observation, reward or termination.
ONLOOKERS = (
    *(gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.RecordVideo),
    *(gym.wrappers.RecordEpisodeStatistics, gym.wrappers.RenderCollection, gym.wrappers.HumanRendering),
)
LEFT, DOWN, RIGHT, UP = (0, -1), (1, 0), (0, 1), (-1, 0)


def read(env: Any, arguments: Mapping[str, Any] | None = None, minimize: bool = False) -> assembly.Parts:
    if arguments or isinstance(env, str | type) or not (hasattr(env, "step") or hasattr(env, "P")):
        recipe = find_recipe(env, arguments)
        env = recipe.make()
        try:
            return _read(env, recipe.name, minimize)
        finally:
            close_env(env)
    return _read(env, type(getattr(env, "unwrapped", env)).__name__, minimize)


def _read(env: Any, name: str, minimize: bool) -> assembly.Parts:
    limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
    while type(env) in ONLOOKERS:
        env = env.env
    if isinstance(env, gym.Wrapper):
        raise BellmarkError(
            f"The wrapper {type(env).__name__} may change what {name} does, and its table would not show that. "
            "To solve it without the wrapper, give env.unwrapped."
        )
    if getattr(env, "fickle_passenger", False):
        raise BellmarkError("Taxi's table P leaves out the fickle passenger, so it is not this environment's model.")
    listing = getattr(env, "listing", None)
    if not isinstance(listing, Listing):
        if not hasattr(env, "P"):
            raise BellmarkError(
                f"{name} has no exact model. Solving needs a finite world that lists its transitions in "
                "P[state][action] as (probability, next_state, reward, terminated). Train a learner on it instead."
            )
        with users_code(f"Reading P[state][action] of {name} as (probability, next_state, reward, terminated)"):
            listing = listing_of(env)
    return replace(assembly.from_listing(listing, minimize=minimize), from_environment=True, time_limit=limit)


def listing_of(env: Any) -> Listing:
    table = {state: _keyed(actions) for state, actions in _keyed(env.P).items()}
    states = _in_order(table)
    actions = _in_order({action: None for options in table.values() for action in options})
    state_numbers, action_numbers = ({name: n for n, name in enumerate(names)} for names in (states, actions))
    rows = []
    for state, options in table.items():
        for action, outcomes in options.items():
            for probability, successor, reward, ends in outcomes:
                if not ends and successor not in state_numbers:
                    raise BellmarkError(
                        f"P[{state!r}][{action!r}] goes on to {successor!r:.60}, which P does not list."
                    )
                number = len(states) if ends else state_numbers[successor]
                rows.append((state_numbers[state], action_numbers[action], number, probability, reward))
    columns = np.array(rows, float).reshape(-1, 5).T
    start = np.array(getattr(env, "initial_state_distrib", ()), float)
    return Listing(
        states,
        actions,
        *columns[:3].astype(np.int32),
        *columns[3:],
        start=start if start.shape == (len(states),) else None,  # type: ignore[misc]
        layout=_layout(env),
    )


def _keyed(items: Any) -> Mapping[Any, Any]:
    return items if isinstance(items, Mapping) else dict(enumerate(items))


def _in_order(names: Mapping[Any, Any]) -> Any:
    """Integers in ascending order, so that a state's value is at its own index."""
    if not all(isinstance(name, int | np.integer) for name in names):
        return list(names)
    ordered = sorted(map(int, names))
    return range(len(ordered)) if ordered == list(range(len(ordered))) else ordered


def _layout(env: Any) -> Layout | None:
    match type(env).__module__:
        case "gymnasium.envs.toy_text.frozen_lake":
            return Layout(np.arange(len(env.P)).reshape(env.nrow, env.ncol), (LEFT, DOWN, RIGHT, UP))
        case "gymnasium.envs.toy_text.cliffwalking":
            return Layout(np.arange(len(env.P)).reshape(env.shape), (UP, RIGHT, DOWN, LEFT))
    return None
