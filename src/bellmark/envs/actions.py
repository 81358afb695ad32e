"""Actions as an index or as a row of numbers, so that learners never meet a space."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from bellmark.core.errors import BellmarkError
from bellmark.envs.codecs import categories_of

Array = np.ndarray
MOST_JOINT_ACTIONS = 4096
# Bounds from here on, such as the largest float32, stand for infinity.
ENDLESS, ENDLESS_WHOLE = 1e30, 2**31 - 1


class Actions(ABC):
    """An action's code is an index if `width` is 0, and otherwise a float32 row of that many numbers."""

    width = 0
    # The entries of a mask.
    count: int

    @abstractmethod
    def decode_all(self, codes: Array) -> Sequence[Any]:
        """In the environment's own terms, and its own to keep."""

    @abstractmethod
    def read_mask(self, mask: Any) -> Array:
        """Checks a user's mask for a state that is still live. True means legal."""

    @abstractmethod
    def random(self, masks: Array, rng: np.random.Generator) -> Array:
        """A legal code for each mask."""

    @abstractmethod
    def allows(self, mask: Array, code: Any) -> bool: ...

    def decode(self, code: Any) -> Any:
        return self.decode_all(np.asarray(code)[None])[0]

    def from_rows(self, rows: Array) -> Array:
        """The codes of a policy's choices, which are always rows."""
        return rows if self.width else rows[:, 0].astype(np.int64)


class Choices(Actions):
    """Numbers the actions of a finite space from 0. Each combination of a MultiDiscrete's parts is one action."""

    def __init__(self, space: spaces.Space) -> None:
        self._joint: Array | None = None
        self._start = 0
        if isinstance(space, spaces.Discrete):
            self.count, self._start = int(space.n), int(space.start)
            return
        self._parts = Parts(space)
        self.count = math.prod(self._parts.counts)
        if self.count > MOST_JOINT_ACTIONS:
            raise BellmarkError(
                f"{space} has {self.count:,} joint actions, and at most {MOST_JOINT_ACTIONS:,} can be told apart. "
                "Use ppo, which chooses each part separately."
            )
        self._joint = self._parts.decode_all(np.array(list(itertools.product(*map(range, self._parts.counts)))))

    @property
    def names(self) -> list[Any]:
        """Each action in a form that can be a key: its number, or a tuple of its parts."""
        if self._joint is None:
            return list(range(self._start, self._start + self.count))
        return list(map(tuple, self._joint.reshape(self.count, -1).tolist()))

    def decode(self, code: Any) -> Any:
        return int(code) + self._start if self._joint is None else self._joint[code].copy()

    def decode_all(self, codes: Array) -> Sequence[Any]:
        return (codes.astype(np.int64) + self._start).tolist() if self._joint is None else self._joint[codes]

    def encode(self, action: Any) -> int:
        with suppress(TypeError, ValueError):
            if self._joint is None and (index := np.asarray(action).item() - self._start) in range(self.count):
                return int(index)
            if self._joint is not None and np.shape(action) == self._joint.shape[1:]:
                for index in np.flatnonzero((self._joint == action).reshape(self.count, -1).all(axis=1)):
                    return int(index)
        raise BellmarkError(f"{action!r:.60} is not one of the environment's actions")

    def read_mask(self, mask: Any) -> Array:
        if self._joint is None:
            return _read_flags(mask, self.count)
        return functools.reduce(np.logical_and.outer, self._parts.split(self._parts.read_mask(mask))).ravel()

    def random(self, masks: Array, rng: np.random.Generator) -> Array:
        return _any_legal(masks, rng)

    def allows(self, mask: Array, code: Any) -> bool:
        return bool(mask[code])


