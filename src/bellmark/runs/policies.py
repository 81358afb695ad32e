"""A policy that the user gave, as the chance of each action for an encoded observation."""

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.errors import BellmarkError, users_code
from bellmark.envs.known import KnownWorld
from bellmark.mdp.listing import Listing
from bellmark.runs.agents import Interface

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

Array = np.ndarray
MOST_LISTED_OBSERVATIONS = 2_000_000
# A function that draws its action would be frozen at one draw, so it is asked again about the first few observations.
REPEATS = 200


class GivenPolicy:
    """Uniform, a table by observation, or a function. On a known world it is always turned into a table."""

    def __init__(self, interface: Interface, tensors: Mapping[str, Array] | None = None, function: Any = None) -> None:
        self._interface, self._function, self.tensors = interface, function, dict(tensors or {})
        self._table: dict[bytes, Array] = {}
        self._repeats_left = REPEATS

    @classmethod
    def of(cls, given: Any, interface: Interface, world: KnownWorld | None) -> GivenPolicy:
        """`given` is None for uniform play; an agent; a function; or anything that `solve` takes."""
        if given is None:
            return cls(interface)
        if hasattr(given, "interface"):
            given.interface.check_like(interface)
        if not (callable(given) or hasattr(given, "interface")):
            # In a world that changes, a table may name states that only a later phase has.
            tables = [_read(given, interface, phase) for phase in (world or _any_world(interface)).phases]
            return cls(interface, {name: np.concatenate([table[name] for table in tables]) for name in tables[0]})
        policy = cls(interface, function=given)
        if world is None:
            return policy
        rows, legal = (
            np.concatenate(parts)
            for parts in zip(*((w.rows[w.playable], w.legal[w.playable]) for w in world.phases), strict=True)
        )
        firsts = np.unique(rows, axis=0, return_index=True)[1]
        return cls(
            interface, {"policy.rows": rows[firsts], "policy.chances": policy.for_batch(rows[firsts], legal[firsts])}
        )

    @property
    def can_be_saved(self) -> bool:
        return self._function is None

    def chances(self, row: Array, legal: Array) -> Array:
        if self._function is not None:
            chances = self._asked(row, legal)
        elif not self.tensors:
            return legal / np.count_nonzero(legal)
        else:
            if not self._table:
                keys = (row.tobytes() for row in self.tensors["policy.rows"])
                self._table = dict(zip(keys, self.tensors["policy.chances"], strict=True))
            if (key := row.astype(np.float32).tobytes()) not in self._table:
                raise BellmarkError(f"The policy gives no action for {self._named(row)}.")
            chances = self._table[key]
        for action in np.flatnonzero((chances > 0) & ~legal)[:1]:
            taken = self._interface.actions.decode(int(action))
            raise BellmarkError(f"The policy takes action {taken} at {self._named(row)}, where the mask forbids it.")
        return chances

    def for_batch(self, rows: Array, masks: Array) -> Array:
        return np.array([self.chances(row, legal) for row, legal in zip(rows, masks, strict=True)])

    def in_each_state(self, world: KnownWorld) -> Array:
        """(states, actions). A state that cannot be reached gets uniform play."""
        chances = world.legal / np.maximum(world.legal.sum(axis=1, keepdims=True), 1)
        if self.tensors:
            for state in world.playable.tolist():
                chances[state] = self.chances(world.rows[state], world.legal[state])
        return chances

    def _asked(self, row: Array, legal: Array) -> Array:
        observation, function = self._interface.observations.decode(row), self._function
        if hasattr(function, "interface"):
            return function.chances_as_played(function.interface.frames(observation), legal[None])[0]
        with users_code(f"At {self._named(row)}, the policy"):
            chances = self._as_chances(function(observation), row)
            for _ in range(min(self._repeats_left, 10)):
                self._repeats_left -= 1
                if not np.array_equal(chances, self._as_chances(function(observation), row)):
                    raise BellmarkError(
                        f"The policy gave two answers for {self._named(row)}. Instead of drawing an action, let it "
                        "return a dict from each action to its chance."
                    )
        return chances

    def _as_chances(self, answer: Any, row: Array) -> Array:
        actions = self._interface.actions
        chances = np.zeros(actions.count)
        try:
            if np.shape(answer) == chances.shape != self._interface.action_space.shape:
                chances[:] = answer
            else:
                for action, chance in answer.items() if isinstance(answer, Mapping) else [(answer, 1)]:
                    chances[actions.encode(action)] += chance
            if not (chances.min() >= 0 and math.isclose(chances.sum(), 1, abs_tol=1e-3)):
                raise BellmarkError(f"{chances.tolist()!r:.80} are not chances that sum to 1")
        except BellmarkError as error:
            raise BellmarkError(f"The policy's answer for {self._named(row)} cannot be used: {error}.") from None
        return chances / chances.sum()

    def _named(self, row: Array) -> str:
        return f"the observation {self._interface.observations.decode(row)!r:.80}"


