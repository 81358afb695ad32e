"""A pool whose environments run in worker processes, with the same results as in this one."""

import multiprocessing
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.core.by_value import pickled
from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.core.protocols import State
from bellmark.core.workers import answers_pipe, send, start
from bellmark.envs.actions import Actions
from bellmark.envs.local_pool import LocalPool
from bellmark.envs.pool import EnvFault, Step

SECONDS_TO_CLOSE = 5


class WorkerPool:
    def __init__(
        self, make: Callable[[], Any], count: int, seed: int, masked: bool, actions: Actions, workers: int
    ) -> None:
        try:
            recipe = pickled(make)
        except Exception as error:
            raise BellmarkError(
                f"The environment cannot be sent to a worker process ({error}). Use workers=0."
            ) from error
        self.count = count
        shares = np.array_split(np.arange(count), min(workers, count))
        self._shares = [slice(int(share[0]), int(share[-1]) + 1) for share in shares]
        self._workers = [start(serve) for _ in shares]
        try:
            self._ask("open", lambda share: (recipe, range(share.start, share.stop), seed, masked, actions))
            self._answers()
        except BaseException:
            self.close()
            raise

    def start(self, saved: list[State] | None = None) -> Step:
        self._ask("start", lambda share: (saved and saved[share],))
        return Step.join(self._answers())

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        self._ask("step", lambda share: (actions[share], None if needed is None else needed[share]))

    def receive(self) -> Step:
        return Step.join(self._answers())

    def state(self) -> list[State]:
        self._ask("state", lambda share: ())
        return [state for answer in self._answers() for state in answer]

    def close(self) -> None:
        for worker in self._workers:
            for pipe in (worker.stdin, worker.stdout):
                assert pipe is not None
                with suppress(OSError):
                    pipe.close()
        for worker in self._workers:
            try:
                worker.wait(SECONDS_TO_CLOSE)
            except subprocess.TimeoutExpired:
                worker.kill()
                worker.wait()

    def _ask(self, request: str, arguments: Callable[[slice], tuple[Any, ...]]) -> None:
        for worker, share in zip(self._workers, self._shares, strict=True):
            with suppress(OSError):  # A dead worker is reported when its answer is read.
                send(worker.stdin, (request, arguments(share)))

    def _answers(self) -> list[Any]:
        answers = []
        for worker, share in zip(self._workers, self._shares, strict=True):
            assert worker.stdout is not None
            try:
                answer = pickle.load(worker.stdout)
            except EOFError, pickle.UnpicklingError:
                raise EnvFault(f"its worker process died with status {worker.wait()}", share.start) from None
            if isinstance(answer, EnvFault):
                raise EnvFault(answer.cause, share.start + answer.index)
            if isinstance(answer, BellmarkError):
                raise answer
            answers.append(answer)
        return answers


def serve() -> None:
    """A worker's whole life."""
    answers = answers_pipe()
    if sys.platform == "linux":  # The user's functions are copies here, which only a fork can hand to a child.
        multiprocessing.set_start_method("fork")
    pool: LocalPool | None = None
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            request, arguments = pickle.load(sys.stdin.buffer)
            answer: Any = None
            try:
                if pool is None:
                    pool = LocalPool(pickle.loads(arguments[0]), *arguments[1:])
                elif request == "step":
                    pool.send(*arguments)
                    answer = pool.receive()
                else:
                    answer = getattr(pool, request)(*arguments)
            except BellmarkError as error:
                answer = error
            except Exception as error:
                answer = BellmarkError(f"A worker process met {describe_exception(error)}. Try workers=0.")
            send(answers, answer)
    if pool is not None:
        pool.close()
