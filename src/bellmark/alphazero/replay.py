"""The positions of past games. They are kept as states, and shown in a random symmetry when they are drawn."""

from typing import NamedTuple

import numpy as np

from bellmark.alphazero.self_play import Finished
from bellmark.core.machine import require_memory
from bellmark.core.native import native
from bellmark.core.protocols import Ring
from bellmark.games.game import Game
from bellmark.games.machine_code import LEGAL
from bellmark.games.rules import Rules, ask, observe, raise_any_fault

Array = np.ndarray
# A window shorter than this would be learned by heart.
LEAST_WINDOW = 5_000


class Batch(NamedTuple):
    # (batch, cells, planes), (batch, moves) twice, and (batch,)
    planes: Array
    legal: Array
    policies: Array
    values: Array


def show(rules: Rules, states: Array, policies: Array, symmetries: Array, batch: Batch) -> None:
    for row in range(len(states)):
        observe(rules, states[row], symmetries[row], batch.planes[row])
        ask(rules, LEGAL, states[row], 0, rules.mask)
        for move, image in enumerate(rules.move_images[symmetries[row]]):
            batch.legal[row, image], batch.policies[row, image] = rules.mask[move], policies[row, move]


class Replay:
    def __init__(self, game: Game, capacity: int, batch_size: int, planes: int) -> None:
        width, self._game, self._rules = game.first_state.nbytes, game, Rules.of(game)
        require_memory(capacity * (width + 2 * game.moves + 4), f"A replay of {capacity:,}", "Lower replay_size.")
        columns = (
            np.zeros((capacity, width), np.uint8),
            np.zeros((capacity, game.moves), np.float16),
            np.zeros(capacity, np.float32),
        )
        self.ring = Ring(dict(zip(("states", "policies", "values"), columns, strict=True)))
        by_move = (batch_size, game.moves)
        arrays = (
            np.zeros((batch_size, game.cells, planes), np.float32),
            np.zeros(by_move, bool),
            np.zeros(by_move, np.float32),
        )
        self.batch = Batch(*arrays, np.zeros(batch_size, np.float32))
        self._show = native(show, self._rules, columns[0], self.batch.policies, np.zeros(1, np.int64), self.batch)

    def add(self, game: Finished) -> None:
        places = (self.ring.end + np.arange(len(game.values))) % self.ring.capacity
        for name, column in self.ring.columns.items():
            column[places] = getattr(game, name)
        self.ring.end += len(places)

    def draw(self, rng: np.random.Generator, newest_share: float) -> None:
        """Fills `batch`."""
        ring, batch, size = self.ring, self.batch, len(self.batch.values)
        oldest = max(ring.start, ring.end - max(LEAST_WINDOW, int(newest_share * ring.end)))
        places, symmetries = (
            rng.integers(oldest, ring.end, size) % ring.capacity,
            rng.integers(len(self._rules.cell_images), size=size),
        )
        states, policies, batch.values[:] = (column[places] for column in ring.columns.values())
        self._show(self._rules, states, policies.astype(np.float32), symmetries, batch)
        raise_any_fault(self._game, self._rules)
