"""The run folder: its name, its lock, and the check that a command is the one that began it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bellmark.core import machine
from bellmark.core.errors import BellmarkError
from bellmark.core.files import PARTIAL, check_format, exists, is_a_file, reading, user_path, write_json, writing
from bellmark.core.fingerprints import digest
from bellmark.runs import metrics, trainer
from bellmark.runs.checkpoint import MANIFEST

FORMAT_VERSION = 1
SETTINGS = "settings.json"
AGENT = "agent.safetensors"
LAST = "last.safetensors"
CHECKPOINT = "checkpoint"
SCORE = "score.json"


def default_folder(identity: dict[str, Any]) -> Path:
    """Readable, and ending in a hash of the whole identity, so that an edited file gives a new folder."""
    typed = {"preset": identity["preset"], **identity["typed"]}
    settings = [
        f"{name}=" + re.sub(r"[][ ]", "", str(value)) for name, value in sorted(typed.items()) if value is not None
    ]
    words = "-".join([identity["algorithm"], identity["environment"]["name"], f"seed{identity['seed']}", *settings])
    tag = digest(json.dumps(identity, sort_keys=True).encode())[:8]
    return Path("runs") / f"{slug(words)}-{tag}"


def slug(words: str) -> str:
    return re.sub(r"[^\w.=-]+", "-", words)[:80].strip("-")


def seed_folder(group: Path, seed: int) -> Path:
    return group / f"seed-{seed}"


def seed_folders(group: Path) -> list[Path]:
    """The runs that `--seeds` made in a folder, in order. An ordinary run has none."""
    if exists(group / SETTINGS):
        return []
    runs = [run for run in group.glob("seed-*") if re.fullmatch(r"seed-\d+", run.name) and exists(run / SETTINGS)]
    return sorted(runs, key=_seed_of)


def check_group(group: Path, identity: dict[str, Any]) -> None:
    """Before any seed starts, so that a folder never holds the seeds of two commands."""
    if exists(group / SETTINGS):
        raise BellmarkError(f"{group} holds a single run, so seeds cannot go in it. Use another --out.")
    for run in seed_folders(group):
        if _stored_settings(run, identity | {"seed": _seed_of(run)}) is not None:
            return


def _seed_of(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def names_an_agent(value: Any) -> bool:
    if not isinstance(value, str | os.PathLike):
        return False
    path = user_path(value)
    return str(value).endswith(".safetensors") or (exists(path) and path.is_dir() and not is_a_file(path))


def agent_path(run_or_file: Path) -> Path:
    if not exists(run_or_file):
        raise BellmarkError(f"There is no run folder or agent file {run_or_file}.")
    if runs := seed_folders(run_or_file):
        raise BellmarkError(
            f"{run_or_file} holds the runs of {len(runs):,} seeds. Name one of them, such as {runs[0]}."
        )
    if run_or_file.is_dir() and not exists(run_or_file / AGENT):
        raise BellmarkError(f"{run_or_file} holds no {AGENT}: it is no run folder, or its run has not saved yet.")
    return run_or_file / AGENT if run_or_file.is_dir() else run_or_file


def read_settings(folder: Path) -> dict[str, Any]:
    if not exists(folder / SETTINGS):
        raise BellmarkError(f"{folder} is not a run folder: it holds no {SETTINGS}.")
    with reading(folder / SETTINGS):
        settings = json.loads((folder / SETTINGS).read_bytes())
        check_format(folder / SETTINGS, settings["format_version"], FORMAT_VERSION)
        return settings


def write_settings(folder: Path, identity: dict[str, Any], **resolved: Any) -> None:
    content = {"format_version": FORMAT_VERSION, **identity, **resolved, **machine.describe()}
    write_json(folder / SETTINGS, content, indent=2)


@contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[dict[str, Any] | None]:
    """Holds the folder for this process. Yields its stored settings, or None if the run is new."""
    with locked(folder):
        yield _stored_settings(folder, identity)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    # The system drops this lock when its process dies, however it dies.
    lock = FileLock(folder / trainer.LOCK, timeout=0)
    with writing(folder / SETTINGS):
        try:
            lock.acquire()
        except Timeout:
            raise BellmarkError(f"Another process is training in {folder}. Stop it, or use another --out.") from None
    try:
        for left_by_a_kill in folder.glob(f"{PARTIAL}*.safetensors"):
            with writing(left_by_a_kill):
                left_by_a_kill.unlink()
        with trainer.announced(folder):
            yield
    finally:
        lock.release()


def _stored_settings(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    if not exists(folder / SETTINGS):
        if seed_folders(folder):
            raise BellmarkError(f"{folder} holds the runs of several seeds. Give --seeds again, or use another --out.")
        for name in (AGENT, LAST, CHECKPOINT, metrics.FILE_NAME):
            if exists(folder / name):
                raise BellmarkError(f"{folder} holds {name} but no {SETTINGS}, so it is left alone. Use another --out.")
        return None
    stored = read_settings(folder)
    if difference := first_difference(stored, identity):
        if not any(exists(folder / name) for name in (AGENT, LAST, f"{CHECKPOINT}/{MANIFEST}")):
            return None  # It failed before its first save, so there is nothing to protect.
        raise BellmarkError(
            f"{folder} holds another run: {difference}. Use another --out; with --from {folder} the new run starts "
            "from this one's weights."
        )
    return stored


def first_difference(stored: dict[str, Any], identity: dict[str, Any]) -> str | None:
    return next(_differences({key: stored.get(key) for key in identity}, identity, ()), None)


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**new, **old}:
            yield from _differences(old.get(key, ...), new.get(key, ...), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and path[-1] == "layers":
        for old_layer, new_layer in zip(old, new, strict=True):
            yield from _differences(old_layer, new_layer, path[:-1])
    elif old != new and path[-1] == "code":
        yield f"the code of its {path[0]} has been edited since"
    elif old != new:
        was, now = (
            "not given" if value is ... or (value is None and len(path) == 1) else f"{value!r:.60}"
            for value in (old, new)
        )
        yield f"its {' '.join(path).removeprefix('typed ')} was {was} and is now {now}"
