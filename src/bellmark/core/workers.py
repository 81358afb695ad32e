"""Worker processes, and the messages that pass to and from them.

They are plain subprocesses rather than `multiprocessing`'s, which would run the user's script again in each.
A worker ends when its input closes, so none outlives a killed run.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any


def start(serve: Callable[[], None]) -> subprocess.Popen[bytes]:
    # Importing Numba or PyTorch makes objects by the hundred thousand, and no garbage.
    script = f"import gc; gc.set_threshold(50_000); from {serve.__module__} import {serve.__name__} as serve; serve()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the run, which still needs its workers to save.
    )


def answers_pipe() -> IO[bytes]:
    """In a worker. From now on, whatever it prints goes to stderr and not among its answers."""
    pipe = os.fdopen(_not_for_forks(os.dup(1)), "wb")
    os.dup2(2, 1)
    return pipe


def questions_pipe() -> IO[bytes]:
    """In a worker that reads from a thread. A fork would find stdin's lock held by that thread, and wait for ever."""
    pipe = os.fdopen(_not_for_forks(os.dup(0)), "rb")
    _blank(0)
    return pipe


def _not_for_forks(descriptor: int) -> int:
    """A child of the user's environment would keep the pipe open after the worker's death."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _blank(descriptor))
    return descriptor


def _blank(descriptor: int) -> None:
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), descriptor)


def send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message))
    pipe.flush()
