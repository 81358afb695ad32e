"""Laying out a table or a set of features over an observation space."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from bellmark.classic import features
from bellmark.classic.features import Features
from bellmark.classic.settings import Options
from bellmark.classic.values import Table, Values, estimate
from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.machine import require_memory
from bellmark.core.native import native
from bellmark.envs.codecs import MASK_KEY, ObservationCodec

Array = np.ndarray
KINDS = {"one-hot": features.ONE_HOT, "tiles": features.TILES, "fourier": features.FOURIER, "radial": features.RADIAL}
MOST_WEIGHTS = 2**28
MOST_DENSE_FEATURES = 20_000
MOST_NUMBERS = 256
HASHED_TILES = 1_048_573
# Bounds as wide as this stand for "unknown".
UNBOUNDED = 1e9


class Axis(NamedTuple):
    """One number of an observation."""

    column: int
    low: float
    high: float
    # How many whole values it takes, or 0 if it is continuous or unbounded.
    values: int
    # What is added to an encoded whole number to give the observed one.
    start: int = 0


def axes_of(codec: ObservationCodec) -> list[Axis]:
    """A mask in the observation is left out, since it would multiply a table's size by 2 for each action."""
    if codec.size > MOST_NUMBERS:
        raise BellmarkError(
            f"The observation has {codec.size:,} numbers, and tables and our features take at most {MOST_NUMBERS}. "
            "Use dqn, or a linear learner with features of your own."
        )
    fields = [field for field in codec.fields if field.path != (MASK_KEY,)] or codec.fields
    return [axis for field in fields for axis in _axes(field, codec.space_of(field))]


def _axes(field: Any, space: spaces.Space) -> Iterator[Axis]:
    columns = range(field.columns.start, field.columns.stop)
    if not isinstance(space, spaces.Box):
        counts, starts = field.counts or (2,) * len(columns), field.starts or (0,) * len(columns)
        yield from (Axis(column, 0, n - 1, n, start) for column, n, start in zip(columns, counts, starts, strict=True))
        return
    low, high = (
        bound.transpose(field.axes or None).astype(float).ravel().tolist() for bound in (space.low, space.high)
    )
    for column, least, most in zip(columns, low, high, strict=True):
        is_whole = space.dtype is not None and space.dtype.kind in "iub" and max(-least, most) <= 2**24
        yield Axis(column, least, most, int(most - least) + 1 if is_whole else 0)


def baird_features(observation: int) -> Array:
    """v = 2 w_i + w_8 in the six upper states, and w_7 + 2 w_8 in the lower."""
    own, shared = (2, 1) if observation < 6 else (1, 2)
    return np.append(own * np.eye(7)[observation], shared)


