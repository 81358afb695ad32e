"""Inner loops that start interpreted and are compiled once they have enough to do.

Importing Numba takes a second and a first compilation several, which a small job would never earn back. Without
fast-math, both ways give the same bits.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bellmark.core import machine

# In array elements: about a tenth of a second of interpreting, for each kernel.
INTERPRETED_WORK = 100_000
COST_OF_A_CALL = 10
WORK_WORTH_THREADS = 300_000

_unregistered: list[Callable[..., Any]] = []


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Lets kernels call it. Keep it in their file, since Numba's cache watches no other."""
    _unregistered.append(function)
    return function


class kernel:
    """A function in Numba's subset whose time follows the size of its largest array."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._work = function, 0

    def __call__(self, *arguments: Any) -> Any:
        if self._work <= INTERPRETED_WORK:
            self._work += COST_OF_A_CALL + _largest(arguments)
        return (self._function if self._work <= INTERPRETED_WORK else self._compiled)(*arguments)

    def over(self, count: int, *arguments: Any) -> None:
        """Calls it with `start, stop, *arguments` for ranges that cover `count`, on all cores if that pays."""
        if _largest(arguments) < WORK_WORTH_THREADS:
            self(0, count, *arguments)
            return
        compiled, (pool, parts) = self._compiled, _threads(os.getpid())
        edges = [count * part // parts for part in range(parts + 1)]
        others = [pool.submit(compiled, edges[part], edges[part + 1], *arguments) for part in range(1, parts)]
        compiled(0, edges[1], *arguments)
        for other in others:
            other.result()

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        import numba.extending

        while _unregistered:
            numba.extending.register_jitable(inline="always")(_unregistered.pop())
        self._work = INTERPRETED_WORK + 1
        return numba.njit(cache=True, nogil=True, error_model="numpy")(self._function)


def _largest(value: Any) -> int:
    if isinstance(value, tuple):
        return max(map(_largest, value), default=0)
    return value.size if isinstance(value, np.ndarray) else 0


@functools.cache
def _threads(process: int) -> tuple[ThreadPoolExecutor, int]:
    """One pool for each process, since a fork does not copy threads."""
    return ThreadPoolExecutor(machine.cores()), machine.cores()
