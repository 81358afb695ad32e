"""Writing a file so that a crash leaves either the old one or the new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError

PARTIAL = ".partial-"
WRONG_CONTENT = (ValueError, LookupError, TypeError, AttributeError, AssertionError, RecursionError, OverflowError)


def user_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BellmarkError(f"Give a file's name, not {path!r:.80}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on a name such as ~notes.csv.


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder of `path`, and turns a failure to write there into a clear error."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise BellmarkError(
            f"Cannot write {path}: {error.strerror or error}. Whatever was saved before is intact; "
            "mend this and repeat the command."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` once it is whole and on the disk."""
    partial = path.parent / f"{PARTIAL}{os.getpid()}-{path.name}"
    with writing(path):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()
        if os.name == "posix":  # The rename is durable only once its folder is; Windows has no such call.
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    write_bytes(path, (json.dumps(content, indent=indent) + "\n").encode())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a file that is missing, or whose content is not what we wrote, into a clear error."""
    try:
        yield
    except OSError as error:
        raise BellmarkError(f"Cannot read {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise BellmarkError(f"{path} needs more memory than there is, or is damaged ({error}).") from error
    except WRONG_CONTENT as error:
        raise BellmarkError(
            f"{path} is damaged or was not written by bellmark ({type(error).__name__}: {error})."
        ) from error


def exists(path: Path) -> bool:
    """Path's own also says no in a folder that is closed to us, where a run would then seem to be missing."""
    with reading(path), suppress(FileNotFoundError, NotADirectoryError, ValueError):
        path.stat()
        return True
    return False


def is_a_file(path: Path) -> bool:
    """Spark saves a Parquet table as a folder of parts, which counts as one."""
    return path.is_file() or (path.suffix.lower() == ".parquet" and any(path.rglob("*.parquet")))


def files_in(path: Path) -> list[Path]:
    """All that a folder holds, at any depth; or the file itself."""
    return sorted(file for file in path.rglob("*") if not file.is_dir()) if path.is_dir() else [path]


def check_format(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise BellmarkError(
            f"{path} has format version {found}, and this bellmark reads up to version {supported}. Upgrade bellmark."
        )
