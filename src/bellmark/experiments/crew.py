"""Workers, here or on a cluster, and the queue of jobs that they share."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Protocol, Self

from bellmark.core import machine
from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.experiments.jobs import Job, Result
from bellmark.experiments.remote import NodeLost, remote_workers
from bellmark.experiments.settings import Resources
from bellmark.experiments.worker import Worker
from bellmark.runs.progress import Display
from bellmark.runs.signals import HeldSignals

POLL_SECONDS = 0.1
# A run that takes this many nodes down with it is the cause.
MOST_LOSSES = 5


class Hand(Protocol):
    def is_ready(self) -> bool:
        """May wait a moment."""

    def run(self, job: Job) -> Result: ...

    def dismiss(self) -> None: ...

    def close(self) -> None: ...


class Crew:
    def __init__(self, resources: Resources, most: int, display: Display) -> None:
        self._resources, self._most, self._display = resources, min(most, resources.jobs or most), display
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._done: SimpleQueue[tuple[Job, Result]] = SimpleQueue()
        self._losses: Counter[Path] = Counter()
        self._stopping, self._signals = threading.Event(), HeldSignals()
        self._fault: Exception | None = None
        self.waiting = 0

    @property
    def signal(self) -> int | None:
        return self._signals.received

    @property
    def size(self) -> int:
        return len(self._hands)

    def __enter__(self) -> Self:
        resources, most = self._resources, self._most
        if resources.ray is None:
            fit = machine.memory() / 1e9 // resources.gigabytes if resources.gigabytes else most
            count = max(1, min(most, machine.cores() // resources.cores, int(fit)))
            self._hands: list[Hand] = [Worker() for _ in range(count)]
        else:
            self._hands = [*remote_workers(resources, most)]
        self._threads = [threading.Thread(target=self._serve, args=(hand,), daemon=True) for hand in self._hands]
        for thread in self._threads:
            thread.start()
        self._signals.__enter__()  # After Ray, which sets a handler of its own.
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with ExitStack() as stack:
            stack.push(self._signals)
            for hand in self._hands:
                stack.callback(hand.close)
            if kind is not KeyboardInterrupt:
                self._stop()

    def submit(self, job: Job) -> None:
        self.waiting += 1
        self._jobs.put(job)

    def results(self) -> Iterator[tuple[Job, Result]]:
        """As they come, until none is waited for; or after a signal, until those under way have saved."""
        while self.waiting and not (self._stopping.is_set() and self._done.empty()):
            if self.signal is not None:
                self._stop()
            if self._fault is not None:
                raise BellmarkError(f"The workers were lost: {self._fault}. Repeat the command.") from self._fault
            self._display.refresh()
            try:
                job, result = self._done.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            self.waiting -= 1
            for notice in result.notices:
                self._display.notice(notice)
            yield job, result

    def finish(self, jobs: Sequence[Job], called: str) -> dict[Path, Result]:
        """By run folder. After a signal, some may be missing."""
        results: dict[Path, Result] = {}
        self._display.show(0, f"0 of {len(jobs):,} {called}")
        for job in jobs:
            self.submit(job)
        for job, result in self.results():
            results[job.out] = result
            if result.error is not None:
                self._display.notice(f"{job.out} failed. {result.error}")
            self._display.show(len(results) / len(jobs), f"{len(results):,} of {len(jobs):,} {called}")
        return results

    def _stop(self) -> None:
        self._stopping.set()
        for hand in self._hands:
            hand.dismiss()
        for thread in self._threads:
            thread.join()

    def _serve(self, hand: Hand) -> None:
        try:
            while not self._stopping.is_set():
                with suppress(Empty):
                    if hand.is_ready():
                        self._carry(hand, self._jobs.get(timeout=POLL_SECONDS))
        except Exception as error:
            self._fault = error

    def _carry(self, hand: Hand, job: Job) -> None:
        try:
            result = hand.run(job)
        except NodeLost as loss:
            self._losses[job.out] += 1
            if self._losses[job.out] < MOST_LOSSES:
                self._display.notice(f"A node was lost. {job.out} goes on from its last checkpoint when one is free.")
                self._jobs.put(job)
                return
            result = Result(error=f"Its node was lost {MOST_LOSSES} times. Ray says: {loss}")
        except Exception as error:  # Or `results` would wait for ever.
            result = Result(error=str(error) if isinstance(error, BellmarkError) else describe_exception(error))
        self._done.put((job, result))
