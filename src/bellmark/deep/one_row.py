"""Our dense networks on one observation, in NumPy. At that size nearly all of PyTorch's time goes on its calls."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from bellmark.deep.inputs import CLIP, Inputs
from bellmark.deep.networks import Body

Array = np.ndarray
Layer = Callable[[Array], Array]


def one_row_form(inputs: Inputs, body: Any) -> Layer | None:
    """From an encoded observation to the body's outputs; or None, unless the observation is only numbers."""
    if not isinstance(body, Body) or body.actions or inputs.images or any(field.counts for field in inputs.others):
        return None
    layers = [_scaling(inputs)] * inputs.normalise + [*map(_layer, (*body.dense, body.head))]

    def forward(row: Array) -> Array:
        for layer in layers:
            row = layer(row)
        return row

    return forward


def _scaling(inputs: Inputs) -> Layer:
    mean, scale = inputs.mean.numpy(), inputs.scale.numpy()
    low, high = np.full_like(mean, -CLIP), np.full_like(mean, CLIP)
    return lambda row: np.minimum(np.maximum((row - mean) * scale, low), high)


def _layer(module: nn.Module) -> Layer:
    if isinstance(module, nn.Tanh):
        return np.tanh
    if isinstance(module, nn.ReLU):
        zero = np.zeros((), np.float32)
        return lambda row: np.maximum(row, zero)
    assert isinstance(module, nn.Linear | nn.LayerNorm)
    weight, bias = module.weight.numpy(), module.bias.numpy()
    if isinstance(module, nn.Linear):
        return lambda row: weight.dot(row) + bias
    shares, epsilon = np.full_like(bias, 1 / len(bias)), module.eps

    def normalised(row: Array) -> Array:
        row = row - row.dot(shares)
        return row * (weight / math.sqrt(float(row.dot(row)) / len(row) + epsilon)) + bias

    return normalised
