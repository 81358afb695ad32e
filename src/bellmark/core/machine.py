"""What this machine has."""

import functools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from bellmark.core.errors import BellmarkError
from bellmark.core.version import VERSION

_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


def cores() -> int:
    """The physical cores that this process may use, or its share of them beside other runs."""
    return _allowed.get() or _cores()


@contextmanager
def limited_to(count: int) -> Iterator[None]:
    token = _allowed.set(max(1, count))
    try:
        yield
    finally:
        _allowed.reset(token)


@functools.cache
def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def require_memory(size: int, what: str, mend: str) -> None:
    total = psutil.virtual_memory().total
    if size > total:
        raise BellmarkError(
            f"{what} needs {size / 1e9:,.1f} GB of memory; this machine has {total / 1e9:.1f} GB. {mend}"
        )


def cache_folder() -> Path:
    return Path(os.environ.get("BELLMARK_CACHE") or platformdirs.user_cache_dir("bellmark"))


@functools.cache
def describe() -> dict[str, Any]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "numba", "gymnasium", "ale-py")}
    return {
        "versions": {"bellmark": VERSION, "python": platform.python_version(), **libraries},
        "machine": {
            "system": platform.system(),
            "architecture": platform.machine(),
            "cores": _cores(),
            "memory": psutil.virtual_memory().total,
        },
    }
