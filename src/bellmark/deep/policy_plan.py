"""Settling every automatic choice of a new run of a deep policy learner."""

from typing import Any

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.deep import settling
from bellmark.deep.policy_presets import OFF_POLICY_STEPS, ON_POLICY_STEPS, presets_of
from bellmark.deep.policy_settings import A2C, OffPolicy, OnPolicy, Reinforce
from bellmark.deep.settings import ARCHITECTURE
from bellmark.envs.actions import Ranges
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.source import EnvSource
from bellmark.runs.budget import Budget
from bellmark.runs.plan import Plan, Setup

# With this many numbers observed, and this many continuous ones to choose, a task gets the `large` preset.
MANY_OBSERVED, MANY_CHOSEN = 10, 3
# Compiling saves about as much on this many choices of actions as on one update.
CHOICES_LIKE_AN_UPDATE = 4


def suited_preset(source: EnvSource) -> str:
    kind, actions = settling.kind_of(source), source.actions
    is_large = isinstance(actions, Ranges) and actions.width >= MANY_CHOSEN
    return (
        "large"
        if kind == "vector" and is_large and ObservationCodec(source.observation_space).size >= MANY_OBSERVED
        else kind
    )


def plan(typed: OnPolicy | OffPolicy, preset: str | None, budget: Budget, setup: Setup) -> Plan:
    source, presets = setup.source, presets_of(type(typed))
    settling.refuse_recordings(typed, source)
    if replays := isinstance(typed, OffPolicy):
        _require_bounded(typed.algorithm, source)
    preset = preset or suited_preset(source)
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    default = Budget(steps=(OFF_POLICY_STEPS if replays else ON_POLICY_STEPS)[preset])
    horizon = budget.horizon() or default
    kin = (typed.algorithm,) if replays else ("reinforce", "a2c", "ppo")
    values = settling.fitted(preset, presets[preset], source)
    values |= settling.inherited(setup.start_from, kin, (*ARCHITECTURE, "shared_body", "deviation", "temperature"))
    values |= {"hurry": False} if "warmup_steps" in typed.model_fields_set else {}
    settings = type(typed)(**(values | typed.typed()))
    if isinstance(settings, OffPolicy):  # The actor's count beside the critics'.
        updates = settings.updates / settings.update_every * (1 + 1 / settings.policy_delay)
    else:
        settings = settings.updated(**(_for_rollouts(settings, source) | typed.typed()))
        updates = getattr(settings, "epochs", 1) / settings.batch_size + 1 / (CHOICES_LIKE_AN_UPDATE * settings.envs)
    return Plan(preset, settling.settled(settings, typed, setup, horizon, updates, replays), horizon, default)


def _require_bounded(algorithm: str, source: EnvSource) -> None:
    if not isinstance(source.actions, Ranges):
        raise BellmarkError(
            f"{algorithm} needs continuous actions, and {source.name} has {source.action_space}. Use dqn or ppo."
        )
    for number in source.actions.unbounded:
        raise BellmarkError(
            f"{algorithm} keeps actions between their bounds, and action[{number}] lacks one in {source.action_space}. "
            "Give the Box its real limits, or use ppo."
        )


def _for_rollouts(settings: OnPolicy, source: EnvSource) -> dict[str, Any]:
    values: dict[str, Any] = {"entropy_bonus": 0.0} if isinstance(source.actions, Ranges) else {}
    if isinstance(settings, Reinforce) and source.time_limit:
        values["rollout_steps"] = min(settings.rollout_steps, source.time_limit)
    if isinstance(settings, A2C):  # One update for each rollout.
        values["batch_size"] = settings.rollout_steps * (source.vector_size or settings.envs)
    return values