def sample_actions(chances: Array, rng: np.random.Generator) -> Array:
    totals = chances.cumsum(axis=1)
    return (totals > rng.random((len(chances), 1)) * totals[:, -1:]).argmax(axis=1)


def _read(given: Any, interface: Interface, world: KnownWorld) -> dict[str, Array]:
    from bellmark.mdp import policies

    mdp = world.mdp
    owners, actions = mdp.parts.dynamics.owners, mdp.parts.pair_actions
    chances = np.zeros(world.legal.shape)
    chances[owners[actions >= 0], actions[actions >= 0]] = policies.chances(mdp, given, partial=True)[actions >= 0]
    states = np.flatnonzero(chances.any(axis=1))
    rows, firsts, groups = np.unique(world.rows[states], axis=0, return_index=True, return_inverse=True)
    twins = states[firsts][groups.ravel()]
    differing = (chances[states] != chances[twins]).any(axis=1)
    for state, twin in zip(states[differing].tolist(), twins[differing].tolist(), strict=True):
        if not np.allclose(_effect(mdp, state, chances[state]), _effect(mdp, state, chances[twin])):
            raise BellmarkError(
                f"The policy treats {mdp.states[twin]!r:.60} and {mdp.states[state]!r:.60} differently, and in "
                f"{interface.name} they look alike. `bellmark solve --policy` can evaluate it."
            )
    return {"policy.rows": rows, "policy.chances": chances[states[firsts]]}


def _effect(mdp: MDP, state: int, chances: Array) -> Array:
    """The chance of each successor, and the mean reward."""
    model, pairs = mdp.parts.dynamics, mdp.pairs_of(state)
    weights = chances[mdp.parts.pair_actions[pairs]]
    return np.append(weights @ model.matrix[pairs].toarray(), weights @ model.rewards[pairs])


def _any_world(interface: Interface) -> KnownWorld:
    """One with a state for each observation, which serves only to give names to a table's rows and actions."""
    codec, actions = interface.observations, interface.actions
    counts = [count for field in codec.fields for count in field.counts]
    if len(counts) != codec.size or math.prod(counts) > MOST_LISTED_OBSERVATIONS:
        raise BellmarkError(
            f"A table cannot list the observations of {interface.observation_space}. Give the policy as an agent, or "
            "as a function of the observation."
        )
    rows = np.indices(counts, np.float32).reshape(len(counts), -1).T.copy()
    values = [range(start, start + n) for f in codec.fields for start, n in zip(f.starts, f.counts, strict=True)]
    states = values[0] if len(values) == 1 else list(itertools.product(*values))
    state, action = np.indices((len(rows), actions.count)).reshape(2, -1)
    ones = np.ones(len(state))
    return KnownWorld(
        Listing(states, actions.names, state, action, np.full_like(state, len(rows)), ones, 0 * ones), rows
    )
