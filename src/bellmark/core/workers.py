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


def start(serve: Callable[[], None]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-c", f"from {serve.__module__} import {serve.__name__} as serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the run, which still needs its workers to save.
    )


def answers_pipe() -> IO[bytes]:
    """In a worker. From now on, whatever it prints goes to stderr and not among its answers."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message))
    pipe.flush()
