"""Gymnasium spaces as JSON, and back."""

from typing import Any

import numpy as np
from gymnasium import spaces

from bellmark.core.errors import BellmarkError


def space_to_json(space: spaces.Space) -> dict[str, Any]:
    """Equal spaces give equal JSON, whatever order a Dict's keys were inserted in."""
    match space:
        case spaces.Box():
            bounds = {"low": _bound_to_json(space.low), "high": _bound_to_json(space.high)}
            return {"type": "Box", "shape": list(space.shape), "dtype": str(space.dtype), **bounds}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part) for part in space.spaces]}
        case spaces.Dict():
            return {"type": "Dict", "parts": [[key, space_to_json(space[key])] for key in sorted_keys(space)]}
    raise unsupported(space)


def space_from_json(data: dict[str, Any]) -> spaces.Space:
    match data["type"]:
        case "Box":
            shape, dtype = tuple(data["shape"]), np.dtype(data["dtype"])
            low, high = (np.broadcast_to(np.array(data[side], dtype), shape) for side in ("low", "high"))
            return spaces.Box(low, high, shape, dtype.type)
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(data["shape"])
        case "Tuple":
            return spaces.Tuple([space_from_json(part) for part in data["parts"]])
        case "Dict":
            return spaces.Dict({key: space_from_json(part) for key, part in data["parts"]})
    raise ValueError(f"unknown space {data['type']!r}")


def sorted_keys(space: spaces.Dict) -> list[str]:
    return sorted(space.spaces, key=str)


def unsupported(space: object) -> BellmarkError:
    return BellmarkError(
        f"The space {space} is not supported. Use Gymnasium's Box, Discrete, MultiDiscrete or MultiBinary, or a "
        "Tuple or Dict of those; gymnasium.wrappers.FilterObservation drops a part."
    )


def _bound_to_json(bound: np.ndarray) -> Any:
    if bound.size and (bound == bound.flat[0]).all():
        bound = np.asarray(bound.flat[0])
    # JSON has no infinity, so floats are stored as text.
    return (bound.astype(str) if bound.dtype.kind == "f" else bound).tolist()
