"""A process on this machine that carries out jobs in turn. If a job crashes it, the next gets a new one."""

import os
import pickle
import signal
import threading
from contextlib import suppress
from queue import SimpleQueue
from subprocess import Popen

from bellmark.core import workers
from bellmark.core.by_value import pickled
from bellmark.core.errors import describe_exception
from bellmark.experiments.jobs import Job, Result, carry_out


class Worker:
    def __init__(self) -> None:
        self._process: Popen[bytes] | None = workers.start(serve)
        self._is_dismissed, self._changing = False, threading.Lock()

    def is_ready(self) -> bool:
        return True

    def run(self, job: Job) -> Result:
        try:
            message = pickled(job)
        except Exception as error:
            return Result(error=f"It cannot be sent to another process ({error}). Give its code as file.py:Name.")
        with self._changing:
            if self._is_dismissed:
                return Result()
            process = self._process = self._process or workers.start(serve)
            with suppress(OSError):  # If it has died, the answer will say so.
                workers.send(process.stdin, message)
        assert process.stdout is not None
        try:
            return pickle.load(process.stdout)
        except EOFError, pickle.UnpicklingError:
            status = process.wait()
            self.close()
            return Result() if self._is_dismissed else Result(error=f"Its process {_ending(status)}.")

    def dismiss(self) -> None:
        """From any thread. A run under way saves, and `run` returns."""
        with self._changing, suppress(OSError):
            self._is_dismissed = True
            if self._process is not None and self._process.stdin is not None:
                self._process.stdin.close()

    def close(self) -> None:
        with self._changing, suppress(OSError):
            process, self._process = self._process, None
            if process is not None:
                with process:
                    process.kill()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status}" + ", perhaps for lack of memory" * (status == -9)


def serve() -> None:
    """A worker's whole life."""
    messages: SimpleQueue[bytes] = SimpleQueue()
    questions = workers.questions_pipe()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(questions))
        signal.raise_signal(signal.SIGTERM)  # A run holds this until it has saved.

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    with suppress(BrokenPipeError), workers.answers_pipe() as answers:
        while listener.is_alive():
            try:
                job = pickle.loads(messages.get())
                os.chdir(job.here)
            except Exception as error:
                workers.send(answers, Result(error=f"Another process cannot take it up: {describe_exception(error)}"))
            else:
                workers.send(answers, carry_out(job))
