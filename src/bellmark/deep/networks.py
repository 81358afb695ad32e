"""The layers from an observation to some outputs: ours, or the user's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from bellmark.core.errors import BellmarkError, users_code
from bellmark.deep.inputs import Inputs
from bellmark.deep.settings import Deep, parse_layers

NetworkFactory = Callable[[tuple[int, ...], int], nn.Module]


class Convolutions(nn.Sequential):
    """Layers from text such as "32:8/4,32:3/1p,max:2/2", for images of `shape`: (channels, height, width).

    A first layer of kernel 8 and stride 4 is the same function as one of kernel 2 and stride 1 over 4x4 blocks of
    pixels. With few channels the second form is much faster, so it is used wherever the sizes divide.
    """

    def __init__(self, text: str, shape: tuple[int, int, int]) -> None:
        super().__init__()
        channels, height, width = shape
        self.block = 1
        for layer in parse_layers(text):
            kernel, stride, padding = layer.kernel, layer.stride, layer.kernel // 2 * layer.padded
            if kernel > min(height, width) + 2 * padding:
                raise BellmarkError(f"The convolutions {text} do not fit images of {shape[1]} by {shape[2]} pixels.")
            if layer.channels is None:
                # Pooling commutes with the ReLU before it, which is cheaper on the smaller image.
                self.insert(max(0, len(self) - 1), nn.MaxPool2d(kernel, stride))
            else:
                divides = not (len(self) or padding or kernel % stride or height % stride or width % stride)
                block = stride if divides else 1
                self.block = max(self.block, block)
                self.append(nn.Conv2d(channels * block**2, layer.channels, kernel // block, stride // block, padding))
                self.append(nn.ReLU(inplace=True))
                channels = layer.channels
            height, width = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        self.features = channels * height * width

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images).permute(0, 2, 3, 1).flatten(1)


def with_actions(features: Tensor, actions: int, given: Tensor | None) -> Tensor:
    """For q(s, a) with the action as an input. Unless one is `given`: each row once for each action, one-hot."""
    if given is not None:
        return torch.cat([features, given], 1)
    if not actions:
        return features
    each = torch.eye(actions, dtype=features.dtype, device=features.device).repeat(features.shape[0], 1)
    return torch.cat([features[:, None].expand(-1, actions, -1).flatten(0, 1), each], 1)


class Body(nn.Module):
    """Convolutions for each image, then dense layers over their features and the other observations."""

    def __init__(self, inputs: Inputs, settings: Deep, outputs: int, actions: int) -> None:
        super().__init__()
        self.actions = actions
        eyes = [Convolutions(settings.convolutions, inputs.image_shape(field)) for field in inputs.images]
        self.eyes, self._blocks = nn.ModuleList(eyes), [eye.block for eye in eyes]
        features = inputs.vector_size + sum(eye.features for eye in eyes) + actions
        self.dense = nn.Sequential()
        for width in settings.hidden:
            self.dense.append(nn.Linear(features, width))
            if settings.layer_norm:
                self.dense.append(nn.LayerNorm(width))
            self.dense.append(nn.ReLU() if settings.activation == "relu" else nn.Tanh())
            features = width
        self.head = nn.Linear(features, outputs)
        if settings.layer_norm:  # Its features are of size 1 from the start, and would drown the first rewards.
            self.head.weight.data *= 0.1
            self.head.bias.data *= 0

    def forward(self, inputs: Inputs, frames: Tensor, bfloat16: bool, actions: Tensor | None = None) -> Tensor:
        if not bfloat16:
            return self.head(self._features(inputs, frames, torch.float32, actions))
        with torch.autocast(frames.device.type, torch.bfloat16, cache_enabled=False):
            features = self._features(inputs, frames, torch.bfloat16, actions)
        return self.head(features.float())  # Action values differ by less than bfloat16 can tell.

    def _features(self, inputs: Inputs, frames: Tensor, dtype: torch.dtype, actions: Tensor | None) -> Tensor:
        seen = zip(self.eyes, inputs.images, self._blocks, strict=True)
        parts = [eye(inputs.image(frames, field, block, dtype)) for eye, field, block in seen] + inputs.vector(frames)
        return self.dense(with_actions(parts[0] if len(parts) == 1 else torch.cat(parts, 1), self.actions, actions))


class UsersBody(nn.Module):
    """`factory(shape, outputs)` makes a module from (batch, *shape) to (batch, outputs).

    The shape is (channels, height, width) if the observation is one image, and otherwise (features,).
    """

    def __init__(self, inputs: Inputs, factory: NetworkFactory, outputs: int, actions: int) -> None:
        super().__init__()
        self._outputs, self._actions = outputs, actions
        self._one_image = len(inputs.images) == 1 and not inputs.others and not actions
        pixels = sum(field.columns.stop - field.columns.start for field in inputs.images)
        shape = inputs.image_shape(inputs.images[0]) if self._one_image else (pixels + inputs.vector_size + actions,)
        with users_code(f"Making your network as Name({shape}, {outputs})"):
            self.module = factory(shape, outputs)
        if not isinstance(self.module, nn.Module):
            raise BellmarkError(f"Your network must be a torch.nn.Module, not a {type(self.module).__name__}.")
        with torch.no_grad():  # This also gives lazy layers their weights.
            self.eval()(inputs, torch.zeros(2, inputs.stack, len(inputs.mean)), False)
        weights = [weight for weight in self.module.parameters() if weight.requires_grad]
        if not weights or any(weight.dtype != torch.float32 for weight in weights):
            raise BellmarkError("Your network must have weights to train, all of them float32.")

    def forward(self, inputs: Inputs, frames: Tensor, bfloat16: bool, actions: Tensor | None = None) -> Tensor:
        images = [inputs.image(frames, field, 1, torch.float32).contiguous() for field in inputs.images]
        batch = images[0] if self._one_image else torch.cat([i.flatten(1) for i in images] + inputs.vector(frames), 1)
        batch = with_actions(batch, self._actions, actions)
        with users_code("Your network"), torch.autocast(frames.device.type, torch.bfloat16, enabled=bfloat16):
            outputs = self.module(batch)
        if not isinstance(outputs, Tensor) or outputs.shape != (batch.shape[0], self._outputs):
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise BellmarkError(
                f"Your network must return (batch, outputs) = {len(batch), self._outputs}, not {found}."
            )
        return outputs.float()


def make_body(inputs: Inputs, settings: Deep, factory: NetworkFactory | None, outputs: int, actions: int = 0) -> Any:
    """`actions` is the size of an action that is an input too."""
    return Body(inputs, settings, outputs, actions) if factory is None else UsersBody(inputs, factory, outputs, actions)
