"""The shared exploration rules, for a batch of a network's action values."""

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.native import native
from bellmark.core.protocols import State
from bellmark.core.seeding import generator
from bellmark.deep.dqn_settings import DQN
from bellmark.deep.inputs import Inputs
from bellmark.exploration.rules import EPSILON_GREEDY, RULES, choose_each

# UCB counts visits to cells of half a standard deviation, hashed into this many buckets.
BUCKETS, CELLS_IN_A_DEVIATION = 65_521, 2


class Explorer:
    def __init__(self, settings: DQN, inputs: Inputs, actions: int) -> None:
        counting = settings.exploration == "ucb"
        if counting and inputs.images:
            raise BellmarkError("ucb counts visits to observations, and images hardly ever repeat. Use another rule.")
        self._settings, self._inputs = settings, inputs
        self._counts = np.zeros((BUCKETS if counting else settings.envs, actions))
        self._factors = generator(0, "buckets").integers(BUCKETS, size=len(inputs.mean) * counting)
        # The centre and the scale of the cells, fixed when counting begins.
        self._grid: np.ndarray | None = None
        self._chances, self._actions = np.zeros(actions), np.zeros(settings.envs, np.int64)
        rows = np.zeros((settings.envs, actions))
        self._choose = native(choose_each, 0, 0.0, rows, rows > 0, rows, self._chances, self._chances, self._actions)

    def choose(
        self, values: np.ndarray, rows: np.ndarray, masks: np.ndarray, epsilon: float, rng: np.random.Generator
    ) -> np.ndarray:
        """`values` are in the environment's units. An `epsilon` of 1 is warm-up, under any rule."""
        settings, counts, buckets = self._settings, self._counts[: len(values)], None
        rule, level = EPSILON_GREEDY, epsilon
        if epsilon < 1 and settings.exploration in ("softmax", "ucb"):
            rule, level = RULES[settings.exploration], settings.level
            if settings.exploration == "ucb":
                counts = self._counts[buckets := self._buckets(rows)]
        legal, draws = np.ascontiguousarray(masks), rng.random(len(values))
        self._choose(rule, level, values.astype(float), legal, counts, draws, self._chances, self._actions)
        if buckets is not None:
            np.add.at(self._counts, (buckets, self._actions), 1)
        return self._actions.copy()

    def state(self) -> State:
        return {"counts": self._counts, "grid": self._grid}

    def load_state(self, state: State) -> None:
        self._counts[:], self._grid = state["counts"], state["grid"]

    def _buckets(self, rows: np.ndarray) -> np.ndarray:
        if self._grid is None:
            self._grid = np.array(
                [self._inputs.mean.cpu().numpy(), CELLS_IN_A_DEVIATION * self._inputs.scale.cpu().numpy()]
            )
            for field in self._inputs.others:
                if field.kind == "categories":
                    self._grid[:, field.columns] = [[0], [1]]
        cells = np.floor((rows - self._grid[0]) * self._grid[1]) % BUCKETS
        return cells.astype(np.int64) @ self._factors % BUCKETS
