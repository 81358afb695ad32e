"""Loops that run only as machine code, built from small functions in many files and cached on the disk.

They allocate nothing, so Numba's reference counting is off: it would cost several times what a table's update does.
Without it, a function cannot return an array.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from bellmark.core.fingerprints import digest

OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_parts: set[Callable[..., Any]] = set()


def jitted[Function: Callable[..., Any]](function: Function) -> Function:
    """Lets native loops call it. It stays a plain function too."""
    _parts.add(function)
    return register_jitable(forceinline=True, **OPTIONS)(function)


def scalars(**types: type) -> np.ndarray:
    """Numbers that native code may change. It reads them as `array[0].name`."""
    return np.zeros(1, np.dtype(list(types.items()), align=True))


def native(
    function: Callable[..., Any],
    *examples: Any,
    on_compile: Callable[[], None] = lambda: None,
    frees_threads: bool = False,
) -> Callable[..., Any]:
    """`function` as machine code, for arguments of just the types of `examples`.

    Nothing checks those types in a call, which is what makes one cheap enough for every step of an environment.
    """
    signature = tuple(map(numba.typeof, examples))
    with on_first_compilation(on_compile):
        return _dispatcher(function, signature, frees_threads).compile(signature)


def on_first_compilation(call: Callable[[], None]) -> AbstractContextManager[object]:
    """Within it, `call` is made if Numba has to compile, as opposed to finding the result in its cache."""
    return event.install_listener("numba:compile", _Listener(call))


@functools.cache
def _dispatcher(function: FunctionType, signature: tuple[Any, ...], frees_threads: bool) -> Any:
    # Numba's cache watches one file, and processes that add to one entry at once can mix up its signatures. So each
    # version of the sources, each closure and each signature gets a name of its own.
    parts = sorted(_called(function, set()), key=lambda part: (part.__module__, part.__qualname__))
    sources = [(part.__qualname__, _source_digest(part.__module__)) for part in parts]
    copy = FunctionType(function.__code__, function.__globals__, function.__name__, None, function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{digest(repr((sources, signature, frees_threads)).encode())}"
    return numba.njit(cache=True, nogil=frees_threads, **OPTIONS)(copy)


def _called(function: Any, found: set[Any]) -> set[Any]:
    found.add(function)
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    for value in named:
        if inspect.isfunction(value) and value in _parts and value not in found:
            _called(value, found)
        elif inspect.isclass(value) and value.__module__.startswith("bellmark."):
            found.add(value)
    return found


@functools.cache
def _source_digest(module: str) -> str:
    return digest(Path(sys.modules[module].__file__ or "").read_bytes())


class _Listener(event.Listener):
    def __init__(self, on_compile: Callable[[], None]) -> None:
        self._waiting = [on_compile]

    def on_start(self, _: Any) -> None:
        while self._waiting:
            self._waiting.pop()()

    def on_end(self, _: Any) -> None:
        pass
