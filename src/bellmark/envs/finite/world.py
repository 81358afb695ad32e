"""A finite world's definition, and the Gymnasium environment that samples from it."""

import bisect
import copy
import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import ConfigDict, ValidationError, validate_call

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.settings import bad_value
from bellmark.mdp.listing import Listing

METADATA = {"render_modes": ["rgb_array"], "render_fps": 4}


@dataclass(frozen=True, eq=False)
class World:
    listing: Listing
    gamma: float
    # Draws the state with this index.
    picture: Callable[[int], np.ndarray]
    # What the agent sees of each state, and the space of that. Unless given, the state's index.
    observations: Sequence[Any] | np.ndarray | None = None
    observation_space: gym.Space | None = None
    # The environment's number for the listing's first action.
    first_action: int = 0
    # After this many steps, counted across episodes, the next episode is in that world.
    then: tuple[int, World] | None = None

    @functools.cached_property
    def masks(self) -> np.ndarray:
        """(states, actions): 1 where the state has the action."""
        return self.listing.legal().astype(np.int8)

    @functools.cached_property
    def terminal(self) -> np.ndarray:
        return self.masks.sum(axis=1) == 0

    @functools.cached_property
    def masked(self) -> bool:
        return not self.masks[~self.terminal].all()

    @functools.cached_property
    def starts(self) -> tuple[list[int], list[float]]:
        assert self.listing.start is not None
        states = np.flatnonzero(self.listing.start)
        return states.tolist(), _thresholds(self.listing.start[states])

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in vars(self.listing).values():
            if isinstance(array, np.ndarray):
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    @functools.cached_property
    def outcomes(self) -> Callable[[int, int], tuple[list[int], list[float], list[float]]]:
        """A pair's successors, their rewards and thresholds. An action that the state lacks becomes its nearest."""
        listing, count = self.listing, len(self.listing.actions)
        keys = listing.pairs()
        order = np.argsort(keys, kind="stable")
        keys = keys[order]

        @functools.lru_cache(maxsize=4096)
        def look_up(state: int, action: int) -> tuple[list[int], list[float], list[float]]:
            legal = np.flatnonzero(self.masks[state])
            key = state * count + legal[abs(legal - action).argmin()]
            rows = order[slice(*np.searchsorted(keys, [key, key + 1]))]
            return (
                listing.successor[rows].tolist(),
                listing.reward[rows].tolist(),
                _thresholds(listing.probability[rows]),
            )

        return look_up

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __deepcopy__(self, memo: Any) -> World:
        return self


class FiniteEnv(gym.Env[Any, Any]):
    """`reset(options={"state": name})` sets the start. `listing` is the exact model of the present phase."""

    metadata = METADATA

    def __init__(self, definition: World, digest: str, render_mode: str | None = None) -> None:
        # A run knows an environment by the arguments that it keeps, so `digest` tells one map from another.
        self.first_world, self.digest, self.render_mode = definition, digest, render_mode
        self.world, self.gamma, self._steps, self._steps_before, self._state = definition, definition.gamma, 0, 0, 0
        listing = definition.listing
        self.observation_space = copy.deepcopy(definition.observation_space or gym.spaces.Discrete(len(listing.states)))
        self.action_space = gym.spaces.Discrete(len(listing.actions), start=definition.first_action)

    @property
    def listing(self) -> Listing:
        return self.world.listing

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._enter_phase(self._steps)
        states, thresholds = self.world.starts
        self._state = states[self._draw(thresholds)]
        if options and "state" in options:
            name, names = options["state"], self.listing.states
            if name not in names or self.world.terminal[names.index(name)]:
                raise BellmarkError(f"An episode cannot begin in {name!r:.60}: it is terminal, or no state.")
            self._state = names.index(name)
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        world, index, reward = self.world, int(action) - self.world.first_action, 0.0
        if not 0 <= index < len(world.listing.actions):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        if not world.terminal[self._state]:
            successors, rewards, thresholds = world.outcomes(self._state, index)
            outcome = self._draw(thresholds)
            self._state, reward = successors[outcome], rewards[outcome]
            self._steps += 1
        return self._observation(), reward, bool(world.terminal[self._state]), False, self._info()

    def render(self) -> Any:
        return None if self.render_mode is None else self.world.picture(self._state)

    def state_dict(self) -> dict[str, int]:
        return {"state": self._state, "steps": self._steps, "steps_before": self._steps_before}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._state, self._steps = state["state"], state["steps"]
        self._enter_phase(state["steps_before"])

    def _enter_phase(self, steps: int) -> None:
        self.world, self._steps_before = self.first_world, steps
        while self.world.then is not None and steps >= self.world.then[0]:
            self.world = self.world.then[1]

    def _draw(self, thresholds: list[float]) -> int:
        return bisect.bisect(thresholds, self.np_random.random()) if thresholds else 0

    def _observation(self) -> Any:
        return self._state if self.world.observations is None else copy.copy(self.world.observations[self._state])

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.world.masks[self._state].copy()} if self.world.masked else {}


def environment(define: Callable[..., World]) -> Callable[..., FiniteEnv]:
    """Turns a definition into an entry point for Gymnasium, which checks its arguments against their annotations."""
    checked = validate_call(config=ConfigDict(allow_inf_nan=False, defer_build=True))(define)
    # A run makes many copies. Those with a map, which may be a file and may be edited, are each defined anew.
    shared = functools.lru_cache(maxsize=1)(checked)
    names = inspect.signature(define).parameters

    @functools.wraps(define)
    def make(render_mode: str | None = None, **arguments: Any) -> FiniteEnv:
        for name in arguments.keys() - names:
            raise unknown_name("argument", name, names, "" if names else "This world takes none.")
        try:
            plain = all(isinstance(value, int | float) for value in arguments.values())
            world = (shared if plain else checked)(**arguments)
        except ValidationError as error:
            raise bad_value(error) from None
        return FiniteEnv(world, world.digest, render_mode)

    make.metadata = METADATA  # type: ignore[attr-defined]
    return make


def _thresholds(chances: np.ndarray) -> list[float]:
    """Where a uniform draw passes from each outcome to the next."""
    return (np.cumsum(chances)[:-1] / chances.sum()).tolist()
