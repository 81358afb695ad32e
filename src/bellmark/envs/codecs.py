"""Observations as flat rows, so that learners never meet a space."""

import functools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from bellmark.core.errors import BellmarkError
from bellmark.envs.spaces import sorted_keys, unsupported

MASK_KEY = "action_mask"
SMALLEST_IMAGE_SIDE = 8
MOST_CATEGORIES = 2**24  # Beyond this, float32 no longer holds every whole number.


@dataclass(frozen=True)
class Field:
    """One leaf of an observation space, and where it lies in a row.

    A row holds numbers as they are, categories as indices from 0, and an image as (height, width, channels).
    """

    path: tuple[Any, ...]
    kind: Literal["numbers", "categories", "image"]
    columns: slice
    shape: tuple[int, ...]
    # For categories: how many there are for each entry, and the first one's value.
    counts: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    # For an image: the order that puts height and width first, and the shape that results.
    axes: tuple[int, ...] = ()
    image_shape: tuple[int, ...] = ()
    is_bytes: bool = False

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)


class ObservationCodec:
    """Writes an observation into one row: uint8 if it is all byte images, otherwise float32."""

    def __init__(self, space: spaces.Space) -> None:
        self.fields: list[Field] = []
        self.size, self._space = 0, space
        all_bytes = True
        for path, leaf in _leaves(space, ()):
            field = _field(path, leaf, self.size)
            self.fields.append(field)
            self.size = field.columns.stop
            all_bytes &= field.is_bytes
        if not self.size:
            raise BellmarkError(f"The observation space {space} is empty.")
        self.dtype = np.dtype(np.uint8 if all_bytes else np.float32)
        self.has_mask = isinstance(space, spaces.Dict) and MASK_KEY in space.spaces
        self._is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1

    def encode(self, observation: Any, row: np.ndarray) -> None:
        """Copies, so an environment may reuse its arrays. Numbers are checked apart, by `find_non_finite`."""
        is_plain = self._is_vector and type(observation) is np.ndarray and observation.shape == row.shape
        if is_plain and observation.dtype.kind == "f":
            row[:] = observation
            return
        for field in self.fields:
            value = observation
            try:
                for key in field.path:
                    value = value[key]
                value = np.asarray(value)
            except LookupError, TypeError, ValueError:
                raise BellmarkError(f"{field.name} is missing or ragged in {observation!r:.80}") from None
            if value.dtype.kind not in "fiub":
                raise BellmarkError(f"{field.name} is {value.tolist()!r:.80}, which is not numeric")
            if value.shape != field.shape and np.squeeze(value).shape != tuple(n for n in field.shape if n != 1):
                raise BellmarkError(f"{field.name} has shape {value.shape}, but its space has shape {field.shape}")
            if field.kind == "categories":
                value = value.ravel() - field.starts
                if not all(
                    0 <= i < count and i % 1 == 0 for i, count in zip(value.tolist(), field.counts, strict=True)
                ):
                    raise BellmarkError(f"{field.name} is {np.squeeze(value + field.starts)}, outside its space")
            elif field.kind == "image":
                if value.dtype != self.dtype == np.uint8 and (value != value.clip(0, 255).round()).any():
                    raise BellmarkError(f"{field.name} holds {value.dtype} values that do not fit its uint8 space")
                value = value.reshape(field.shape).transpose(field.axes)
            row[field.columns] = value.ravel()

    def space_of(self, field: Field) -> spaces.Space:
        return functools.reduce(operator.getitem, field.path, self._space)  # type: ignore[arg-type]

    def decode(self, row: np.ndarray) -> Any:
        """The observation that a row stands for, to float32's precision."""
        fields = iter(self.fields)

        def value_of(space: spaces.Space) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: value_of(space[key]) for key in sorted_keys(space)}
            if isinstance(space, spaces.Tuple):
                return tuple(map(value_of, space.spaces))
            field = next(fields)
            value = row[field.columns] + (field.starts or 0)
            if field.kind == "image":
                value = value.reshape([field.shape[axis] for axis in field.axes]).transpose(np.argsort(field.axes))
            return (
                int(value[0]) if isinstance(space, spaces.Discrete) else value.reshape(field.shape).astype(space.dtype)
            )

        return value_of(self._space)

    def find_non_finite(self, rows: np.ndarray) -> tuple[int, str] | None:
        """The first of `rows` that holds NaN or infinity, and what is wrong with it."""
        if rows.dtype == np.uint8 or np.isfinite(rows).all():
            return None
        row, column = np.argwhere(~np.isfinite(rows))[0]
        field = next(field for field in self.fields if column < field.columns.stop)
        entry = f"[{column - field.columns.start}]" if len(field.shape) == 1 else ""
        return int(row), f"{field.name}{entry} is {'NaN' if np.isnan(rows[row, column]) else 'infinite'}"


def _leaves(space: spaces.Space, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key in sorted_keys(space):
            yield from _leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _leaves(part, (*path, index))
    else:
        yield path, space


def _field(path: tuple[Any, ...], space: spaces.Space, offset: int) -> Field:
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise unsupported(space)
    shape = tuple(space.shape or ())
    columns = slice(offset, offset + math.prod(shape))
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        counts, starts = categories_of(space)
        if max(counts) > MOST_CATEGORIES:
            raise BellmarkError(f"{space} has more than {MOST_CATEGORIES:,} values. Describe it as a Box of numbers.")
        return Field(path, "categories", columns, shape, counts, starts)
    if axes := _image_axes(shape, space.dtype == np.uint8):
        height, width, *channels = (shape[axis] for axis in axes)
        image_shape = (height, width, math.prod(channels))
        return Field(
            path, "image", columns, shape, axes=axes, image_shape=image_shape, is_bytes=space.dtype == np.uint8
        )
    return Field(path, "numbers", columns, shape)


def categories_of(space: spaces.Space) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if isinstance(space, spaces.Discrete):
        return (int(space.n),), (int(space.start),)
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(space.nvec.ravel().tolist()), tuple(space.start.ravel().tolist())
    size = math.prod(space.shape or ())
    return (2,) * size, (0,) * size


def _image_axes(shape: tuple[int, ...], is_bytes: bool) -> tuple[int, ...]:
    """Height, width, then any other axes; or nothing, if this is no image."""
    axes: tuple[int, ...] = ()
    if len(shape) == 2 and is_bytes:
        axes = (0, 1)
    elif len(shape) == 3:
        channels_first = shape[0] < shape[2] and shape[0] != shape[1]
        axes = (1, 2, 0) if channels_first or shape[0] != shape[1] == shape[2] else (0, 1, 2)
    elif len(shape) == 4:
        axes = (1, 2, 0, 3)  # A stack of colour frames.
    return axes if axes and min(shape[axes[0]], shape[axes[1]]) >= SMALLEST_IMAGE_SIDE else ()
