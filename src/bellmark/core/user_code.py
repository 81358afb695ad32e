"""Loading `path/file.py:Name`, and telling when the user's code has changed."""

import hashlib
import importlib.util
import inspect
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from bellmark.core.errors import BellmarkError, unknown_name, users_code

# The modules that each loaded file brought in from its own folder.
_neighbours: dict[Path, set[str]] = {}


@dataclass(frozen=True)
class UserCode:
    """Something that the user wrote: the object, a name without folders, and a hash of its source."""

    value: Any
    name: str
    digest: str


def names_a_file(reference: str) -> bool:
    return re.search(r"\.py(:[^:/\\]*)?$", reference) is not None


def resolve(code: Any) -> UserCode:
    """Takes `file.py:Name`, or a class or function."""
    return load_reference(code) if isinstance(code, str) else UserCode(code, name_of(code), source_digest(code))


def load_reference(reference: str) -> UserCode:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name:
        raise BellmarkError(f"{reference!r} must name a file and a class or function in it, as in plant.py:Plant.")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise BellmarkError(f"There is no file {file}.")
    names, sources = _run_file(path)
    if name not in names:
        defined = [key for key, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise unknown_name(f"name in {path.name}:", name, defined)
    # Line endings are left out, so that a checkout on another system is the same code.
    content = b"".join(b"\n".join(source.read_bytes().splitlines()) for source in sources)
    return UserCode(names[name], f"{path.name}:{name}", _digest(content))


def name_of(value: Any) -> str:
    return getattr(value, "__name__", type(value).__name__)


def source_digest(value: Any) -> str:
    """A hash of a class's or function's own text, or "" where it has none or belongs to an installed package.

    The rest of its file is left out: that is often the script that holds the budget.
    """
    try:
        return "" if _is_installed(Path(inspect.getfile(value))) else _digest(inspect.getsource(value).encode())
    except (OSError, TypeError):
        return ""


def _run_file(path: Path) -> tuple[dict[str, Any], list[Path]]:
    """Runs the file as a module. Returns its names, and its path with those of the neighbours that it imports."""
    spec = importlib.util.spec_from_file_location(f"bellmark_user_{_digest(bytes(path))}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    before = set(sys.modules)
    with users_code(f"Loading {path.name}"):
        # Not through the loader, whose bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # Worker processes cannot import it by this name.
    neighbours = _neighbours.setdefault(path, set())
    for name in set(sys.modules) - before:
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if file.suffix == ".py" and file.is_relative_to(path.parent) and not _is_installed(file):
            neighbours.add(str(file))
    return vars(module), [path, *map(Path, sorted(neighbours))]


def _is_installed(path: Path) -> bool:
    ours = path.is_relative_to(Path(__file__).parents[1])
    return (
        ours or path.is_relative_to(Path(inspect.__file__).parent) or any(p.endswith("-packages") for p in path.parts)
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
