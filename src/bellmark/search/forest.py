"""Searches of many positions at once, each in a tree of its own."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from bellmark.core.draws import new_stream
from bellmark.core.errors import BellmarkError
from bellmark.core.machine import require_memory
from bellmark.core.native import native
from bellmark.games.game import Game
from bellmark.games.rules import Rules, raise_any_fault
from bellmark.search import simulations
from bellmark.search.roots import Roots
from bellmark.search.selection import Policy
from bellmark.search.simulations import Leaves
from bellmark.search.tree import EDGE, NODE, NONE, SIZES, Tree

Array = np.ndarray
# This often, Python gets the chance to see Ctrl-C and the clock.
SECONDS_AT_A_TIME = 0.005
# Gumbel search may refute this many root moves on top of its simulations.
MOST_REFUTED = 400


class Evaluator(NamedTuple):
    """`function` takes (batch, cells, planes), and gives logits (batch, moves) and the mover's values (batch,)."""

    function: Callable[[Array], tuple[Array, Array]]
    planes: int
    # Entered around each search.
    searching: Callable[[], AbstractContextManager[object]] = nullcontext


def room_for(game: Game, method: str, simulations: int) -> int:
    """The nodes that one search may add."""
    return simulations + 2 + min(game.moves, MOST_REFUTED) * (method == "gumbel")


def tree_bytes(game: Game, nodes: int) -> int:
    return nodes * (NODE.itemsize + game.first_state.nbytes + game.moves * EDGE.itemsize)


class Forest:
    def __init__(
        self, game: Game, policy: Policy, evaluator: Evaluator | None, trees: int, nodes: int, seed: int, each: int = 1
    ) -> None:
        """Without an `evaluator`, leaves are valued by random playouts. With one, a tree offers `each` to a batch."""
        if nodes * game.moves >= 2**31:
            raise BellmarkError(
                f"A tree of {game.name} holds at most {2**31 // game.moves:,} nodes. Use fewer simulations."
            )
        require_memory(trees * tree_bytes(game, nodes), "This search", "Use fewer simulations, or fewer games at once.")
        self.game, self.policy, self._evaluator, self._each = game, policy, evaluator, each
        self.rules, self.stream = Rules.of(game), new_stream(seed, "search")
        self.arrays = Tree(
            np.zeros((trees, nodes), NODE),
            np.zeros((trees, (nodes + 1) * game.moves), EDGE),
            np.zeros((trees, nodes, game.first_state.nbytes), np.uint8),
            np.zeros((trees, 1), SIZES),
            np.zeros((trees, game.moves)),
        )
        self._stride = 1
        shared, some = (self.arrays, self.rules, policy), np.zeros(1, np.int64)
        self._plant = native(simulations.plant, self.arrays, self.rules, some, self.arrays.states[0], some)
        if evaluator is None:
            self._with_playouts = native(simulations.with_playouts, *shared, self.stream, 0)
        else:
            planes = np.zeros((trees * each, game.cells, evaluator.planes), np.float32)
            self._leaves = Leaves(planes, *(np.zeros(trees * each, np.int64) for _ in range(3)))
            self._gather = native(simulations.gather, *shared, self.stream, self._leaves, 0)
            self._absorb = native(simulations.absorb, *shared, self._leaves, planes[0], planes[0, 0])

    def plant(self, trees: Sequence[int] | Array, states: Array, plies: Array) -> None:
        """Starts these trees afresh, from rows of bytes that so many moves have led to."""
        self._plant(
            self.arrays, self.rules, np.array(trees, np.int64), np.ascontiguousarray(states), self.game.longest - plies
        )

    def move_root(self, tree: int, state: Array, plies: int, room: int) -> None:
        """Keeps what the tree knows of this state, if it has met it and `room` more nodes will fit."""
        nodes, edges, states, sizes, _ = (array[tree] for array in self.arrays)
        used = nodes[: sizes["nodes"].item()]
        found = np.flatnonzero(
            (states[: len(used)] == state).all(axis=1)
            & (used["count"] > 0)
            & (used["left"] == self.game.longest - plies)
        )
        kept = np.zeros(len(used) + 1, bool)
        if len(found):
            kept[found[used["visits"][found].argmax()]] = True
            while (below := kept[used["parent"]] & ~kept[:-1]).any():
                kept[:-1] |= below
        order = np.flatnonzero(kept)
        if not 0 < len(order) <= len(nodes) - room:
            self.plant([tree], state[None], np.array([plies], np.int64))
            return
        moved, counts = used[order], np.maximum(used["count"][order], 0)
        numbers, firsts = np.where(kept, np.cumsum(kept) - 1, NONE), np.cumsum(counts) - counts
        shifts = moved["first"] - firsts
        moved_edges = edges[np.repeat(shifts, counts) + np.arange(counts.sum())]
        moved_edges["child"], moved["parent"], moved["first"] = (
            numbers[moved_edges["child"]],
            numbers[moved["parent"]],
            firsts,
        )
        moved["edge"] -= shifts[moved["parent"]]
        nodes[: len(order)], edges[: len(moved_edges)], states[: len(order)] = moved, moved_edges, states[order]
        sizes["nodes"], sizes["edges"] = len(order), len(moved_edges)

    def search(self, trees: Sequence[int] | Array, count: int, deadline: float = np.inf) -> Roots:
        """Adds `count` simulations to each of these trees, or stops at a proof or at the `time.monotonic` given."""
        sizes = self.arrays.sizes[:, 0]
        sizes["done"] = sizes["wanted"] = 0
        sizes["wanted"][trees] = count
        with self._evaluator.searching() if self._evaluator else nullcontext():
            while self._simulate() and time.monotonic() < deadline:
                pass
        return Roots.of(self.arrays, np.asarray(trees), self.policy)

    def _simulate(self) -> int:
        shared = self.arrays, self.rules, self.policy
        if self._evaluator is None:
            began = time.perf_counter()
            count = self._with_playouts(*shared, self.stream, self._stride)
            if count == self._stride:
                self._stride = max(1, int(count * min(4, SECONDS_AT_A_TIME / (time.perf_counter() - began + 1e-9))))
        else:
            count = self._gather(*shared, self.stream, self._leaves, self._each)
        raise_any_fault(self.game, self.rules)
        if count and self._evaluator is not None:
            logits, values = (
                np.array(part, np.float32, order="C") for part in self._evaluator.function(self._leaves.planes[:count])
            )
            if (logits.shape, values.shape) != ((count, self.game.moves), (count,)) or not np.isfinite(
                logits.sum() + values.sum()
            ):
                raise BellmarkError("The evaluator must give finite logits (batch, moves) and values (batch,).")
            self._absorb(*shared, self._leaves, logits, values)
        return count
