"""Self-play's searches as tasks on a Ray cluster.

A task is given all that it needs and keeps nothing, so Ray may run it again elsewhere, with the same answer.
"""

import uuid
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bellmark.alphazero.network import Inference, network_of
from bellmark.alphazero.self_play import Decisions, Searcher
from bellmark.alphazero.settings import GAMES_IN_A_TASK, AlphaZero
from bellmark.core import cluster
from bellmark.core.agent_file import AgentRecord
from bellmark.core.draws import new_stream
from bellmark.core.parcel import Parcel
from bellmark.core.seeding import draw_seed, generator
from bellmark.core.version import VERSION
from bellmark.deep import execution
from bellmark.games.catalogue import open_game
from bellmark.runs.plan import Spreading

Array = np.ndarray
RETRIES = 10
# In a worker: what it made for the last run that it served.
_prepared: dict[str, tuple[Searcher, Inference, TemporaryDirectory[str]]] = {}


class SpreadSearcher:
    def __init__(self, spreading: Spreading, settings: AlphaZero, record: Callable[[], AgentRecord], seed: int) -> None:
        self._ray = ray = cluster.connect(spreading.address)
        self._task, self._record = ray.remote(num_cpus=1, max_retries=RETRIES)(search), record
        parcel = Parcel()
        game = parcel.add_named(spreading.game)
        self._run = uuid.uuid4().hex, ray.put((VERSION, parcel, game, spreading.arguments, settings))
        self.stream = new_stream(seed, "search")

    def begin(self, states: Array, plies: Array, simulations: int, rng: np.random.Generator) -> Callable[[], Decisions]:
        record, tasks = self._ray.put(self._record()), []
        for first in range(0, len(states), GAMES_IN_A_TASK):
            games = slice(first, first + GAMES_IN_A_TASK)
            work = states[games], plies[games], simulations, draw_seed(rng)
            tasks.append(self._task.remote(*self._run, record, *work))

        def wait() -> Decisions:
            with cluster.faults():
                return Decisions(*map(np.concatenate, zip(*self._ray.get(tasks), strict=True)))

        return wait


def search(
    token: str, run: tuple[Any, ...], record: AgentRecord, states: Array, plies: Array, simulations: int, seed: int
) -> Decisions:
    """On a worker."""
    if token not in _prepared:
        _prepared.clear()
        _prepared[token] = _prepare(record, *run)
    searcher, inference, _ = _prepared[token]
    inference.follow(network_of(searcher.forest.game, run[-1], record).state_dict())
    searcher.stream[:] = new_stream(seed, "search")
    with execution.threads(1):  # Ray's arrays are read-only, which native code does not take.
        return searcher.decide(states.copy(), plies.copy(), simulations, generator(seed, "self-play"))


def _prepare(
    record: AgentRecord, version: str, parcel: Parcel, name: str, arguments: dict[str, Any], settings: AlphaZero
) -> tuple[Searcher, Inference, TemporaryDirectory[str]]:
    cluster.check_version(version)
    scratch = TemporaryDirectory()
    with chdir(parcel.unpack(Path(scratch.name))):
        game = open_game(name, arguments, trusted=True)
    bfloat16 = settings.precision == "bfloat16" and execution.has_native_bfloat16("cpu")
    inference = Inference(network_of(game, settings, record), bfloat16)
    return Searcher(game, settings, inference.evaluator, GAMES_IN_A_TASK, 0), inference, scratch
