"""A network as a function of one flat vector of weights.

The optimiser, the target network and the average are then each a few operations on one tensor.
"""

from typing import Any

import torch
from torch import Tensor, nn

CHANNELS_LAST = (0, 2, 3, 1)
CHANNELS_FIRST = (0, 3, 1, 2)


class FlatNetwork:
    def __init__(self, module: nn.Module, channels_last: bool) -> None:
        """With `channels_last`, kernels lie in the order that the fastest convolutions read them."""
        self.module = module
        self._trained = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self._sizes = [weight.numel() for weight in self._trained.values()]
        self._turned = [channels_last and weight.ndim == 4 for weight in self._trained.values()]
        self._shapes = [stored.shape for stored in self._as_stored()]
        self._shares_weights = len(list(module.parameters())) != len(
            list(module.named_parameters(remove_duplicate=False))
        )

    def flatten(self) -> Tensor:
        """A copy of the module's own weights."""
        return torch.cat([stored.flatten() for stored in self._as_stored()])

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        """Views into `weights`, under the module's names."""
        parts = zip(self._trained, weights.split(self._sizes), self._shapes, self._turned, strict=True)
        return {
            name: part.view(shape).permute(CHANNELS_FIRST) if turned else part.view(shape)
            for name, part, shape, turned in parts
        }

    def buffers(self) -> dict[str, Tensor]:
        return dict(self.module.named_buffers())

    def __call__(self, tensors: dict[str, Tensor], *arguments: Any) -> Tensor:
        return torch.func.functional_call(self.module, tensors, arguments, tie_weights=self._shares_weights)

    def _as_stored(self) -> list[Tensor]:
        pairs = zip(self._trained.values(), self._turned, strict=True)
        return [weight.detach().permute(CHANNELS_LAST) if turned else weight.detach() for weight, turned in pairs]
