"""What this machine has."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from bellmark.core.errors import BellmarkError
from bellmark.core.version import VERSION


def cores() -> int:
    """The physical cores that this process may use."""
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


def describe() -> dict[str, Any]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "numba", "gymnasium", "ale-py")}
    return {
        "versions": {"bellmark": VERSION, "python": platform.python_version(), **libraries},
        "machine": {
            "system": platform.system(),
            "architecture": platform.machine(),
            "cores": cores(),
            "memory": psutil.virtual_memory().total,
        },
    }
