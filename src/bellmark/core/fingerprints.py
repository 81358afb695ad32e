"""Hashes of the user's code and data that are the same in every process, and differ after an edit."""

import ast
import dis
import functools
import hashlib
import inspect
import linecache
import sys
import textwrap
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any

import numpy as np

# How many objects deep to look into attributes. Beyond lie handles to the world more often than settings.
DEPTH = 2


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, to bellmark or to a package, rather than to the user."""
    roots = (Path(__file__).parents[1], Path(inspect.__file__).parent)
    return any(map(path.is_relative_to, roots)) or any(part.endswith("-packages") for part in path.parts)


def code_digest(value: Any) -> str:
    """Covers a class or function, its bases, and the user's other classes and functions that they name.

    An imported file counts whole. Of the running script, only what they name does, since it also holds the budget.
    """
    texts = set()
    for piece in _pieces(value, set()):
        texts |= {piece} if isinstance(piece, str) else {_text_of(piece.__code__), *_statements_behind(piece)}
    return digest("".join(sorted(texts)).encode()) if texts else ""


def data_digest(value: Any) -> str:
    return digest(repr(_essence(value, DEPTH, {})).encode())


def _pieces(value: Any, seen: set[int]) -> Iterator[FunctionType | str]:
    """The user's functions; and the attributes of each class that has no function to lead to its source."""
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: list[Any] = []
    if isinstance(value, FunctionType) and not is_installed(Path(value.__code__.co_filename)):
        yield value
        parts = [value.__globals__.get(name) for name in _global_names(value.__code__)]
    elif isinstance(value, type):
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        if file and is_installed(Path(file)):
            return
        # The function behind its annotations is missing from a copy that is sent to a worker.
        members = {name: member for name, member in vars(value).items() if name != "__annotate_func__"}
        parts = [*value.__bases__, *members.values()]
        data = {name: member for name, member in members.items() if name[0] != "_" and not callable(member)}
        if data and not any(isinstance(part, FunctionType) for part in parts):
            yield data_digest(data)
    elif isinstance(value, property):
        parts = [value.fget]
    elif callable(value) or isinstance(value, classmethod):
        parts = [getattr(value, name, None) for name in ("__func__", "__wrapped__", "func")]
    for part in parts:
        yield from _pieces(part, seen)


def _statements_behind(function: FunctionType) -> Iterator[str]:
    """The top-level statements of its file that it may depend on."""
    linecache.checkcache(function.__code__.co_filename)
    statements = _statements("".join(linecache.getlines(function.__code__.co_filename)))
    used = {*_global_names(function.__code__), function.__qualname__.partition(".")[0]}
    for text, defined in statements:
        if function.__module__ != "__main__" or defined & used:
            yield text


@functools.lru_cache(maxsize=16)
def _statements(source: str) -> list[tuple[str, set[str]]]:
    """Each one's text, with the classes and constants that it defines."""
    try:
        body = ast.parse(source).body
    except SyntaxError:  # A notebook's cell need not be plain Python.
        return []
    statements = []
    for node in body:
        defined = {node.name} if isinstance(node, ast.ClassDef) else set()
        if isinstance(node, ast.Assign | ast.AnnAssign):
            defined = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        statements.append((ast.unparse(node), defined))
    return statements


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


@functools.lru_cache(maxsize=4096)
def _text_of(code: CodeType) -> str:
    """Its source without comments or layout; or its bytecode, where it was typed at a prompt or is a lambda."""
    if code.co_name != "<lambda>" and linecache.getlines(code.co_filename):
        try:
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
        except OSError, SyntaxError:
            pass
    constants = [_text_of(c) if isinstance(c, CodeType) else data_digest(c) for c in code.co_consts]
    return repr((code.co_code, code.co_names, constants))


def _essence(value: Any, depth: int, seen: dict[int, tuple[Any, Any]]) -> Any:
    """Plain values that stand for `value`, with no addresses in them. `seen` ends the cycles among collections."""
    if value is None or isinstance(value, str | bytes | int | float | complex | PurePath | Enum | range):
        return repr(value)
    if isinstance(value, slice):  # Bytecode keeps one such as [:2] among its constants.
        return "slice", _essence((value.start, value.stop, value.step), depth, seen)
    if isinstance(value, type | FunctionType):
        return value.__name__, code_digest(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        content = repr(_essence(array.tolist(), depth, seen)).encode() if array.dtype == object else array.tobytes()
        return array.shape, str(array.dtype), digest(content)
    if isinstance(value, Mapping | list | tuple | deque | set | frozenset):
        if id(value) not in seen:
            seen[id(value)] = value, None  # Holding the value keeps its id from being used again.
            parts = value.items() if isinstance(value, Mapping) else value
            items = [digest(repr(_essence(part, depth, seen)).encode()) for part in parts]
            seen[id(value)] = value, sorted(items) if isinstance(value, Mapping | set | frozenset) else items
        return seen[id(value)][1]
    settings = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return type(value).__name__, _essence(settings, depth - 1, seen) if depth and settings else None
