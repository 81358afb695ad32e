"""Starting, stopping and continuing runs. Each is the command line in a process of its own, which outlives us."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import psutil
from fastapi import APIRouter
from pydantic import NonNegativeInt

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import reading, writing
from bellmark.core.pairs import parse_env_args
from bellmark.core.settings_table import as_typed
from bellmark.envs.identity import recall_arguments
from bellmark.registry import find_algorithm
from bellmark.runs.budget import Budget
from bellmark.runs.checkpoint import MANIFEST
from bellmark.runs.folder import AGENT, CHECKPOINT, SETTINGS, read_settings, slug
from bellmark.runs.trainer import LOCK, single_out, trainer_of
from bellmark.studio import fileless
from bellmark.studio.answers import Answer, Question
from bellmark.studio.folder import Folder, TheFolder
from bellmark.studio.forms import presets_of
from bellmark.studio.sittings import LOG, heading, last_sitting

router = APIRouter()
Device = Literal["auto", "cuda"] | None
SECONDS_TO_BEGIN, SECONDS_TO_SAVE = 20, 60

_children: dict[Path, psutil.Popen] = {}
_saving_until: dict[Path, float] = {}
_launching = threading.Lock()


class Named(Question):
    name: str
    budget: dict[str, Any] = {}  # noqa: RUF012
    device: Device = None


class Launch(Question):
    algorithm: str
    env: str
    name: str = ""
    seed: NonNegativeInt = 0
    preset: str | None = None
    device: Device = None
    tensorboard: bool = False
    # KEY=VALUE, as on the command line.
    env_args: list[str] = []  # noqa: RUF012
    budget: dict[str, Any] = {}  # noqa: RUF012
    settings: dict[str, Any] = {}  # noqa: RUF012

    @classmethod
    def continuing(cls, folder: Folder, asked: Named) -> Self:
        stored = read_settings(run := folder.run(asked.name))
        if (run / AGENT).exists() and not (run / CHECKPOINT / MANIFEST).exists():
            raise BellmarkError("This run has no checkpoint, so it cannot continue.")
        with reading(run / SETTINGS):
            place = stored["environment"]
            # Of a built-in game, only the name is kept.
            is_ours = place.get("id") or place.keys() == {"name"}
            if not is_ours or any(stored.get(key) for key in ("network", "starting_weights", *fileless.GIVEN)):
                raise BellmarkError("This run began with files of your own. Repeat its command to continue it.")
            arguments = recall_arguments(place.get("arguments", {}), {})
            launch = cls(
                **{key: stored[key] for key in ("algorithm", "seed", "preset")},
                **{"env": place["name"], "settings": stored["typed"], **asked.model_dump()},
                tensorboard=(run / "tensorboard").is_dir(),
                env_args=[f"{key}={value!r}" for key, value in arguments.items()],
            )
            launch.words(run)
            return launch

    def words(self, out: Path) -> list[str]:
        """The command's, once they are known to name no file but `out`."""
        settings = find_algorithm(self.algorithm).settings_class(**self.settings)
        fileless.check_settings(settings)
        fileless.check_env(self.env, parse_env_args(self.env_args))
        if self.preset not in (None, *presets_of(self.algorithm)):
            raise unknown_name("preset", str(self.preset), presets_of(self.algorithm))
        run = {name: getattr(self, name) for name in ("seed", "preset", "device", "tensorboard") if getattr(self, name)}
        flags = [*(Budget(**self.budget).typed() | run | settings.typed()).items()]
        flags += [*(("env_arg", pair) for pair in self.env_args), ("out", out)]
        return ["train", self.algorithm, self.env, *(word for flag in flags for word in _flag(*flag))]

    def name_in(self, folder: Folder) -> str:
        """Unless given, one that is free."""
        if self.name.strip():
            return self.name.strip()
        stem = slug(f"{self.algorithm}-{self.env.removeprefix('bellmark/')}")
        names = (stem + f"-{number}" * (number > 1) for number in range(1, sys.maxsize))
        return next(name for name in names if not os.path.lexists(folder.root / name))


