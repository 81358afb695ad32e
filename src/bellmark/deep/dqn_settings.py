"""Every setting of DQN and of deep TD. The defaults shown are those of the `vector` preset."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from bellmark.core.settings import Predicting, Share
from bellmark.deep.settings import ARCHITECTURE, Deep, Frames, Replaying
from bellmark.exploration.settings import Exploration


class ValueNetwork(Replaying, Deep):
    """What DQN and TD prediction share."""

    quantiles: Annotated[int, Field(ge=1, le=1000)] = 1
    """Learn this many quantiles of the return; 1 learns its mean."""
    loss: Literal["huber", "squared"] = "squared"
    """Huber clamps the gradient of each TD error to [-1, 1]. Quantiles always use their own Huber loss."""
    target_every: PositiveInt = 1
    """Updates between moves of the target network."""

    prioritised: bool = False
    """Replay transitions with large TD errors more often."""
    priority_exponent: Share = 0.6
    """A transition's chance of replay follows its TD error to this power."""
    importance_exponent: Share = 0.5
    """How far to correct the bias of prioritised replay: 0 not at all, 1 fully."""

    rewards: Literal["scale", "clip", "sign", "raw"] = "scale"
    """How training sees rewards: in units of their size during warm-up, clipped to [-1, 1], as signs, or as is."""

    @property
    def as_dqn(self) -> DQN:
        raise NotImplementedError


class DQN(Frames, Exploration, ValueNetwork):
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

    @property
    def as_dqn(self) -> DQN:
        return self

    @property
    def level(self) -> float:
        """Epsilon at its end, the temperature or the confidence."""
        levels = {"epsilon-greedy": self.epsilon_end, "softmax": self.temperature, "ucb": self.confidence}
        return levels.get(self.exploration, 0.0)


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
NETWORK_SETTINGS = (*ARCHITECTURE, "dueling", "quantiles", "advantage_learning", "action_input", "initial_value")
