"""One request as several runs, with seeds from 0, on all cores."""

import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import Popen

from bellmark import training
from bellmark.core import machine, workers
from bellmark.core.by_value import pickled
from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.runs import folder as run_folder
from bellmark.runs.plan import Setup
from bellmark.runs.progress import Display
from bellmark.runs.signals import HeldSignals
from bellmark.training import Request, Sitting

STOP = "stop"


@dataclass(frozen=True)
class Job:
    request: Request
    seeds: int
    processes: int
    # A process takes a seed by making a folder here, which only one can do.
    claims: Path


@dataclass
class Share:
    """What one process did."""

    sittings: dict[int, Sitting] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    error: BellmarkError | None = None
    # One that is for the whole command.
    signal: int | None = None


@dataclass(frozen=True)
class Group:
    out: Path | None
    # By seed. After a signal, some may be missing.
    sittings: list[Sitting]
    signal: int | None


def run(request: Request, display: Display, started: float) -> Group:
    """A request without `seeds` is a group of one, in the folder itself."""
    if (seeds := request.options.seeds) is None:
        sitting = training.run(request, display, started)
        return Group(sitting.out, [sitting], sitting.outcome.signal)
    if request.options.seed:
        raise BellmarkError("Give seed for one run, or seeds for several from 0, but not both.")
    processes = min(seeds, machine.cores())
    helpers = [workers.start(serve) for _ in range(processes - 1)]  # First, since they take a second to be ready.
    try:
        setup = training.prepare(request, display.notice)
        identity = training.identity_of(request, setup)
        out = request.out or (run_folder.default_folder(identity | {"seed": "s"}) if request.default_out else None)
        if out is not None:
            run_folder.check_group(out, identity)
        place = "" if out is None else f", in {out}"
        display.remark(f"{request.typed.algorithm} on {setup.source.name}, {seeds:,} seeds{place}")
        with tempfile.TemporaryDirectory() as claims, HeldSignals() as signals:
            job = Job(replace(request, out=out, default_out=False), seeds, processes, Path(claims))
            shares = _share_out(job, setup, helpers, display, signals, started)
    finally:
        for helper in helpers:
            with suppress(OSError), helper:
                helper.kill()
    for share in shares:
        for notice in share.notices:
            display.notice(notice)
    for share in shares:
        if share.error is not None:
            raise share.error
    sittings = {seed: sitting for share in shares for seed, sitting in share.sittings.items()}
    # A signal to another process, or for one run, must not end this one. It still leaves the command unfinished.
    is_cut_short = len(sittings) < seeds or any(sitting.outcome.signal for sitting in sittings.values())
    signalled = signals.received or shares[0].signal or (signal.SIGINT if is_cut_short else None)
    return Group(out, [sittings[seed] for seed in sorted(sittings)], signalled)


def _share_out(
    job: Job, setup: Setup, helpers: list[Popen[bytes]], display: Display, signals: HeldSignals, started: float
) -> list[Share]:
    try:
        message = pickled(job)
    except Exception as error:
        display.notice(f"The seeds run one after another, since they cannot be sent to other processes ({error}).")
        helpers, job = [], replace(job, processes=1)
    for helper in helpers:
        with suppress(OSError):
            workers.send(helper.stdin, message)
    own = _work(job, setup, display, lambda: signals.received is not None, started)
    if len(own.sittings) == job.seeds:
        return [own]
    shares = [own]
    readers = [threading.Thread(target=lambda h=helper: shares.append(_answer(h)), daemon=True) for helper in helpers]
    for reader in readers:
        reader.start()
    while not (own.error or own.signal or signals.received) and (
        waiting := [reader for reader in readers if reader.is_alive()]
    ):
        waiting[0].join(0.05)
    for helper in helpers:
        _dismiss(helper)
    for reader in readers:
        reader.join()
    return shares


def _dismiss(helper: Popen[bytes]) -> None:
    """It saves its run, and answers."""
    assert helper.stdin is not None
    with suppress(OSError):
        helper.stdin.close()


def _answer(helper: Popen[bytes]) -> Share:
    assert helper.stdout is not None
    try:
        return pickle.load(helper.stdout)
    except EOFError, pickle.UnpicklingError:
        if helper.wait() == -signal.SIGTERM:  # It was stopped before it had begun.
            return Share()
        return Share(error=BellmarkError(f"A worker process died with status {helper.wait()}. Repeat the command."))


def _work(job: Job, setup: Setup, display: Display, stopped: Callable[[], bool], started: float) -> Share:
    share, request = Share(), job.request
    with machine.limited_to(machine.cores() // job.processes):
        for seed in range(job.seeds):
            if stopped() or (job.claims / STOP).exists():
                break
            try:
                (job.claims / str(seed)).mkdir()
            except FileExistsError:
                continue
            out = request.out and run_folder.seed_folder(request.out, seed)
            one = replace(request, out=out, options=request.options.updated(seed=seed))
            try:
                with display.within(f"seed {seed} of {job.seeds:,}", seed / job.seeds, job.processes / job.seeds):
                    sitting = share.sittings[seed] = training.run(one, display, started, replace(setup, seed=seed))
                share.signal = None if sitting.singled_out else sitting.outcome.signal
            except BellmarkError as error:
                share.error = BellmarkError(f"Seed {seed}: {error}")
                share.error.__cause__ = error.__cause__
            if share.error or share.signal:
                (job.claims / STOP).touch()
            started = time.monotonic()
    return share


def serve() -> None:
    """A worker's whole life."""
    with suppress(EOFError, BrokenPipeError), workers.answers_pipe() as answers:
        message, display = pickle.load(sys.stdin.buffer), Display(progress=False, keep_notices=True)
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        with HeldSignals() as signals:
            try:
                job = pickle.loads(message)
                setup = training.prepare(job.request, display.notice)
            except Exception as error:  # It needs something that only the first process has, which will do its share.
                share = Share(notices=[f"Another process could not take up the seeds: {describe_exception(error)}"])
            else:
                share = _work(job, setup, display, lambda: signals.received is not None, time.monotonic())
            workers.send(answers, replace(share, notices=[*share.notices, *display.notices]))


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)
