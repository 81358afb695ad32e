"""The network as one module, from what a game's `observe` gives to a policy and a value, for export."""

import torch
from torch import Tensor, nn

from bellmark.alphazero.network import Network
from bellmark.games.game import Game


class JudgingGraph(nn.Module):
    inputs, outputs = ("observation", "mask"), ("policy", "value")

    def __init__(self, game: Game, network: Network) -> None:
        super().__init__()
        self.network, self._shape = network.requires_grad_(False), (game.planes, game.cells)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        planes = observations.reshape(-1, *self._shape)[:, : self.network.stem.in_channels]
        logits, values = self.network(planes.transpose(1, 2))
        return logits.masked_fill(~masks, -torch.inf).softmax(1), values