class Coding:
    """`own` is the user's function and the number of features that it gives."""

    def __init__(self, codec: ObservationCodec, options: Options, own: tuple[Callable[[Any], Any], int] | None) -> None:
        self._codec, self._own, self.is_own = codec, own, own is not None
        if own is None:
            self.axes = axes_of(codec)
            is_index = codec.size == 1 and codec.fields[0].kind == "categories"
            self.features = _lay_out(self.axes, options)._replace(is_index=is_index)
        else:
            self.features = _features(features.GIVEN, own[1], [], [], np.zeros((own[1], 0)))
        # The codec checks categories, but not the whole numbers of a Box.
        checked = {field.columns.start + place for field in codec.fields for place in range(len(field.counts))}
        has_rows = self.features.kind in (features.TABLE, features.ONE_HOT)
        self._strict = [axis for axis in self.axes if axis.values and axis.column not in checked] if has_rows else []
        self._estimate: Callable[..., None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_estimate": None}  # Machine code belongs to one process.

    @property
    def cells(self) -> list[tuple[Axis, int]]:
        """For a table, each number with the range that is cut and its count of cells. For other features, nothing."""
        laid_out = self.features
        if laid_out.kind not in (features.TABLE, features.ONE_HOT):
            return []
        spans = zip(self.axes, laid_out.low.tolist(), laid_out.scale.tolist(), strict=True)
        axes = [axis if axis.values else axis._replace(low=low, high=low + 1 / scale) for axis, low, scale in spans]
        return list(zip(axes, laid_out.bins.tolist(), strict=True))

    def new_values(self, actions: int, slots: int) -> Values:
        size, active = self.features.size, len(self.features.lattice)
        if size * actions > MOST_WEIGHTS:
            raise BellmarkError(
                f"That is {size * actions:,} values to learn, and the limit is {MOST_WEIGHTS:,}. Use fewer bins, or "
                "linear-sarsa with --features tiles."
            )
        mend = "Use fewer bins or features, or lower longest_episode or samples."
        require_memory(40 * size * actions + slots * (48 + 12 * active), "Learning these values", mend)
        return self._values(np.zeros((size, actions)), slots)

    def row(self, encoded: Array) -> Array:
        """What native code is shown: the encoded observation, or the user's features of it."""
        if self._own is None:
            for axis in self._strict:
                if not axis.low <= encoded[axis.column] <= axis.high:
                    raise BellmarkError(
                        f"The observation {self._codec.decode(encoded)!r:.80} lies outside its space, so the table has "
                        "no row for it. Widen the space's bounds."
                    )
            return encoded
        return own_features(self._own[0], self._codec.decode(encoded), self._own[1])

    def rows(self, encoded: Array) -> Array:
        return np.ascontiguousarray(
            encoded if self._own is None and not self._strict else list(map(self.row, encoded)), np.float32
        )

    def estimate(self, weights: Array, rows: Array) -> tuple[Array, Array]:
        """The values of `rows`, and for a table their cells."""
        values = self._values(weights, 1)
        arguments = values, rows, np.empty((len(rows), weights.shape[1])), np.empty(len(rows), np.int64)
        self._estimate = self._estimate or native(estimate, *arguments)
        self._estimate(*arguments)
        return arguments[2:]

    def constant(self, amount: float) -> Array:
        """(features, 1): the weights that give every state this value."""
        kind, weights = self.features.kind, np.zeros((self.features.size, 1))
        if kind == features.GIVEN:
            raise BellmarkError("With features of your own the weights start at 0, so initial_value cannot be set.")
        weights[: 1 if kind == features.FOURIER else None] = amount
        return weights / len(self.features.lattice) if kind == features.TILES else weights

    def _values(self, weights: Array, slots: int) -> Values:
        shape, kind = (slots, len(self.features.lattice)), Table if self.features.kind == features.TABLE else Values
        return kind(self.features, weights, np.zeros(shape, np.int32), np.zeros(shape))


def own_features(function: Callable[[Any], Any], observation: Any, size: int | None = None) -> Array:
    with users_code("Your features"), np.errstate(over="ignore"):
        row = np.array(function(observation), np.float32).ravel()
    if not np.isfinite(row).all() or len(row) != (size or len(row) or -1):
        wanted = f"{size} finite numbers" if size else "finite numbers"
        raise BellmarkError(
            f"Your features must be {wanted}, and those of {observation!r:.60} are {row.tolist()!r:.80}."
        )
    return row


def _lay_out(axes: list[Axis], options: Options) -> Features:
    kind, count = features.TABLE if options.is_table else KINDS[options.features], len(axes)
    ranges = iter(zip(options.low, options.high, strict=True))
    axes = [axis if axis.values else Axis(axis.column, *next(ranges), 0) for axis in axes]
    if kind in (features.TABLE, features.ONE_HOT):
        cuts = itertools.cycle(options.bins or (options.resolution or 1,))
        bins = [axis.values or next(cuts) for axis in axes]
        return _features(kind, math.prod(bins), axes, bins, np.zeros((int(kind == features.ONE_HOT), count)))
    assert options.resolution is not None
    bins = [min(options.resolution, axis.values or options.resolution) for axis in axes]
    if kind == features.TILES:
        # Shifts by odd multiples keep the tilings from lining up along the diagonal (Miller and Glanz 1996).
        shifts = np.outer(np.arange(options.tilings), 2 * np.arange(count) + 1) / options.tilings % 1
        return _features(kind, min(options.tilings * math.prod(n + 1 for n in bins), HASHED_TILES), axes, bins, shifts)
    counts = [n + 1 for n in bins] if kind == features.FOURIER else bins
    if math.prod(counts) > MOST_DENSE_FEATURES:
        raise BellmarkError(
            f"That is {math.prod(counts):,} {options.features} features, and the limit is {MOST_DENSE_FEATURES:,}. "
            "Lower resolution, or use tiles."
        )
    lines = [np.arange(n) if kind == features.FOURIER else np.linspace(0, 1, n) if n > 1 else [0.5] for n in counts]
    return _features(kind, math.prod(counts), axes, bins, np.array(list(itertools.product(*lines))))


def _features(kind: int, size: int, axes: list[Axis], bins: list[int], lattice: Array) -> Features:
    # A whole number lies in the middle of its cell.
    low = np.array([axis.low - 0.5 * bool(axis.values) for axis in axes], float)
    widths = np.array([axis.values or axis.high - axis.low or 1 for axis in axes], float)
    columns = np.array([axis.column for axis in axes], np.int64)
    return Features(
        kind, size, False, columns, low, 1 / widths, np.array(bins, np.int64), lattice.astype(float, order="C")
    )
