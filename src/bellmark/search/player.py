"""A player that searches, and what it can tell of a position."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.native import on_first_compilation
from bellmark.core.protocols import Notify
from bellmark.games.game import Game, Position
from bellmark.games.machine_code import machine_code
from bellmark.games.rules import as_bytes
from bellmark.search.forest import Evaluator, Forest, room_for, tree_bytes
from bellmark.search.roots import Roots
from bellmark.search.selection import GUMBEL, METHODS, Policy
from bellmark.search.settings import SearchSettings
from bellmark.search.tree import NONE, UNPROVEN, Tree

MEMORY_FOR_A_MATCH = 600_000_000
# A network is several times faster on this many positions than on one, so few trees each offer it several leaves.
SMALLEST_BATCH, MOST_LEAVES, SIMULATIONS_FOR_EACH_LEAF = 32, 8, 25


def announce(game: Game, notify: Notify) -> None:
    """Compiles the game, and says so if that will take a while or cannot be done."""
    with on_first_compilation(lambda: notify(f"Compiling {game.name}. It takes up to 20 s.")):
        obstacle = machine_code(game).obstacle
    if obstacle is not None:
        notify(f"{game.name} runs as plain Python, many times slower, since Numba refused it: {obstacle}")


@dataclass(frozen=True)
class Analysis:
    """Values are for the side to move, from -1 to 1. The dicts are by move, and hold the legal ones."""

    move: int
    value: float
    # 1, 0 or -1 if the search has proven the result.
    proven: int | None
    visits: dict[int, int]
    values: dict[int, float]
    priors: dict[int, float]
    # The play that it expects.
    line: list[int]
    # The whole tree, as views that the next search changes.
    tree: Tree


class SearchPlayer:
    def __init__(self, game: Game, settings: SearchSettings, evaluator: Evaluator | None, name: str) -> None:
        method = settings.method or ("uct" if evaluator is None else "puct")
        if (evaluator is None) != (method in METHODS[:2]):
            raise BellmarkError(
                f"{name} searches by {' or '.join(METHODS[2:] if evaluator else METHODS[:2])}, not {method}."
            )
        exploration = (2.0 if evaluator else 1.4) if settings.exploration is None else settings.exploration
        self.game, self.settings, self.name, self._evaluator = game, settings, name, evaluator
        self._policy = Policy(METHODS.index(method), exploration, 0.2, evaluator is not None, 16, 0.5, 0.0)
        self._room = room_for(game, method, settings.simulations)
        self._forest: Forest | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts afresh, since the trees hold addresses in this process."""
        return vars(self) | {"_forest": None}

    @property
    def most_at_once(self) -> int:
        return max(1, MEMORY_FOR_A_MATCH // tree_bytes(self.game, 2 * self._room))

    def choose_many(self, positions: Sequence[Position | None]) -> list[int | None]:
        """A game keeps its place in the list, and with it its tree."""
        places = [place for place, position in enumerate(positions) if position is not None]
        if not places:
            return [None] * len(positions)
        roots = self._search(positions, np.inf)
        moves = dict(zip(places, roots.moves_at(roots.best()).tolist(), strict=True))
        return [moves.get(place) for place in range(len(positions))]

    def choose(self, position: Position, seconds: float | None = None) -> int:
        return self.analyse(position, seconds).move

    def analyse(self, position: Position, seconds: float | None = None) -> Analysis:
        """Adds the simulations to what it knows of the position, or as many as fit in `seconds`."""
        if not isinstance(position, Position):
            raise BellmarkError("Give a position, such as game.start() or one that its play returned.")
        roots = self._search([position], np.inf if seconds is None else time.monotonic() + seconds)
        assert self._forest is not None
        tree, best, edges = Tree(*(array[0] for array in self._forest.arrays)), roots.best(), roots.edges[0]
        moves, proof = edges["move"].tolist(), roots.nodes["proof"].item()
        columns = edges["visits"].astype(int), roots.worths[0], edges["prior"] / edges["prior"].sum()
        visits, values, priors = (dict(zip(moves, column.tolist(), strict=True)) for column in columns)
        move, proven = moves[best[0]], None if proof == UNPROVEN else proof
        return Analysis(move, values[move], proven, visits, values, priors, self._line(tree, best[0]), tree)

    def close(self) -> None:
        self._forest = None

    def _search(self, positions: Sequence[Position | None], deadline: float) -> Roots:
        count, simulations = len(positions), self.settings.simulations
        if self._forest is None or len(self._forest.arrays.nodes) != count:
            each = max(1, min(MOST_LEAVES, SMALLEST_BATCH // count, simulations // SIMULATIONS_FOR_EACH_LEAF))
            stream = self._forest and self._forest.stream
            sizes = count, 2 * self._room, self.settings.seed, 1 if self._policy.method == GUMBEL else each
            self._forest = Forest(self.game, self._policy, self._evaluator, *sizes)
            self._forest.stream[:] = self._forest.stream if stream is None else stream
        forest, trees = self._forest, [place for place, position in enumerate(positions) if position is not None]
        for tree, position in enumerate(positions):
            if position is None:
                continue
            if position.game.identity != self.game.identity:
                raise BellmarkError(
                    f"{self.name} is playing {self.game.name}, and this is a position of {position.game.name}."
                )
            if position.result is not None:
                raise BellmarkError("The game is over, so there is no move to choose.")
            # Sequential halving plans its visits from a fresh root.
            forest.move_root(
                tree,
                as_bytes(position.state),
                len(position.moves),
                2 * self._room if self._policy.method == GUMBEL else self._room,
            )
        forest.arrays.noise[:] = 0
        return forest.search(trees, simulations, deadline)

    @staticmethod
    def _line(tree: Tree, edge: int) -> list[int]:
        line = [int(tree.edges[edge]["move"])]
        while (child := tree.edges[edge]["child"]) != NONE and tree.nodes[child]["count"] > 0:
            node = tree.nodes[child]
            edges = tree.edges[node["first"] : node["first"] + node["count"]]
            is_it = (edges["proof"] == node["proof"]) & (edges["plies"] == node["plies"])
            weights = edges["visits"] * (edges["proof"] >= 0) if node["proof"] == UNPROVEN else is_it
            if not weights.any():
                break
            edge = node["first"] + weights.argmax()
            line.append(int(tree.edges[edge]["move"]))
        return line
