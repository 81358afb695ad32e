"""The policy and value network. Where moves are cells it has no fixed size, so one network serves every board."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bellmark.alphazero.settings import AlphaZero
from bellmark.core.agent_file import AgentRecord
from bellmark.deep import cuda_graphs, execution
from bellmark.deep.loading import load_tensors
from bellmark.games.game import Game
from bellmark.search.forest import Evaluator

HEAD_WIDTH, DENSE_PLANES = 64, 8
# Each batch size costs the convolutions a set-up, so batches are padded to few sizes.
BATCH_STEP = 8


def planes_seen(game: Game, settings: AlphaZero) -> int:
    return game.planes if settings.hints else game.plain_planes


class Network(nn.Module):
    """From (batch, cells, planes) to logits (batch, moves) and the mover's value (batch,)."""

    def __init__(self, game: Game, settings: AlphaZero) -> None:
        super().__init__()
        width, self._board, self.moves = settings.channels, (game.rows, game.columns), game.moves

        def convolution(inputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, width, 3 if game.cells > 1 else 1, padding=int(game.cells > 1))

        self.stem = convolution(planes_seen(game, settings))
        self.tower = nn.ModuleList(convolution(width) for _ in range(2 * settings.blocks))
        self._by_cell = game.moves_are_cells
        self.cells = nn.Linear(width, 1 if self._by_cell else DENSE_PLANES)
        self.summary = nn.Linear(2 * width + (0 if self._by_cell else DENSE_PLANES * game.cells), HEAD_WIDTH)
        self.outputs = nn.Linear(HEAD_WIDTH, 1 + game.moves - game.cells * self._by_cell)
        with torch.no_grad():
            # Each block begins as the identity, which lets a deep tower learn without normalisation.
            for place, layer in enumerate([self.stem, *self.tower]):
                nn.init.kaiming_normal_(layer.get_parameter("weight")).mul_(0.0 if place and place % 2 == 0 else 1.0)
            for head in (self.outputs, *[self.cells] * self._by_cell):
                head.weight.mul_(0.1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(planes.unflatten(1, self._board).permute(0, 3, 1, 2)).relu_()
        for first in range(0, len(self.tower), 2):
            features = self.tower[first + 1](self.tower[first](features).relu_()).add_(features).relu_()
        by_cell = features.permute(0, 2, 3, 1).flatten(1, 2)
        cells, pooled = self.cells(by_cell).flatten(1), [by_cell.mean(1), by_cell.amax(1)]
        outputs = self.outputs(self.summary(torch.cat(pooled if self._by_cell else [*pooled, cells.relu()], 1)).relu_())
        logits = torch.cat([cells, outputs[:, 1:]], 1) if self._by_cell else outputs[:, 1:]
        return logits.float(), outputs[:, 0].float().tanh()


class Inference:
    """A copy of a network for searches, laid out and rounded for speed."""

    def __init__(self, network: Network, bfloat16: bool) -> None:
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32
        self.network = copy.deepcopy(network).requires_grad_(False).to(self._dtype)
        self.network.to(memory_format=torch.channels_last)
        self._device = self.network.stem.weight.device
        self._graphs: dict[int, tuple[execution.Shared, execution.Shared, Callable[[], object]]] = {}
        self.evaluator = Evaluator(self._evaluate, network.stem.in_channels)

    def follow(self, weights: dict[str, Tensor]) -> None:
        for name, own in self.network.named_parameters():
            own.copy_(weights[name])

    @torch.inference_mode()
    def _evaluate(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if execution.has_graphs(self._device):
            return self._evaluate_by_graph(planes)
        count, batch = len(planes), torch.from_numpy(planes).to(self._device, self._dtype)
        if count > BATCH_STEP and count % BATCH_STEP:
            batch = functional.pad(batch, (0, 0, 0, 0, 0, -count % BATCH_STEP))
        logits, values = self.network(batch)
        return logits[:count].cpu().numpy(), values[:count].cpu().numpy()

    def _evaluate_by_graph(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A graph has one batch size, so there is one for each power of 2."""
        count, size = len(planes), max(BATCH_STEP, 1 << (len(planes) - 1).bit_length())
        if size not in self._graphs:
            shapes = (size, *planes.shape[1:]), (size, self.network.moves + 1)
            seen, found = (execution.Shared(np.zeros(shape, np.float32), self._device) for shape in shapes)
            self._graphs[size] = seen, found, cuda_graphs.capture(self._answer, (seen.tensor, found.tensor))
        seen, found, replay = self._graphs[size]
        seen.host[:count] = planes
        seen.upload()
        replay()
        found.download()
        return found.host[:count, :-1], found.host[:count, -1]

    def _answer(self, planes: Tensor, found: Tensor) -> None:
        logits, values = self.network(planes.to(self._dtype))
        found.copy_(torch.cat([logits, values[:, None]], 1))


def network_of(game: Game, settings: AlphaZero, record: AgentRecord) -> Network:
    with torch.random.fork_rng([]), torch.device("meta"):  # So that a damaged file cannot ask for more than it holds.
        network = Network(game, settings)
    load_tensors(network, record.tensors, assign=True)
    return network


def evaluator_of(game: Game, settings: AlphaZero, record: AgentRecord) -> Evaluator:
    inference = Inference(network_of(game, settings, record), execution.has_native_bfloat16("cpu"))
    # A player's batches are small, and where the cores are shared, threads that wait for each other all but stop.
    return inference.evaluator._replace(searching=lambda: execution.threads(1))
