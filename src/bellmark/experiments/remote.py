"""A worker on a Ray cluster. Its run folder is mirrored here, so a lost node costs only the last few seconds."""

import functools
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bellmark.core import cluster
from bellmark.core.errors import BellmarkError
from bellmark.core.parcel import Parcel
from bellmark.core.settings import GIVEN_NAMES
from bellmark.core.version import VERSION
from bellmark.experiments.jobs import Job, Result
from bellmark.experiments.mirror import Shelf, copy_run
from bellmark.experiments.settings import Resources
from bellmark.experiments.worker import Worker
from bellmark.runs import folder as run_folder
from bellmark.runs.run_files import RunFiles

POLL_SECONDS, LEAST_SECONDS_BETWEEN_COPIES = 0.5, 2.0
# Copying takes at most this share of the time.
COPYING_SHARE = 0.05


class NodeLost(Exception):
    pass


class Station(Shelf):
    """The Ray actor. The run has a process of its own, so that its crash is not taken for the loss of a node."""

    def __init__(self) -> None:
        self._scratch, self._worker = TemporaryDirectory(prefix="bellmark-"), Worker()
        self._thread = ThreadPoolExecutor(1)

    def prepare(self, version: str, parcel: Parcel, out: Path) -> None:
        cluster.check_version(version)
        shutil.rmtree(root := Path(self._scratch.name, "job"), ignore_errors=True)
        self._here = parcel.unpack(root)
        self.folder = self._here / out

    def start(self, job: Job) -> None:
        self._running = self._thread.submit(self._worker.run, replace(job, here=self._here))

    def result(self, dismiss: bool) -> Result | None:
        if dismiss:
            self._worker.dismiss()
        return self._running.result() if wait([self._running], POLL_SECONDS).done else None

    def close(self) -> None:
        self._worker.close()
        self._scratch.cleanup()


class Calls:
    """An actor's methods as plain calls."""

    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray, self._actor = ray, actor

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._call, getattr(self._actor, name))

    def _call(self, method: Any, *arguments: Any) -> Any:
        errors = self._ray.exceptions
        with cluster.faults():
            try:
                return self._ray.get(method.remote(*arguments))
            except (errors.RayActorError, errors.ObjectLostError, errors.OutOfMemoryError) as error:
                raise NodeLost(f"{str(error).strip().splitlines()[-1]:.300}") from None


class RemoteWorker:
    def __init__(self, ray: Any, stations: Any, send: tuple[str, ...]) -> None:
        self._ray, self._stations, self._send, self._dismissed = ray, stations, send, threading.Event()
        self._hire()

    def is_ready(self) -> bool:
        """A new actor waits until the cluster has room for it, and meanwhile takes no job."""
        return bool(self._ray.wait([self._placed], timeout=POLL_SECONDS)[0])

    def run(self, job: Job) -> Result:
        try:
            with run_folder.locked(job.out):
                return self._run(job, Calls(self._ray, self._actor))
        except NodeLost:
            self._ray.kill(self._actor)
            self._hire()
            raise

    def dismiss(self) -> None:
        self._dismissed.set()

    def close(self) -> None:
        if self._ray.wait([self._placed], timeout=0)[0]:
            self._ray.wait([self._actor.close.remote()], timeout=10 * POLL_SECONDS)
        self._ray.kill(self._actor)

    def _hire(self) -> None:
        self._actor = self._stations.remote()
        self._placed = self._actor.read.remote()

    def _run(self, job: Job, station: Calls) -> Result:
        parcel, home = Parcel(), Shelf(job.out)
        sent = _packed(job, parcel, self._send)
        station.prepare(VERSION, parcel, sent.out)
        if not copy_run(home, station, with_checkpoint=not job.has_finished()):
            raise BellmarkError(f"A file of the checkpoint in {job.out} is missing, so this run cannot continue.")
        station.start(sent)
        copy_at = time.monotonic() + LEAST_SECONDS_BETWEEN_COPIES
        try:
            while (result := station.result(self._dismissed.is_set())) is None:
                if (began := time.monotonic()) >= copy_at:
                    copy_run(station, home)
                    copy_at = began + max(LEAST_SECONDS_BETWEEN_COPIES, (time.monotonic() - began) / COPYING_SHARE)
        except BellmarkError:  # The copy failed, and the run there must not go on beside the next.
            with suppress(NodeLost):
                self.close()
            self._hire()
            raise
        copy_run(station, home)
        if result.score is not None and job.request.options.discard_checkpoint:
            RunFiles(job.out, job.request.options).tidy()
        return result


def remote_workers(resources: Resources, most: int) -> list[RemoteWorker]:
    assert resources.ray is not None
    ray = cluster.connect(resources.ray)
    has_gpu = resources.device != "cpu" and (resources.device != "auto" or "GPU" in ray.cluster_resources())
    needs = {"CPU": resources.cores, "GPU": resources.gpus * has_gpu, "memory": int(1e9 * (resources.gigabytes or 0))}
    stations = ray.remote(num_cpus=needs["CPU"], num_gpus=needs["GPU"], memory=needs["memory"])(Station)
    # With `jobs`, a cluster that can grow is asked for more than it has.
    count = most if resources.jobs else min(most, cluster.places(ray, needs))
    return [RemoteWorker(ray, stations, resources.send) for _ in range(count)]


def _packed(job: Job, parcel: Parcel, more: tuple[str, ...]) -> Job:
    """The job as the node will see it."""
    request = job.request
    for name in more:
        parcel.add(name)
    given = {}
    for name in request.typed.model_fields_set.intersection(GIVEN_NAMES):
        value = getattr(request.typed, name)
        if name != "features" and run_folder.names_an_agent(value):
            parcel.add(run_folder.agent_path(Path(value).expanduser()))
            given[name] = parcel.name_of(Path(value).expanduser())
        else:
            given[name] = parcel.add_named(value)
    env, network, out = parcel.add_named(request.env), parcel.add_named(request.network), parcel.name_of(job.out)
    typed = request.typed.updated(**given)
    return replace(job, request=replace(request, typed=typed, env=env, network=network, out=Path(out)))
