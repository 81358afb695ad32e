"""From lists of algorithms, environments and settings to one request for each combination."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_origin

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.fingerprints import digest
from bellmark.envs.identity import describe_arguments
from bellmark.experiments.settings import MOST_RUNS, Experiment
from bellmark.preset_files import unfolded
from bellmark.registry import ALGORITHMS, find_algorithm
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions
from bellmark.training import Request

# Before a dot: a name that is for the environment, and not for an algorithm.
ENV = "env"
LONGEST_NAME = 80

Grid = dict[str, list[Any]]


def flattened(grid: Mapping[str, Any]) -> Grid:
    """From `{"ppo": {"clip": 0.1}}` to `{"ppo.clip": [0.1]}`. A list is the values to try, and a tuple one value."""
    flat: Grid = {}
    for key, values in grid.items():
        if isinstance(values, Mapping) and (key == ENV or key in ALGORITHMS):
            flat |= flattened({f"{key}.{name}": value for name, value in values.items()})
            continue
        scope, dot, name = str(key).rpartition(".")
        name = name if scope == ENV else name.replace("-", "_")
        flat[scope + dot + name] = list(values) if isinstance(values, list | range) else [values]
        if not flat[scope + dot + name]:
            raise BellmarkError(f"{key} has no values.")
    return flat


def has_parts(algorithm: str, name: str) -> bool:
    """Whether one value of this setting may hold commas."""
    field = find_algorithm(algorithm).settings_class.model_fields.get(name)
    return field is not None and (get_origin(field.annotation) is tuple or name == "convolutions")


def request_for(algorithm: str, env: Any, values: Mapping[str, Any], settings: Experiment) -> Request:
    """`values` are the algorithm's settings, a `preset`, and the environment's arguments as `env.NAME`."""
    arguments = {key.removeprefix(f"{ENV}."): value for key, value in values.items() if key.startswith(f"{ENV}.")}
    own: dict[str, Any] = {
        key: None if _is_none(value) else value for key, value in values.items() if not key.startswith(f"{ENV}.")
    }
    preset = own.pop("preset", None)
    options = settings.part(RunOptions, preset=preset and str(preset), seeds=None, ray=None)
    typed = find_algorithm(algorithm).settings_class(**own)
    return unfolded(Request(typed, env, settings.part(Budget), options, arguments, settings.network))


def combinations(
    algorithms: Sequence[str], envs: Sequence[Any], grid: Grid, settings: Experiment, out: Path
) -> list[Request]:
    """Each has its folder of seeds as `out`."""
    grids = {algorithm: _for_algorithm(algorithm, grid) for algorithm in algorithms}
    for key in grid.keys() - {used for own in grids.values() for used, _ in own.values()}:
        scope, _, name = key.rpartition(".")
        if scope and scope not in algorithms:
            raise BellmarkError(f"{key} is for {scope!r:.60}, which is not among the algorithms.")
        if not any(name in own for own in grids.values()):
            known = {known for one in algorithms for known in find_algorithm(one).settings_class.model_fields}
            raise unknown_name(f"setting of {' or '.join([scope] if scope else algorithms)}:", name, known)
    count = settings.seeds * len(envs) * sum(math.prod(len(v) for _, v in own.values()) for own in grids.values())
    if count > MOST_RUNS:
        raise BellmarkError(f"That is {count:,} runs, and a sweep takes at most {MOST_RUNS:,}.")
    requests: dict[str, Request] = {}
    for env, (algorithm, own) in itertools.product(envs, grids.items()):
        for values in itertools.product(*(values for _, values in own.values())):
            request = request_for(algorithm, env, dict(zip(own, values, strict=True)), settings)
            folder = out.joinpath(*_folder_names(request))
            if requests.setdefault(str(folder).casefold(), placed := replace(request, out=folder)) is not placed:
                raise BellmarkError(f"Two combinations are both {folder}. Give each value, and each file name, once.")
    return list(requests.values())


def _for_algorithm(algorithm: str, grid: Grid) -> dict[str, tuple[str, list[Any]]]:
    """By name: the key that gives it, and its values. One given for this algorithm overrides one given for all."""
    fields, own = {"preset", *find_algorithm(algorithm).settings_class.model_fields}, {}
    for key in sorted(grid, key=lambda key: "." in key):
        scope, _, name = key.rpartition(".")
        if scope == ENV:
            own[key] = key, grid[key]
        elif scope in ("", algorithm) and name in fields:
            if has_parts(algorithm, name) and sum(isinstance(value, int | float) for value in grid[key]) > 1:
                raise BellmarkError(
                    f"{key} is {grid[key]!r:.60}, which may be one value or several. Put each value in brackets of "
                    "its own, as in [[64, 64]] or [[64], [256]]."
                )
            own[name] = key, grid[key]
    return own


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in ("none", "null")


def _folder_names(request: Request) -> Iterator[str]:
    """They follow from this combination alone, so a larger grid finds its runs where they were."""
    env = request.env
    name = str(env) if isinstance(env, str | Path) else user_code.name_of(env)
    name = Path(name).name if user_code.names_a_file(name) or Path(name).suffix else name
    typed = {"preset": request.options.preset} if request.options.preset else {}
    for head, values in (
        (re.sub(r"[/:]", "-", name), describe_arguments(request.env_args)),
        (request.typed.algorithm, typed | request.typed.typed()),
    ):
        words = "-".join([head, *(f"{key}={_word(value)}" for key, value in sorted(values.items()))])
        safe = re.sub(r"[^\w.=,+-]+", "-", words)[:LONGEST_NAME].lstrip(".")
        yield safe if safe == words else f"{safe}-{digest(words.encode())[:8]}"


def _word(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(json.dumps, value))
    return value if isinstance(value, str) else json.dumps(value)
