"""What this machine has."""

import functools
import math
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

CGROUP = Path("/sys/fs/cgroup")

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
    return min(allowed, psutil.cpu_count(logical=False) or allowed, max(1, int(_container_limit("cpu.max", allowed))))


def memory() -> int:
    total = psutil.virtual_memory().total
    return min(total, int(_container_limit("memory.max", total)))


def _container_limit(name: str, otherwise: float) -> float:
    """A container sees all of its host's cores and memory. Its own share is "max", an amount, or a quota and period."""
    try:
        amount, *period = map(int, (CGROUP / name).read_text().split())
    except OSError, ValueError:
        return otherwise
    return amount / math.prod(period)


def require_memory(size: int, what: str, mend: str) -> None:
    total = memory()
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
            "memory": memory(),
        },
    }
