"""Every setting of the deep policy learners. The defaults shown are those of the `vector` preset."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bellmark.core.settings import Settings, Share
from bellmark.deep.settings import Deep, Frames, Replaying

Steps = Annotated[int, Field(ge=1, le=10_000_000)]
ON_POLICY: dict[str, Any] = {"envs": 16, "max_gradient_norm": 1.0, "optimiser_epsilon": 1e-5, "average_rate": 1.0}
OFF_POLICY: dict[str, Any] = {
    "envs": 8,
    "n_step": 4,
    "replay_size": 1_000_000,
    "warmup_steps": 4_000,
    "learning_rate": 3e-3,
    "target_rate": 0.05,
    "average_rate": 0.02,
    "final_rate_share": 0.1,
    "policy_delay": 2,
    "evaluate_every": 6_000,
}


class OnPolicy(Frames, Deep):
    rollout_steps: Steps = 32
    """Steps in each environment between rounds of updates."""
    entropy_bonus: NonNegativeFloat = 0.01
    """The weight of the policy's entropy in its objective. For continuous actions it is 0 unless given."""
    value_weight: NonNegativeFloat = 0.5
    """The weight of the critic's squared error in the loss."""
    deviation: PositiveFloat = 0.6
    """Continuous actions: the Gaussian's first deviation, in halves of each range. It is then learned."""
    shared_body: bool = False
    """Let the policy and the critic be two heads of one network, which halves the cost of convolutions."""
    rewards: Literal["scale", "clip", "raw"] = "scale"
    """How the critic sees rewards: centred and in units of their size, clipped to [-1, 1], or as is."""


class Advantages(Settings):
    trace_decay: Share = 0.9
    """Lambda of generalised advantage estimation: 0 bootstraps after one step, and 1 at the rollout's end."""
    standardise: bool = True
    """Give each rollout's advantages mean 0 and deviation 1."""


class Reinforce(OnPolicy):
    """The policy gradient from the returns of whole episodes."""

    algorithm, usual = "reinforce", ON_POLICY | {"envs": 8, "batch_size": 256}

    rollout_steps: Steps = 1_000
    """The longest episode, or the time limit if that is less. A longer one is learned from in parts, bootstrapping at
    each cut."""
    baseline: bool = True
    """Subtract the critic's v(s) from the return. It lowers the variance, and leaves the gradient as it is."""


class A2C(Advantages, OnPolicy):
    """Advantage actor-critic."""

    algorithm, usual = "a2c", ON_POLICY | {"rollout_steps": 8, "average_rate": 0.05, "evaluate_every": 12_000}


class PPO(Advantages, OnPolicy):
    """Proximal policy optimisation."""

    algorithm, usual = "ppo", ON_POLICY | {"evaluate_every": 8_000, "trace_decay": 0.95}

    epochs: PositiveInt = 6
    """Passes over each rollout."""
    clip: PositiveFloat = 0.2
    """An action's chance gains nothing from moving by more than this share of what it was."""


class OffPolicy(Replaying, Deep):
    critics: ClassVar[int] = 2

    policy_delay: PositiveInt = 1
    """Updates of the critics for each update of the actor and of the target networks."""
    actor_rate_share: PositiveFloat = 1.0
    """The actor's learning rate, as a share of the critics'."""
    noise: Literal["gaussian", "ornstein-uhlenbeck", "pink"] = "pink"
    """How exploration varies in time: anew at each step, with a memory of 7 steps, or with memories of up to 60."""
    rewards: Literal["scale", "raw"] = "scale"
    """How the critics see rewards: centred and in units of their size, or as is."""


class DDPG(OffPolicy):
    """Deep deterministic policy gradient."""

    algorithm, critics, usual = "ddpg", 1, OFF_POLICY

    noise: Literal["gaussian", "ornstein-uhlenbeck", "pink", "parameter"] = "ornstein-uhlenbeck"  # type: ignore[assignment]
    """How exploration varies in time: anew at each step, with a memory of 7 steps, or with memories of up to 60; or
    as noise in the actor's weights."""
    noise_scale: NonNegativeFloat = 0.3
    """The deviation of the noise in the actions, in halves of each range."""


class TD3(DDPG):
    """Twin delayed DDPG."""

    algorithm, critics, usual = "td3", 2, OFF_POLICY | {"noise": "pink"}

    target_noise: NonNegativeFloat = 0.1
    """The deviation of the noise in the target's action, which smooths the critics."""
    target_noise_clip: NonNegativeFloat = 0.5
    """The most that this noise can be."""


class SAC(OffPolicy):
    """Soft actor-critic."""

    algorithm, usual = "sac", OFF_POLICY | {"n_step": 5}

    temperature: PositiveFloat = 0.01
    """The first weight of the entropy, in the critics' units."""
    learn_temperature: bool = True
    """Move the temperature so as to hold the entropy at its target."""
    target_entropy: float = -1.0
    """For each number of the action, on a range of -1 to 1."""


SETTINGS: dict[str, type[OnPolicy | OffPolicy]] = {
    settings.algorithm: settings for settings in (Reinforce, A2C, PPO, DDPG, TD3, SAC)
}