@router.post("/command")
def command(folder: TheFolder, launch: Launch) -> Answer:
    folder.inside(name := launch.name_in(folder))
    return Answer({"command": shlex.join(["bellmark", *launch.words(folder.as_typed / name)])})


@router.post("/start")
def start(folder: TheFolder, launch: Launch) -> Answer:
    with _launching:
        run = folder.inside(launch.name_in(folder))
        name = run.relative_to(folder.root)
        if (run / SETTINGS).exists():
            raise BellmarkError(f"There is a run {name} already. Continue it from its own page, or give another name.")
        is_shown = not any(part.startswith(".") for part in name.parts)
        if not is_shown or any((folder.root / above / SETTINGS).exists() for above in name.parents):
            raise BellmarkError("A run's name cannot begin with a dot, or lie inside another run.")
        with reading(run):
            if run == folder.root or (run.exists() and any(not _is_ours(path.name) for path in run.iterdir())):
                raise BellmarkError(f"{name} is a folder with other things in it. Give another name.")
        child = _spawn(run, launch.words(run))
    _await_beginning(run, child)
    return Answer({"name": name.as_posix()})


@router.post("/continue")
def resume(folder: TheFolder, asked: Named) -> Answer:
    with _launching:
        run = folder.run(asked.name)
        child = _spawn(run, Launch.continuing(folder, asked).words(run))
    return Answer({"name": asked.name, "began": _await_beginning(run, child)})


@router.post("/stop")
def stop(folder: TheFolder, asked: Named) -> Answer:
    process = process_of(run := folder.run(asked.name))
    # A second signal would cut its saving short.
    if process is not None and time.monotonic() >= _saving_until.get(run, 0):
        _saving_until[run] = time.monotonic() + SECONDS_TO_SAVE
        # It may be a notebook's kernel, which Ctrl-C only interrupts. Our own child may have been told to ignore that.
        is_gentle = os.name == "posix" and process != _children.get(run)
        single_out(run)
        with suppress(psutil.Error):
            process.send_signal(signal.SIGINT if is_gentle else signal.SIGTERM)
    return Answer({"name": asked.name})


def process_of(run: Path) -> psutil.Process | None:
    """Ours counts from its start, and anyone else's from when it takes the folder."""
    child = _children.get(run)
    return child if child is not None and child.poll() is None else trainer_of(run)


def _is_ours(file: str) -> bool:
    return file == LOG or file.startswith(".")


def _flag(name: str, value: Any) -> list[str]:
    flag, text = name.replace("_", "-"), "none" if value is None else "[]" if value == [] else as_typed(value)
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}={text}"] if text.startswith("-") or value is None else [f"--{flag}", text]


def _spawn(run: Path, words: list[str]) -> psutil.Popen:
    if process_of(run) is not None:
        raise BellmarkError(f"{run.name} is training already.")
    _saving_until.pop(run, None)
    with writing(run / LOG), (run / LOG).open("ab", buffering=0) as log:
        log.write(heading(words))
        _children[run] = psutil.Popen(
            # -P keeps the current folder's files from being imported.
            [sys.executable, "-P", "-m", "bellmark", *words],
            **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log},
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        )
    return _children[run]


def _await_beginning(run: Path, child: psutil.Popen) -> bool:
    """So that a refusal comes back to the form."""
    deadline = time.monotonic() + SECONDS_TO_BEGIN
    while True:
        has_ended = child.poll() is not None
        has_begun, complaint = last_sitting(run)
        if complaint is not None:
            if not (run / SETTINGS).exists():
                child.wait()
                with suppress(OSError):
                    for leftover in (LOG, LOCK):
                        (run / leftover).unlink(missing_ok=True)
                    run.rmdir()
            raise BellmarkError(complaint)
        if has_ended or has_begun or time.monotonic() > deadline:
            return has_begun or not has_ended
        time.sleep(0.05)
