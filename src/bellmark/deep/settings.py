"""The groups of settings that the deep learners share."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.settings import SEVERAL, AlgorithmSettings, Checking, Rate, Settings, Share
from bellmark.envs.atari_settings import Pipeline

# Pooling lets what is learned about a sprite in one place serve in others.
POOLED_CONVOLUTIONS = "32:8/4,32:3/1p,max:2/2,32:3/1p,max:3/2"


class Layer(NamedTuple):
    # None for a max-pool.
    channels: int | None
    kernel: int
    stride: int
    padded: bool


def parse_layers(text: str) -> list[Layer]:
    layers: list[Layer] = []
    for word in text.replace(",", " ").split():
        match = re.fullmatch(r"(max|[1-9]\d*):([1-9]\d*)/([1-9]\d*)(p?)", word)
        if match is None or (match[1] == "max" and match[4]):
            raise ValueError(f"{word!r} is not like 32:8/4, 32:3/1p or max:2/2")
        layers.append(Layer(None if match[1] == "max" else int(match[1]), int(match[2]), int(match[3]), bool(match[4])))
    return layers


def _checked_layers(text: str) -> str:
    parse_layers(text)
    return text


class Deep(AlgorithmSettings, Checking):
    gamma: Share = 0.99
    """The discount. One of bellmark's finite worlds brings its own."""

    batch_size: PositiveInt = 128
    """Transitions in each update."""
    optimiser: Literal["adam", "rmsprop"] = "adam"
    """rmsprop is the Nature paper's: centred, decay 0.95, no momentum."""
    learning_rate: PositiveFloat = 2e-3
    """The optimiser's step size."""
    final_rate_share: Rate = 0.2
    """Over the second half of the run's first budget, the learning rate falls to this share of itself."""
    optimiser_epsilon: PositiveFloat = 1e-8
    """The optimiser's small constant: outside Adam's square root, inside RMSProp's."""
    max_gradient_norm: PositiveFloat | None = None
    """Scale larger gradients down to this norm."""
    average_rate: Rate = 0.01
    """The agent is a moving average of the online weights, with this rate for each update. 1 for no averaging."""

    hidden: Annotated[tuple[PositiveInt, ...], SEVERAL] = (64, 64)
    """Widths of the dense layers, as in 256,256."""
    convolutions: Annotated[str, AfterValidator(_checked_layers)] = ""
    """Layers for images, as in 32:8/4,32:3/1p,max:2/2: each is channels:kernel/stride, with p to pad, or a max-pool."""
    layer_norm: bool = True
    """Normalise each dense layer's output."""
    activation: Literal["relu", "tanh"] = "relu"
    """After each dense layer."""
    normalise: bool = True
    """Centre and scale observations by what training has seen. Without it, images are only divided by 255."""

    envs: Annotated[int, Field(ge=1, le=4096)] = 10
    """Copies of the environment that step together."""
    workers: NonNegativeInt | None = None
    """Processes that step the environments, or threads for Atari. Unless given, only slow environments get any."""
    threads: PositiveInt | None = None
    """PyTorch's threads. Unless given, they suit the network and the machine."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Arithmetic in training; weights are always float32. auto takes bfloat16, where it is native, for images and
    for the wide layers of ddpg, td3 and sac."""
    execution: Literal["auto", "eager", "compiled"] = "auto"
    """Compiled updates are several times faster for small networks. auto builds them, once, for a long run. On a GPU
    they are CUDA graphs, which auto always uses."""


class Replaying(Settings):
    n_step: Annotated[int, Field(ge=1, le=1000)] = 4
    """Rewards summed before bootstrapping."""
    target_rate: Rate = 0.02
    """How far each move takes the target network toward the online one: 1 is a hard copy, less a soft update."""
    replay_size: PositiveInt = 200_000
    """Observations kept for replay: one for each step, and one more for each episode."""
    update_every: PositiveInt = 4
    """Steps between rounds of updates."""
    updates: PositiveInt = 1
    """Updates in each round."""
    warmup_steps: NonNegativeInt = 1_000
    """Steps before the first update."""
    hurry: bool = True
    """In a short run, end warm-up at 10% of the first budget, and any epsilon's fall at 40%. Off if you set either."""


class Frames(Settings):
    frame_size: Annotated[int, Field(ge=16, le=160)] = 84
    """Atari: the side of the square that frames are shrunk to."""
    frame_crop: bool = False
    """Atari: keep the frame's proportions and crop it square, as the 2013 paper did."""
    frame_max_pool: bool = True
    """Atari: take each pixel's maximum over the last two frames, since some sprites flicker."""
    frame_skip: PositiveInt = 4
    """Atari: frames for each step."""
    frame_stack: Annotated[int, Field(ge=1, le=64)] = 4
    """Atari: frames in each observation."""
    frame_differences: bool = False
    """Atari: show the network each older frame as its difference from the next, so that motion stands out."""
    life_loss: bool = True
    """Atari: in training, a lost life stops bootstrapping. The game goes on."""
    protocol: Literal["default", "nature", "nips2013"] = "default"
    """Atari: the protocol of periodic evaluation."""

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.frame_size, self.frame_crop, self.frame_max_pool, self.frame_skip, self.frame_stack)


# What shapes a network, besides its algorithm's own settings.
ARCHITECTURE = (
    *("hidden", "convolutions", "layer_norm", "activation", "normalise", "rewards"),
    *(name for name in Frames.model_fields if name.startswith("frame_")),
)
