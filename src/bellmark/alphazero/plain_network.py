"""A gomoku network's forward pass in NumPy. PyTorch is faster, but alone takes most of a tournament's memory limit."""

import functools
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bellmark.games.game import Game
from bellmark.search.forest import Evaluator

Array = np.ndarray


def plain_evaluator(game: Game, weights: Mapping[str, Array], blocks: int) -> Evaluator:
    @functools.cache
    def matrix(name: str) -> Array:
        return weights[f"{name}.weight"].reshape(len(weights[f"{name}.bias"]), -1).T.astype(np.float32)

    def dense(name: str, features: Array) -> Array:
        return features @ matrix(name) + weights[f"{name}.bias"]

    def convolve(name: str, features: Array) -> Array:
        padded = np.pad(
            features.reshape(-1, game.rows, game.columns, features.shape[-1]), [(0, 0), (1, 1), (1, 1), (0, 0)]
        )
        return dense(name, sliding_window_view(padded, (3, 3), (1, 2)).reshape(len(features), -1))

    def evaluate(planes: Array) -> tuple[Array, Array]:
        features = convolve("stem", planes.reshape(-1, planes.shape[-1])).clip(0)
        for first in range(0, 2 * blocks, 2):
            features = (features + convolve(f"tower.{first + 1}", convolve(f"tower.{first}", features).clip(0))).clip(0)
        by_cell = features.reshape(len(planes), game.cells, -1)
        summary = dense("summary", np.concatenate([by_cell.mean(1), by_cell.max(1)], 1)).clip(0)
        return dense("cells", by_cell)[..., 0], np.tanh(dense("outputs", summary)[:, 0])

    return Evaluator(evaluate, weights["stem.weight"].shape[1])
