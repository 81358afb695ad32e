"""Nested values as JSON that gives them back unchanged, with their arrays kept apart."""

import math
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError


def split(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`. What JSON would change is tagged."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub":
        key = str(len(arrays))
        arrays[key] = np.asarray(value)
        return {"$array" if isinstance(value, np.ndarray) else "$scalar": key}
    if type(value) is dict:
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: split(item, arrays) for key, item in value.items()}
        return {"$items": split([list(pair) for pair in value.items()], arrays)}
    if type(value) is list:
        return [split(item, arrays) for item in value]
    if type(value) is tuple:
        return {"$tuple": split(list(value), arrays)}
    if type(value) is float and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or type(value) in (str, bool, int, float):
        return value
    raise BellmarkError(
        f"A checkpoint cannot hold a {type(value).__name__}. An environment's state_dict must give only numbers, "
        "text, numeric NumPy arrays, and plain lists, tuples and dicts of those."
    )


def join(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    match tree:
        case {"$array": key}:
            return arrays[key].copy()
        case {"$scalar": key}:
            return arrays[key][()]
        case {"$float": text}:
            return float(text)
        case {"$items": pairs}:
            return dict(join(pairs, arrays))
        case {"$tuple": items}:
            return tuple(join(items, arrays))
        case dict():
            return {key: join(item, arrays) for key, item in tree.items()}
        case list():
            return [join(item, arrays) for item in tree]
    return tree
