"""What a run remembers of its environment, to know it again and to refuse another."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym

from bellmark.core import tagged
from bellmark.core.errors import BellmarkError
from bellmark.core.fingerprints import code_digest, data_digest
from bellmark.core.user_code import parameters_of
from bellmark.envs.wrappers import layers

DIGEST = "$digest"
LONGEST_STORED_ARGUMENT = 10_000


def describe_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Each as tagged JSON if it is small and plain, and otherwise as a hash."""
    return {name: _describe(arguments[name]) for name in sorted(arguments)}


def recall_arguments(described: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that an environment was made with, under those `given` now."""
    forgotten = [name for name, value in described.items() if isinstance(value, dict) and DIGEST in value]
    if missing := [name for name in forgotten if name not in given]:
        raise BellmarkError(
            f"An agent file cannot hold the environment's argument {missing[0]}. Give it again, in env_args."
        )
    return {name: tagged.join(value, {}) for name, value in described.items() if name not in given} | dict(given)


def describe_layers(env: Any) -> list[dict[str, Any]]:
    """Each layer's class, the hash of its code, and the constructor's arguments that it kept as attributes."""
    return [
        {"class": type(layer).__name__, "arguments": _kept_arguments(layer), "code": code_digest(type(layer))}
        for layer in layers(env)
        if not isinstance(layer, gym.wrappers.OrderEnforcing | gym.wrappers.PassiveEnvChecker)
    ]


def agreed(one: list[dict[str, Any]], other: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The layers without the arguments on which two copies differ: a port or a random goal identifies nothing."""
    return [
        layer | {"arguments": {k: v for k, v in layer["arguments"].items() if twin["arguments"].get(k) == v}}
        for layer, twin in zip(one, other, strict=False)
    ]


def _kept_arguments(layer: Any) -> dict[str, Any]:
    try:
        names = parameters_of(type(layer)).keys() - {"render_mode", "env", "env_fns"}
    except ValueError, TypeError:  # A class from native code may have no signature.
        return {}
    attributes = {name: key for name in names for key in (f"_{name}", name) if hasattr(layer, key)}
    return describe_arguments({name: getattr(layer, key) for name, key in attributes.items()})


def _describe(value: Any) -> Any:
    with suppress(BellmarkError):
        arrays: dict[str, Any] = {}
        tree = tagged.split(value, arrays)
        if not arrays and len(json.dumps(tree)) <= LONGEST_STORED_ARGUMENT:
            return tree
    return {DIGEST: data_digest(value)}