class Parts(Actions):
    """A MultiDiscrete or MultiBinary action as an index for each part. Their masks lie end to end."""

    def __init__(self, space: spaces.Space) -> None:
        if not isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            raise BellmarkError(
                f"The action space {space} is not supported: use Box, Discrete, MultiDiscrete or MultiBinary."
            )
        self._space, (self.counts, self._starts) = space, categories_of(space)
        self.width, self.count = len(self.counts), sum(self.counts)
        self._firsts = np.cumsum([0, *self.counts[:-1]])

    def split(self, masks: Array) -> list[Array]:
        return np.split(masks, self._firsts[1:], axis=-1)

    def decode_all(self, codes: Array) -> Any:
        return (codes.astype(np.int64) + self._starts).astype(self._space.dtype).reshape(-1, *self._space.shape)

    def read_mask(self, mask: Any) -> Array:
        """One mask for each part, as Gymnasium gives them, or end to end, as sb3-contrib does."""
        if not (isinstance(mask, tuple | list) and len(mask) == self.width and all(np.ndim(part) for part in mask)):
            mask = self.split(_read_flags(mask, self.count))
        return np.concatenate([_read_flags(part, count) for part, count in zip(mask, self.counts, strict=True)])

    def random(self, masks: Array, rng: np.random.Generator) -> Array:
        return np.stack([_any_legal(part, rng) for part in self.split(masks)], axis=1, dtype=np.float32)

    def allows(self, mask: Array, code: Any) -> bool:
        return bool(mask[self._firsts + code.astype(np.int64)].all())


class Ranges(Actions):
    """A Box, with each number's range mapped to [-1, 1]. Codes beyond that are clipped to the bounds.

    A number that lacks a bound keeps its own units: its code 0 is 0, or lies 1 inside the one bound that it has.
    """

    count = 1

    def __init__(self, space: spaces.Box) -> None:
        self._space, self.width = space, math.prod(space.shape)
        if not self.width:
            raise BellmarkError(f"The action space {space} is empty.")
        self.low, self.high = low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        self.is_whole = space.low.dtype.kind != "f"
        endless = ENDLESS_WHOLE if self.is_whole else ENDLESS
        has_low, has_high = low > -endless, high < endless
        self.unbounded = np.flatnonzero(~(has_low & has_high)).tolist()
        # (2, width): the codes beyond which each number is clipped.
        self.limits = np.where([has_low, has_high], [[-1], [1]], [[-np.inf], [np.inf]])
        least = np.where(has_low, low, np.where(has_high, high - 2, -1))
        most = np.where(has_low & has_high, high, least + 2)
        # Each whole number gets an equal share of the codes.
        self.centre, self.reach = (least + most) / 2, (most - least + self.is_whole) / 2

    def decode_all(self, codes: Array) -> Any:
        amounts = self.centre + self.reach * codes
        amounts = np.minimum(np.maximum(amounts.round() if self.is_whole else amounts, self.low), self.high)
        return amounts.astype(self._space.dtype).reshape(-1, *self._space.shape)

    def read_mask(self, mask: Any) -> Array:
        raise BellmarkError("there is an action mask, and continuous actions cannot be masked")

    def random(self, masks: Array, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (len(masks), self.width)).astype(np.float32)

    def allows(self, mask: Array, code: Any) -> bool:
        return True


def actions_of(space: spaces.Space, joint: bool = False) -> Actions:
    """With `joint`, a finite action is one index however many parts it has."""
    if isinstance(space, spaces.Box):
        return Ranges(space)
    return Choices(space) if joint or isinstance(space, spaces.Discrete) else Parts(space)


def require_finite(space: spaces.Space, algorithm: str, env_name: str, fitting: str) -> None:
    if isinstance(space, spaces.Box):
        raise BellmarkError(
            f"{algorithm} needs a finite set of actions, and {env_name} has continuous ones: {space}. Use {fitting}; "
            "or wrap the environment in gymnasium.wrappers.DiscretizeAction."
        )


def _any_legal(masks: Array, rng: np.random.Generator) -> Array:
    return (rng.random(masks.shape) + masks).argmax(axis=1)


def _read_flags(mask: Any, count: int) -> Array:
    try:
        flags = np.asarray(mask)
    except ValueError:
        raise BellmarkError(f"the action mask {mask!r:.80} is ragged; it must have shape ({count},)") from None
    if flags.shape != (count,):
        raise BellmarkError(f"the action mask has shape {flags.shape}, but it must have shape ({count},)")
    legal = flags == 1
    if (options := np.count_nonzero(legal)) != np.count_nonzero(flags):
        raise BellmarkError(f"the action mask {flags.tolist()!r:.80} must hold only 1 (legal) and 0 (illegal)")
    if not options:
        raise BellmarkError("the action mask allows no action, though the episode has not terminated")
    return legal
