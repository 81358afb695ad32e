"""A grid of runs, each in an ordinary folder. Repeating it does only what is missing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import exists, is_a_file, user_path
from bellmark.core.settings import GIVEN_NAMES
from bellmark.envs.atari_settings import find_protocol
from bellmark.experiments.crew import Crew
from bellmark.experiments.grid import combinations, flattened
from bellmark.experiments.jobs import Job, Result
from bellmark.experiments.settings import Experiment, Measure, Resources
from bellmark.experiments.suites import SUITES
from bellmark.registry import ALGORITHMS
from bellmark.runs.folder import SETTINGS, seed_folder
from bellmark.runs.progress import Display
from bellmark.training import Request

KEYS = ("algorithms", "envs", "set", "out")


@dataclass(frozen=True)
class Sweep:
    out: Path
    measure: Measure
    # By run folder, in the grid's order. After a signal, some may be missing.
    results: dict[Path, Result]
    planned: int
    signal: int | None

    @property
    def scores(self) -> dict[Path, float]:
        return {run: result.score for run, result in self.results.items() if result.score is not None}

    @property
    def failures(self) -> dict[Path, str]:
        return {run: result.error for run, result in self.results.items() if result.error is not None}


def described(plan: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """A suite's or a file's keys, under those `given`."""
    content: dict[str, Any]
    if plan is None or (isinstance(plan, str) and plan in SUITES):
        content = {} if plan is None else SUITES[plan]() | {"out": Path("runs", plan)}
    elif (path := user_path(plan)).suffix.lower() == ".toml":
        content = {"out": Path("runs", path.stem)} | _from_file(path)
    else:
        raise unknown_name("suite", str(plan), SUITES, f"Give a .toml file, or one of: {', '.join(SUITES)}.")
    grid, algorithms = flattened(given.get("set") or {}), several(given.get("algorithms"))
    for key, values in flattened(content.get("set", {})).items():
        scope, _, name = key.rpartition(".")
        is_overridden = scope in ALGORITHMS and (name in grid or (algorithms and scope not in algorithms))
        grid = grid if is_overridden else {key: values} | grid
    return content | {key: value for key, value in given.items() if value is not None} | {"set": grid}


def run(description: Mapping[str, Any], display: Display) -> Sweep:
    known = [*KEYS, *Experiment.model_fields]
    for key in description.keys() - known:
        raise unknown_name("key", key, known, "An algorithm's settings go under set (grid= in Python).")
    settings = Experiment(**{key: value for key, value in description.items() if key not in KEYS})
    algorithms, envs = (several(description.get(key)) for key in ("algorithms", "envs"))
    if not (algorithms and envs) or not all(isinstance(name, str) for name in algorithms):
        raise BellmarkError("Name algorithms and envs, as in: bellmark sweep --algorithms dqn ppo --envs CartPole-v1")
    words = re.sub(r"[^\w.]+", "-", "-".join(["sweep", *algorithms, *(Path(str(env)).name for env in envs)]))
    out = user_path(description.get("out") or Path("runs", words[:80]))
    if exists(out / SETTINGS):
        raise BellmarkError(f"{out} holds a single run, so a sweep cannot go in it. Use another --out.")
    find_protocol(settings.protocol or "default")
    requests = combinations(algorithms, envs, description["set"], settings, out)
    # Seed by seed, so that a sweep which is stopped early has tried everything.
    jobs = [job_for(request, seed, settings) for seed in range(settings.seeds) for request in requests]
    with Crew(settings.part(Resources), len(jobs), display) as crew:
        display.remark(f"{len(jobs):,} runs, {crew.size:,} at a time, in {out}")
        results = crew.finish(jobs, "runs")
    in_order = [job.out for first in range(len(requests)) for job in jobs[first :: len(requests)]]
    done = {folder: results[folder] for folder in in_order if folder in results}
    return Sweep(out, settings.part(Measure), done, len(jobs), crew.signal)


def job_for(request: Request, seed: int, settings: Experiment) -> Job:
    """`request.out` is a folder of seeds."""
    assert request.out is not None
    one = replace(request, out=seed_folder(request.out, seed), options=request.options.updated(seed=seed))
    return Job(one, settings.part(Measure), settings.cores)


def several(value: Any) -> list[Any]:
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_list else [] if value is None else [value]


def _is_a_file_or_run(path: Path) -> bool:
    return exists(path) and (is_a_file(path) or exists(path / SETTINGS))


def _from_file(path: Path) -> dict[str, Any]:
    """The files that it names are found from its own folder."""
    from bellmark.tables.toml_files import read_toml

    def placed(name: Any, always: bool = False) -> Any:
        is_text = isinstance(name, str)
        if is_text and (always or user_code.names_a_file(name) or _is_a_file_or_run(path.parent / user_path(name))):
            return str(path.parent / user_path(name))
        return name

    content = {key.replace("-", "_"): value for key, value in read_toml(path).items()}
    if not isinstance(content.setdefault("set", {}), dict):
        raise BellmarkError(f"In {path}, set must be a table: a line [set], and then one for each setting.")
    if "preset" in content:
        content["set"].setdefault("preset", content.pop("preset"))
    content["set"] = {
        key: list(map(placed, values)) if key.endswith(("preset", *GIVEN_NAMES)) else values
        for key, values in flattened(content["set"]).items()
    }
    for key in content.keys() & {"network", "out"}:
        content[key] = placed(content[key], always=True)
    for key in content.keys() & {"envs", "send"}:
        content[key] = [placed(name, always=key == "send") for name in several(content[key])]
    return content
