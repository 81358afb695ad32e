"""Loading `path/file.py:Name`, and telling when the user's code has changed."""

import ast
import importlib.util
import inspect
import linecache
import os
import re
import sys
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from bellmark.core.errors import BellmarkError, unknown_name, users_code
from bellmark.core.files import exists, user_path
from bellmark.core.fingerprints import code_digest, digest, is_installed

# What each imported neighbour of a user's file held when it was loaded.
_loaded: dict[Path, bytes] = {}
_folders: set[Path] = set()

# A user's file runs as a submodule of this one, with its path in its name. So a process that the file starts through
# multiprocessing, which is sent functions by name, imports this module first, and can then find the file.
PREFIX = f"{__name__}.file_"
__path__: list[str] = []


class _Finder:
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if not name.startswith(PREFIX):
            return None
        return importlib.util.spec_from_file_location(name, os.fsdecode(bytes.fromhex(name.removeprefix(PREFIX))))


sys.meta_path.append(_Finder())


@dataclass(frozen=True)
class UserCode:
    """Something that the user wrote: the object, a name without folders, and a hash of its source."""

    value: Any
    name: str
    digest: str


def names_a_file(reference: str) -> bool:
    return re.search(r"\.py(:[^:/\\]*)?$", reference, re.IGNORECASE) is not None


def names_a_built_in_game(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"tictactoe|connect4|othello|gomoku(:.*)?", name, re.I) is not None


def resolve(code: Any) -> UserCode:
    """Takes `file.py:Name`, or a class or function."""
    return load_reference(code) if isinstance(code, str) else UserCode(code, name_of(code), code_digest(code))


def files_of(reference: str) -> tuple[Path, list[Path]]:
    """The file that `file.py:Name` names, and those beside it that it imports."""
    file, _, name = reference.rpartition(":")
    if not file.lower().endswith(".py") or not name:
        raise BellmarkError(f"{reference!r} must name a file and a class or function in it, as in plant.py:Plant.")
    path = user_path(file).resolve()
    if not (exists(path) and path.is_file()):
        raise BellmarkError(f"There is no file {file}.")
    return path, sorted(_neighbours(path, path.parent, set()))


def load_reference(reference: str) -> UserCode:
    (path, imported), name = files_of(reference), reference.rpartition(":")[2]
    neighbours = {file: _content(file) for file in imported}
    names = _run_file(path, neighbours)
    if name not in names:
        defined = [key for key, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise unknown_name(
            f"name in {path.name}:", name, defined, "" if defined else "It defines no class or function."
        )
    content = b"".join([_content(path), *neighbours.values()])
    return UserCode(names[name], f"{path.name}:{name}", digest(content))


def name_of(value: Any) -> str:
    return getattr(value, "__name__", type(value).__name__)


def parameters_of(value: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name what is imported only for a type checker."""
    return inspect.signature(value, annotation_format=Format.FORWARDREF).parameters


def _run_file(path: Path, neighbours: dict[Path, bytes]) -> dict[str, Any]:
    """Runs the file as a module, and returns its names."""
    if any(_loaded.get(file, content) != content for file, content in neighbours.items()):
        _forget(neighbours)
    _loaded.update(neighbours)
    module = ModuleType(PREFIX + bytes(path).hex())
    module.__file__, module.__package__, sys.modules[module.__name__] = str(path), "", module
    _prefer(path.parent, neighbours)
    linecache.checkcache()
    with users_code(f"Loading {path.name}"):
        # Not through import, whose bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # Our workers get it as it was when loaded.
    return vars(module)


def _prefer(folder: Path, neighbours: Collection[Path]) -> None:
    """Makes imports find this folder's files, and not those of the same names beside a file that was loaded before."""
    others = _folders - {folder}
    _folders.add(folder)
    names = {file.relative_to(folder).parts[0].removesuffix(".py") for file in neighbours if folder in file.parents}
    for name, module in list(sys.modules.items()):
        if (top := name.partition(".")[0]) in names and name != "__main__":
            place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
            if any(
                part in (other / top, other / f"{top}.py")
                for part in (Path(place), *Path(place).parents)
                for other in others
            ):
                del sys.modules[name]
    first = next((place for place, entry in enumerate(sys.path) if Path(entry) in _folders), len(sys.path))
    if sys.path[first : first + 1] != [str(folder)]:
        sys.path[first:] = [str(folder), *(entry for entry in sys.path[first:] if entry != str(folder))]


def _forget(files: Collection[Path]) -> None:
    """Makes the next import of each read it again."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and Path(getattr(module, "__dict__", {}).get("__file__") or "") in files:
            del sys.modules[name]
    for file in files:
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(file))).unlink()


def _neighbours(file: Path, folder: Path, found: set[Path]) -> set[Path]:
    """Adds the files under `folder` that `file` imports, and those that they import."""
    with users_code(f"Loading {file.name}"):
        nodes = list(ast.walk(ast.parse(file.read_bytes(), file.name)))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
            for alias in node.names:
                place = file.parents[min(level, len(file.parents)) - 1] if level else folder
                for part in filter(None, f"{package}.{alias.name}".split(".")):
                    place /= part
                    for candidate in (place.with_suffix(".py"), place / "__init__.py"):
                        if candidate not in found and candidate.is_file() and not is_installed(candidate):
                            found.add(candidate)
                            _neighbours(candidate, folder, found)
    return found


def _content(file: Path) -> bytes:
    # Line endings are left out, so that a checkout on another system is the same code.
    return b"\n".join(file.read_bytes().splitlines())
