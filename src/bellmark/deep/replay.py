"""Replay that stores each observation once, and builds frame stacks and n-step returns when it is sampled.

A row holds an observation, the action and reward that led to it, and the number of the row before it in its episode.
Rows never change once written, so a checkpoint saves each of them once. A sum tree over the rows gives each its
chance of being drawn: zero until enough of its future is known, and again once its past has been overwritten.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from bellmark.core.errors import BellmarkError
from bellmark.core.machine import require_memory
from bellmark.core.protocols import Ring, State
from bellmark.envs.pool import Step

NONE = -1
SMALLEST_ERROR = 1e-3
# New rows get the highest recent priority. Without this decay, one early outlier would set it for the whole run.
TOP_PRIORITY_DECAY = 0.999


class Rows(NamedTuple):
    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    previous: np.ndarray


class Batch(NamedTuple):
    """Observations are (batch, stack, size). `discounts` is gamma to the rewards summed, or 0 after termination."""

    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_observations: np.ndarray
    next_masks: np.ndarray
    # Importance weights.
    weights: np.ndarray


class Replay:
    def __init__(
        self,
        capacity: int,
        envs: int,
        size: int,
        dtype: np.dtype,
        mask_size: int,
        stack: int,
        n_step: int,
        width: int = 0,
    ) -> None:
        """`mask_size` is 0 for an environment without masks. An action is an index, or a row of `width` numbers."""
        least = 4 * envs * (n_step + stack)
        if capacity < least:
            raise BellmarkError(f"replay_size must be at least {least:,} for {envs} environments and n_step {n_step}.")
        require_memory(
            self.bytes_needed(capacity, size, dtype, mask_size, width),
            f"A replay of {capacity:,}",
            "Lower replay_size.",
        )
        self._stack, self._n_step = stack, n_step
        self._rows = Rows(
            np.zeros((capacity, size), dtype),
            np.zeros((capacity, mask_size), bool),
            np.zeros((capacity, width), np.float32) if width else np.zeros(capacity, np.int32),
            np.zeros(capacity, np.float32),
            np.zeros(capacity, bool),
            np.zeros(capacity, np.int64),
        )
        self.ring = Ring(self._rows._asdict())
        self._following = np.zeros(capacity, np.int64)
        self._newest = np.full(envs, NONE)
        self._tree = np.zeros(2 * _leaves(capacity))
        self._top_priority = 1.0
        self._drawn = np.zeros(0, np.int64)
        self._no_actions = self._blank_actions(envs)

    @staticmethod
    def bytes_needed(capacity: int, size: int, dtype: np.dtype, mask_size: int, width: int = 0) -> int:
        return capacity * (size * dtype.itemsize + mask_size + 4 * (width or 1) + 4 + 1 + 8 + 8) + 16 * _leaves(
            capacity
        )

    @property
    def is_empty(self) -> bool:
        return not self._tree[1]

    def blank_batch(self, size: int) -> Batch:
        rows = self._rows
        stacks = [np.zeros((size, self._stack, rows.observations.shape[1]), rows.observations.dtype) for _ in range(2)]
        masks = [np.ones((size, rows.masks.shape[1]), bool) for _ in range(2)]
        returns, discounts, weights = (np.ones(size, np.float32) for _ in range(3))
        return Batch(stacks[0], masks[0], self._blank_actions(size), returns, discounts, stacks[1], masks[1], weights)

    def add(self, step: Step, actions: np.ndarray | None, rewards: np.ndarray, terminal: np.ndarray) -> None:
        """`terminal` stops bootstrapping. It need not end the episode, as when a life is lost."""
        arrival = (
            step.reached,
            step.reached_masks,
            self._no_actions if actions is None else actions,
            rewards,
            terminal,
        )
        self.ring.end = _add(
            *(tuple(self._rows), self._following, self._tree, self._newest, self.ring.end),
            *(step.acted, arrival, step.started, step.observations, step.masks),
            *(self._stack, self._n_step, self._top_priority),
        )

    def sample(
        self, batch: Batch, rng: np.random.Generator, gamma: float, importance: float, shown: np.ndarray | None = None
    ) -> None:
        """Fills `batch`, drawing one row from each equal slice of the total priority.

        `shown` has a row for each place, to be stacked instead of its observation.
        """
        draws, rows = rng.random(len(batch.actions)), self._rows if shown is None else (shown, *self._rows[1:])
        self._drawn = _sample(
            tuple(rows), self._following, self._tree, draws, tuple(batch), self._n_step, gamma, importance
        )

    def outcomes_since(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rewards and the terminal flags of the steps from that row on."""
        places = np.arange(max(number, self.ring.start), self.ring.end) % self.ring.capacity
        places = places[self._rows.previous[places] != NONE]
        return self._rows.rewards[places], self._rows.terminal[places]

    def prioritise(self, errors: np.ndarray, exponent: float) -> None:
        """Sets the priorities of the last sample from its TD errors (Schaul et al. 2016)."""
        highest = _prioritise(self._tree, self._drawn, errors, exponent)
        self._top_priority = max(self._top_priority * TOP_PRIORITY_DECAY, highest)

    def state(self) -> State:
        priorities = self._tree[len(self._tree) // 2 :][: min(self.ring.end, self.ring.capacity)]
        return {"priorities": priorities.astype(np.float32), "top": self._top_priority, "newest": self._newest}

    def load_state(self, state: State) -> None:
        self._top_priority, self._newest = state["top"], state["newest"]
        numbers = np.arange(self.ring.start, self.ring.end)
        previous = self._rows.previous[numbers % self.ring.capacity]
        linked = previous >= self.ring.start
        self._following[numbers % self.ring.capacity] = NONE
        self._following[previous[linked] % self.ring.capacity] = numbers[linked]
        width = len(self._tree) // 2
        self._tree[width:][: len(state["priorities"])] = state["priorities"]
        while width > 1:
            self._tree[width // 2 : width] = self._tree[width : 2 * width].reshape(-1, 2).sum(axis=1)
            width //= 2

    def _blank_actions(self, count: int) -> np.ndarray:
        stored = self._rows.actions
        return np.zeros((count, *stored.shape[1:]), np.int64 if stored.ndim == 1 else np.float32)


def _leaves(capacity: int) -> int:
    return 1 << (capacity - 1).bit_length()


@njit(cache=True)
def _set_priority(tree: np.ndarray, place: int, priority: float) -> None:
    node = len(tree) // 2 + place
    value = np.float32(priority)  # A checkpoint holds float32, and must give back the same tree.
    if tree[node] != value:
        tree[node] = value
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@njit(cache=True)
def _find(tree: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """The places at which the running sum of priorities passes each of `masses`.

    All go down a level together, so that their waits for memory overlap.
    """
    nodes, leaves = np.ones(len(masses), np.int64), len(tree) // 2
    while nodes[0] < leaves:
        for index in range(len(masses)):
            left = 2 * nodes[index]
            # Rounding must never lead into a branch that holds nothing.
            right = (masses[index] >= tree[left]) & (tree[left + 1] > 0)
            masses[index] -= tree[left] * right
            nodes[index] = left + right
    return nodes - leaves


@njit(cache=True)
def _prioritise(tree: np.ndarray, places: np.ndarray, errors: np.ndarray, exponent: float) -> float:
    highest = 0.0
    for index in range(len(places)):
        # A diverged network is reported by its learner; it must not corrupt the tree first.
        priority = (abs(errors[index]) + SMALLEST_ERROR) ** exponent if np.isfinite(errors[index]) else 1.0
        _set_priority(tree, places[index], priority)
        highest = max(highest, priority)
    return highest


@njit(cache=True)
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(target)):  # Numba's slice assignment is several times slower than this loop.
        target[index] = source[index]


@njit(cache=True)
def _append(
    rows: tuple, following: np.ndarray, tree: np.ndarray, number: int, stack: int, content: tuple, before: int
) -> None:
    observations, masks, actions, rewards, terminal, previous = rows
    capacity = len(following)
    place = number % capacity
    # The row that is overwritten takes with it every row whose stack it was part of.
    lost = number - capacity
    for _ in range(stack):
        if lost < 0:
            break
        _set_priority(tree, lost % capacity, 0.0)
        lost = following[lost % capacity]
    _copy(observations[place], content[0])
    _copy(masks[place], content[1])
    actions[place], rewards[place], terminal[place] = content[2], content[3], content[4]
    previous[place], following[place] = before, NONE
    if before != NONE:
        following[before % capacity] = number


@njit(cache=True)
def _add(
    rows: tuple,
    following: np.ndarray,
    tree: np.ndarray,
    newest: np.ndarray,
    end: int,
    acted: np.ndarray,
    arrival: tuple,
    started: np.ndarray,
    first_observations: np.ndarray,
    first_masks: np.ndarray,
    stack: int,
    n_step: int,
    priority: float,
) -> int:
    previous, capacity = rows[5], len(following)
    reached, reached_masks, actions, rewards, terminal = arrival
    for env in range(len(newest)):
        if acted[env]:
            content = (reached[env], reached_masks[env], actions[env], rewards[env], terminal[env])
            _append(rows, following, tree, end, stack, content, newest[env])
            newest[env], end = end, end + 1
        # The row n steps back now has its whole return. If the episode is over, the later ones have all they will get.
        row = newest[env]
        for distance in range(1, n_step + 1):
            if row != NONE:
                row = previous[row % capacity]
            if row != NONE and (acted[env] if distance == n_step else started[env]):
                _set_priority(tree, row % capacity, priority)
        if started[env]:
            _append(rows, following, tree, end, stack, (first_observations[env], first_masks[env], 0, 0.0, False), NONE)
            newest[env], end = end, end + 1
    return end


@njit(cache=True)
def _gather(stacks: np.ndarray, stack_masks: np.ndarray, rows: tuple, places: np.ndarray) -> None:
    """Indexes whole arrays throughout: for short rows, making a view costs more than copying it."""
    observations, masks, _, _, _, previous = rows
    for index in range(len(places)):
        place = places[index]
        for action in range(masks.shape[1]):
            stack_masks[index, action] = masks[place, action]
        for slot in range(stacks.shape[1] - 1, -1, -1):
            if place == NONE:
                for column in range(stacks.shape[2]):
                    stacks[index, slot, column] = 0
            else:
                for column in range(stacks.shape[2]):
                    stacks[index, slot, column] = observations[place, column]
                if slot:
                    place = NONE if previous[place] == NONE else previous[place] % len(previous)


@njit(cache=True)
def _sample(
    rows: tuple,
    following: np.ndarray,
    tree: np.ndarray,
    draws: np.ndarray,
    batch: tuple,
    n_step: int,
    gamma: float,
    importance: float,
) -> np.ndarray:
    _, _, actions, rewards, terminal, _ = rows
    stacks, first_masks, taken, returns, discounts, next_stacks, next_masks, weights = batch
    size, capacity = len(draws), len(following)
    places, ends = _find(tree, (np.arange(size) + draws) / size * tree[1]), np.empty(size, np.int64)
    for index in range(size):
        first = last = places[index]
        total, discount = 0.0, 1.0
        for _ in range(n_step):
            if following[last] == NONE:
                break
            last = following[last] % capacity
            total += discount * rewards[last]
            discount *= gamma
            if terminal[last]:
                discount = 0.0
                break
        taken[index], returns[index], discounts[index] = actions[following[first] % capacity], total, discount
        ends[index] = last
    _gather(stacks, first_masks, rows, places)
    _gather(next_stacks, next_masks, rows, ends)
    if importance:
        for index in range(size):
            weights[index] = tree[len(tree) // 2 + places[index]] ** -importance
        weights /= weights.max()
    return places
