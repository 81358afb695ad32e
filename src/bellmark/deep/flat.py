"""A network as a function of one flat vector of weights.

The optimiser, the target network and the average are then each a few operations on one tensor.
"""

from typing import Any

import torch
from torch import Tensor, nn

CHANNELS_LAST = (0, 2, 3, 1)
CHANNELS_FIRST = (0, 3, 1, 2)


class FlatNetwork:
    def __init__(self, module: nn.Module, is_ours: bool, prefix: str = "") -> None:
        """The vector holds the weights whose names begin with `prefix`.

        Our kernels lie in the order that the fastest convolutions read them.
        """
        self.module, self._is_ours = module, is_ours
        weights = module.named_parameters()
        self._trained = {name: weight for name, weight in weights if weight.requires_grad and name.startswith(prefix)}
        self._sizes = [weight.numel() for weight in self._trained.values()]
        self._turned = [is_ours and weight.ndim == 4 for weight in self._trained.values()]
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

    def __call__(self, weights: Tensor, buffers: dict[str, Tensor], *arguments: Any, learning: bool = False) -> Any:
        """While it is `learning`, a user's network may behave differently, as dropout does."""
        if switches := learning and not self._is_ours:
            self.module.train()
        tensors = self.named(weights) | buffers
        outputs = torch.func.functional_call(self.module, tensors, arguments, tie_weights=self._shares_weights)
        if switches:
            self.module.eval()
        return outputs

    def _as_stored(self) -> list[Tensor]:
        pairs = zip(self._trained.values(), self._turned, strict=True)
        return [weight.detach().permute(CHANNELS_LAST) if turned else weight.detach() for weight, turned in pairs]
