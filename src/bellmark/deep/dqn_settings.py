"""Every setting of DQN and of deep TD. The defaults shown are those of the `vector` preset."""

import re
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.settings import SEVERAL, AlgorithmSettings, Checking, Predicting, Rate, Share
from bellmark.envs.atari_settings import Pipeline
from bellmark.exploration.settings import Exploration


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


class ValueNetwork(AlgorithmSettings, Checking):
    """What DQN and TD prediction share."""

    gamma: Share = 0.99
    """The discount. One of bellmark's finite worlds brings its own."""
    n_step: Annotated[int, Field(ge=1, le=1000)] = 4
    """Rewards summed before bootstrapping."""
    quantiles: Annotated[int, Field(ge=1, le=1000)] = 1
    """Learn this many quantiles of the return; 1 learns its mean."""
    loss: Literal["huber", "squared"] = "squared"
    """Huber clamps the gradient of each TD error to [-1, 1]. Quantiles always use their own Huber loss."""
    target_every: PositiveInt = 1
    """Updates between moves of the target network."""
    target_rate: Rate = 0.02
    """How far each move takes the target network toward the online one: 1 is a hard copy, less a soft update."""
    average_rate: Rate = 0.01
    """The agent is a moving average of the online weights, with this rate for each update. 1 for no averaging."""

    replay_size: PositiveInt = 200_000
    """Observations kept for replay: one for each step, and one more for each episode."""
    prioritised: bool = False
    """Replay transitions with large TD errors more often."""
    priority_exponent: Share = 0.6
    """A transition's chance of replay follows its TD error to this power."""
    importance_exponent: Share = 0.5
    """How far to correct the bias of prioritised replay: 0 not at all, 1 fully."""
    batch_size: PositiveInt = 128
    """Transitions in each update."""
    update_every: PositiveInt = 4
    """Steps between rounds of updates."""
    updates: PositiveInt = 1
    """Updates in each round."""
    warmup_steps: NonNegativeInt = 1_000
    """Steps before the first update."""
    hurry: bool = True
    """In a short run, end warm-up at 10% of the first budget and epsilon's fall at 40%. Off if you set either."""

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

    hidden: Annotated[tuple[PositiveInt, ...], SEVERAL] = (64, 64)
    """Widths of the dense layers, as in 256,256."""
    convolutions: Annotated[str, AfterValidator(_checked_layers)] = ""
    """Layers for images, as in 32:8/4,32:3/1p,max:2/2: each is channels:kernel/stride, with p to pad, or a max-pool."""
    layer_norm: bool = True
    """Normalise each dense layer's output."""
    normalise: bool = True
    """Centre and scale observations by what training has seen. Without it, images are only divided by 255."""
    rewards: Literal["scale", "clip", "sign", "raw"] = "scale"
    """How training sees rewards: in units of their size during warm-up, clipped to [-1, 1], as signs, or as is."""

    envs: Annotated[int, Field(ge=1, le=4096)] = 10
    """Copies of the environment that step together."""
    workers: NonNegativeInt | None = None
    """Processes that step the environments, or threads for Atari. Unless given, only slow environments get any."""
    threads: PositiveInt | None = None
    """PyTorch's threads. Unless given, they suit the network and the machine."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Arithmetic in training; weights are always float32. auto takes bfloat16 for images, where it is native."""
    execution: Literal["auto", "eager", "compiled"] = "auto"
    """Compiled updates are several times faster for small networks. auto builds them, once, for a long run."""

    @property
    def as_dqn(self) -> "DQN":
        raise NotImplementedError


class DQN(Exploration, ValueNetwork):
    """Deep Q-learning with replay and a target network. Settings left unset come from the preset."""

    algorithm: ClassVar[str] = "dqn"

    double: bool = True
    """Let the online network choose the next action, and the target network value it."""
    dueling: bool = True
    """Estimate a state's value and its actions' advantages apart."""
    advantage_learning: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Lower each action's target by this share of its gap to the best, so that noise swaps them less often."""
    action_input: bool = False
    """Give the network an action as input, for one q(s, a) at a time. It has no dueling head."""
    planning: Annotated[int, Field(ge=0, le=1000)] = 0
    """After each update, make this many more on transitions imagined by a learned model. n_step is then 1."""

    epsilon_start: Share = 1.0
    """The chance of a random action during warm-up."""
    epsilon_end: Share = 0.05
    """The chance of a random action once it has finished falling."""
    epsilon_steps: PositiveInt = 4_000
    """Steps after warm-up over which epsilon falls."""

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
    def as_dqn(self) -> "DQN":
        return self

    @property
    def level(self) -> float:
        """Epsilon at its end, the temperature or the confidence."""
        levels = {"epsilon-greedy": self.epsilon_end, "softmax": self.temperature, "ucb": self.confidence}
        return levels.get(self.exploration, 0.0)

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.frame_size, self.frame_crop, self.frame_max_pool, self.frame_skip, self.frame_stack)


class DeepTD(Predicting, ValueNetwork):
    """TD prediction with a network for v(s)."""

    algorithm: ClassVar[str] = "deep-td"
    keeps_best: ClassVar[bool] = False

    @property
    def as_dqn(self) -> DQN:
        """With one value for each state there is no action to choose, and nothing to compare."""
        shared = {name: getattr(self, name) for name in self.model_fields_set - {"policy"}}
        return DQN(**shared, double=False, dueling=False, advantage_learning=0)


# What a run that starts from another's weights takes over from it.
NETWORK_SETTINGS = (
    *("dueling", "quantiles", "advantage_learning", "hidden", "convolutions", "layer_norm", "normalise", "rewards"),
    *("action_input", "initial_value"),
    *(name for name in DQN.model_fields if name.startswith("frame_")),
)
