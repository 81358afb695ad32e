"""From stored rows to a network's input: centring and scaling, one-hot categories, and images."""

import numpy as np
import torch
from torch import Tensor, nn

from bellmark.envs.codecs import Field, ObservationCodec

# In standard deviations. It keeps a value unlike any seen before from swamping the others.
CLIP = 10.0
WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


class Inputs(nn.Module):
    """Takes (batch, stack, size). Gives images as (batch, channels, height, width), and one vector of all the rest."""

    mean: Tensor
    scale: Tensor

    def __init__(self, codec: ObservationCodec, stack: int, normalise: bool, differences: bool) -> None:
        super().__init__()
        self.images = [field for field in codec.fields if field.kind == "image"]
        self.others = [field for field in codec.fields if field.kind != "image"]
        self.stack, self.normalise, self.differences = stack, normalise, differences and stack > 1
        self.vector_size = sum(sum(field.counts) or field.columns.stop - field.columns.start for field in self.others)
        self.register_buffer("mean", torch.zeros(codec.size))
        self.register_buffer("scale", torch.ones(codec.size))
        for field in self.images:
            if field.is_bytes:
                self.scale[field.columns] = 1 / 255

    def image_shape(self, field: Field) -> tuple[int, int, int]:
        height, width, channels = field.image_shape
        return self.stack * channels, height, width

    def vector(self, frames: Tensor) -> list[Tensor]:
        parts = []
        for field in self.others:
            values = frames[:, -1, field.columns]
            if field.kind == "categories":
                for entry, count in enumerate(field.counts):
                    parts.append((values[:, entry, None] == torch.arange(count, device=values.device)).float())
            elif self.normalise:
                parts.append(((values - self.mean[field.columns]) * self.scale[field.columns]).clamp(-CLIP, CLIP))
            else:
                parts.append(values)
        return parts

    def image(self, frames: Tensor, field: Field, block: int, dtype: torch.dtype) -> Tensor:
        """With `block` above 1, each square of that side becomes one pixel with more channels."""
        # bfloat16 holds every byte exactly, but would lose other pixels' small differences from a large mean.
        exact = dtype if field.is_bytes else torch.float32
        pixels, mean = frames[:, :, field.columns].to(exact, copy=True), self.mean[field.columns].to(exact)
        if self.differences:
            for older in range(self.stack - 1):
                pixels[:, older] -= pixels[:, older + 1]
            pixels[:, -1] -= mean
        elif self.normalise:
            pixels -= mean
        pixels = pixels.mul_(self.scale[field.columns.start]).to(dtype)
        return _channels_last_blocks(pixels, field.image_shape, block)

    def fit(self, mean: np.ndarray, deviation: np.ndarray, images_too: bool) -> None:
        """Each number gets its own scale. An image's pixels share one, or a flicker would weigh as much as a sprite."""
        deviation = deviation.copy()
        for field in self.images:
            deviation[field.columns] = deviation[field.columns].max()
        # A number that has not varied beyond float32's rounding says nothing yet about its scale.
        unknown = deviation <= 1e-7 * np.abs(mean) + 1e-30
        scale = 1 / np.where(unknown, np.maximum(1e-2 * np.abs(mean), 1.0), deviation)
        for field in self.others + self.images * images_too:
            self.mean[field.columns] = torch.from_numpy(mean[field.columns])
            self.scale[field.columns] = torch.from_numpy(scale[field.columns])


def _channels_last_blocks(pixels: Tensor, shape: tuple[int, ...], block: int) -> Tensor:
    (batch, stack, _), (height, width, channels) = pixels.shape, shape
    runs = pixels.view(batch, stack, height // block, block, width // block, block * channels)
    if torch.onnx.is_in_onnx_export():  # ONNX cannot see numbers as wider words.
        return runs.permute(0, 1, 3, 5, 2, 4).flatten(1, 3)
    # Neighbouring pixels move together, so copying them as one wide word is several times faster.
    word = WORDS.get(block * channels * pixels.element_size(), pixels.dtype) if stack * block > 1 else pixels.dtype
    moved = runs.view(word).permute(0, 2, 4, 1, 3, 5).reshape(batch, height // block, width // block, -1)
    return moved.contiguous().view(pixels.dtype).permute(0, 3, 1, 2)
