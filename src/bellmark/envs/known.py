"""Environments whose model is known to be just what their `step` does."""

import functools
import hashlib
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.wrappers import without_standard_wrappers
from bellmark.mdp.listing import Listing

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

# Their `step` only samples from `P`, and their `reset` from `initial_state_distrib`.
TOY_TEXT = {
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
}
NEVER = sys.maxsize


@dataclass(frozen=True, eq=False)
class KnownWorld:
    """Its listing holds only legal actions, numbered as the environment's are."""

    listing: Listing
    # (states, size): what the agent sees of each state, encoded.
    rows: np.ndarray
    # The first episode to begin after this many steps of the run is in the world `then`.
    changes_at: int = NEVER
    then: KnownWorld | None = None

    @functools.cached_property
    def legal(self) -> np.ndarray:
        return self.listing.legal()

    @functools.cached_property
    def mdp(self) -> MDP:
        from bellmark.mdp import assembly
        from bellmark.mdp.model import MDP

        return MDP(replace(assembly.from_listing(self.listing), from_environment=True, notices=[]))

    @functools.cached_property
    def playable(self) -> np.ndarray:
        """The states in which some policy has a choice to make."""
        from bellmark.mdp import graphs

        assert self.listing.start is not None
        reached = graphs.reachable(self.mdp.parts.dynamics, np.flatnonzero(self.listing.start))
        return np.flatnonzero(reached[: len(self.rows)] & self.legal.any(axis=1))

    @property
    def is_aliased(self) -> bool:
        """Whether some states look alike."""
        return len(np.unique(self.rows[self.playable], axis=0)) < len(self.playable)

    @property
    def phases(self) -> list[KnownWorld]:
        return [self, *(self.then.phases if self.then else ())]

    def phase(self, steps: int) -> KnownWorld:
        return self.then.phase(steps) if self.then is not None and steps >= self.changes_at else self


def known_world(env: Any) -> KnownWorld | None:
    """None for any subclass, wrapper or option that might do what the model does not say."""
    inner = without_standard_wrappers(env)
    name = f"{type(inner).__module__}.{type(inner).__name__}"
    patched = any(callable(value) for key, value in getattr(inner, "__dict__", {}).items() if hasattr(type(inner), key))
    if patched or getattr(inner, "render_mode", None) == "human":
        return None
    if name == "bellmark.envs.finite.world.FiniteEnv":
        return _ours(inner.first_world, inner.state_dict()["steps"])
    if name in TOY_TEXT and not getattr(inner, "fickle_passenger", False):
        return _toy_text(inner)
    return None


@functools.lru_cache(maxsize=2)
def _ours(world: Any, steps_taken: int) -> KnownWorld:
    rows = _numbered_rows(len(world.listing.states))
    if world.observations is not None:
        codec = ObservationCodec(world.observation_space)
        rows = np.empty((len(rows), codec.size), np.float32)
        for observation, row in zip(world.observations, rows, strict=True):
            codec.encode(observation, row)
    if world.then is None:
        return KnownWorld(world.listing, rows)
    return KnownWorld(world.listing, rows, world.then[0] - steps_taken, _ours(world.then[1], steps_taken))


_last_toy: dict[bytes, KnownWorld] = {}


def _toy_text(env: Any) -> KnownWorld | None:
    from bellmark.mdp.from_gymnasium import listing_of

    listing = listing_of(env)
    whole = listing.states == range(env.observation_space.n) and listing.actions == range(env.action_space.n)
    if not whole or listing.start is None:
        return None
    kept = listing.probability > 0
    if hasattr(env, "action_mask"):
        kept &= np.array([env.action_mask(state) for state in listing.states], bool)[listing.state, listing.action]
    columns = {name: getattr(listing, name)[kept] for name in ("state", "action", "successor", "probability", "reward")}
    # The seeds of one command then share a world, and with it the exact answer.
    key = hashlib.sha256(b"".join(array.tobytes() for array in (*columns.values(), listing.start))).digest()
    if key not in _last_toy:
        world = KnownWorld(replace(listing, **columns), _numbered_rows(len(listing.states)))
        try:
            world.mdp  # noqa: B018 - An edited table may be no model at all.
        except BellmarkError:
            return None
        _last_toy.clear()
        _last_toy[key] = world
    return _last_toy[key]


def _numbered_rows(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.float32).reshape(count, 1).copy()
