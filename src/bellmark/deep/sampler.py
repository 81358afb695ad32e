"""Batches from a replay, as tensors on the learner's device.

A GPU with room keeps its own copy of the observations. Each then crosses to it once, and a batch only as places.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bellmark.core.protocols import Ring
from bellmark.deep import execution
from bellmark.deep.replay import Replay

# The rest is left to the network, and to other runs.
SHARE_OF_FREE_MEMORY = 0.5


class Transitions(NamedTuple):
    """A replay batch as tensors. The masks are None for an environment without any."""

    observations: Tensor
    masks: Tensor | None
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor
    next_masks: Tensor | None
    weights: Tensor


def room_on(device: torch.device) -> float:
    return SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device.index)[0] if device.type == "cuda" else 0.0


class Mirror:
    """A ring's observations on the device, after one blank row for what came before an episode."""

    def __init__(self, ring: Ring, device: torch.device) -> None:
        self._ring, self._end, self._host = ring, 0, torch.from_numpy(ring.columns["observations"])
        self.rows = self._host.new_zeros((1 + ring.capacity, self._host.shape[1]), device=device)
        self.numbers = np.arange(1, 1 + ring.capacity)[:, None]

    def catch_up(self) -> None:
        ring, start = self._ring, max(self._end, self._ring.start)
        while start < ring.end:
            first = start % ring.capacity
            last = min(ring.capacity, first + ring.end - start)
            self.rows[1 + first : 1 + last].copy_(self._host[first:last], non_blocking=True)
            start += last - first
        self._end = ring.end


class Sampler:
    def __init__(self, replay: Replay, size: int, device: torch.device) -> None:
        self._replay, self._batch = replay, replay.blank_batch(size)
        parts = {name: execution.Shared(array, device) for name, array in self._batch._asdict().items()}
        tensors: list[Any] = [part.tensor if part.host.size else None for part in parts.values()]
        self.transitions, self._mirror = Transitions(*tensors), None
        if replay.ring.columns["observations"].nbytes < room_on(device):
            self._mirror, shape = Mirror(replay.ring, device), (*self._batch.observations.shape[:2], 1)
            names = ("observations", "next_observations")
            places = {name: execution.Shared(np.zeros(shape, np.int64), device) for name in names}
            self._gathers = [(places[name].tensor.flatten(), parts[name].tensor.flatten(0, 1)) for name in names]
            parts |= places
            self._batch = self._batch._replace(**{name: part.host for name, part in places.items()})
        self._remote_parts = [part for part in parts.values() if part.is_remote]

    def draw(self, rng: np.random.Generator, gamma: float, importance: float) -> None:
        """Fills `transitions`."""
        mirror = self._mirror
        self._replay.sample(self._batch, rng, gamma, importance, None if mirror is None else mirror.numbers)
        for part in self._remote_parts:
            part.upload()
        if mirror is not None:
            mirror.catch_up()
            for places, stacks in self._gathers:
                torch.index_select(mirror.rows, 0, places, out=stacks)
