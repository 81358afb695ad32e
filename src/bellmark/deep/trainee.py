"""The weights that one optimiser trains, and the numbers that its updates report."""

from typing import NamedTuple

import torch
from torch import Tensor

from bellmark.deep.flat import FlatNetwork
from bellmark.deep.optimisers import Moments

# A network's statistics, by name.
Buffers = dict[str, Tensor]


class Weights(NamedTuple):
    """All are flat. A learner that has no target network leaves it empty."""

    online: Tensor
    target: Tensor
    moments: Moments


class Trainee:
    def __init__(self, network: FlatNetwork, average_rate: float, has_target: bool) -> None:
        online = network.flatten()
        self.network, self._average_rate = network, average_rate
        self.weights = Weights(
            online, online.clone() if has_target else online.new_zeros(0), Moments.for_weights(online)
        )
        # What the agent gets.
        self.average = online if average_rate == 1 else online.clone()

    def move_average(self, updates: int) -> None:
        if self._average_rate < 1:
            # Early on the average is short, so that it does not drag the random start along.
            self.average.lerp_(self.weights.online, max(self._average_rate, 10 / (updates + 9)))

    def scale_last_outputs(self, layers: list[str], factor: float) -> None:
        """In every copy of the weights."""
        for copy in {self.weights.online, self.weights.target, self.average}:
            for name, part in self.network.named(copy).items() if len(copy) else ():
                if name.rpartition(".")[0] in layers:
                    part[-1] *= factor

    def write_average(self) -> None:
        """Into the module's own weights."""
        with torch.no_grad():
            for name, averaged in self.network.named(self.average).items():
                self.network.module.get_parameter(name).copy_(averaged)

    def tensors(self) -> dict[str, Tensor]:
        online, target, moments = self.weights
        return {"online": online, "target": target, "average": self.average} | moments._asdict()


def tally(sums: Tensor, *numbers: Tensor) -> None:
    """Adds one update's numbers to their sums, the last of which counts the updates."""
    sums.add_(torch.stack([*(number.detach() for number in numbers), sums.new_ones(())]))
