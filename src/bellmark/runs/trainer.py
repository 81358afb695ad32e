"""Which process is training in a run folder, if any, and whether a signal to it is for that run alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

LOCK, NUMBER, ALONE = ".lock", ".process", ".stop"


@contextmanager
def announced(folder: Path) -> Iterator[None]:
    """Lets others ask without trying the lock, which could turn away a run that was just starting."""
    with suppress(OSError):
        (folder / ALONE).unlink(missing_ok=True)
        (folder / NUMBER).write_text(str(os.getpid()))
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / ALONE).unlink(missing_ok=True)
            (folder / NUMBER).unlink()


def trainer_of(folder: Path) -> psutil.Process | None:
    """A number may be stale, or made up, so it counts only if that process has this folder's lock open."""
    with suppress(OSError, ValueError, OverflowError, psutil.Error):
        process, lock = psutil.Process(int((folder / NUMBER).read_text())), str((folder / LOCK).resolve())
        if any(file.path == lock for file in process.open_files()):
            return process
    return None


def single_out(folder: Path) -> None:
    """Before a signal, which by itself would be for all the seeds that the process has a share in."""
    with suppress(OSError):
        (folder / ALONE).touch()


def is_singled_out(folder: Path) -> bool:
    return (folder / ALONE).exists()
