"""Settling every automatic choice of a new DQN run."""

from typing import Any

from gymnasium import spaces

from bellmark.core import machine
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.deep import execution
from bellmark.deep.dqn_presets import PRESET_STEPS, PRESETS, presets_of
from bellmark.deep.dqn_settings import DQN, NETWORK_SETTINGS, ValueNetwork
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.source import EnvSource
from bellmark.exploration.settings import implied_rule
from bellmark.runs.budget import Budget
from bellmark.runs.checks import is_wanted
from bellmark.runs.plan import Plan, Setup

IMAGE_REPLAY_BYTES = 2_000_000_000
# At this length, compiling saves about as much time as its first build takes.
UPDATES_WORTH_COMPILING = 20_000
MINUTES_WORTH_COMPILING = 2
# Convolutions gain less, and take longer to build.
IMAGE_UPDATES_WORTH_COMPILING = 100_000
IMAGE_MINUTES_WORTH_COMPILING = 30


def plan(asked: ValueNetwork, preset: str | None, budget: Budget, setup: Setup) -> Plan:
    source, typed, presets = setup.source, asked.as_dqn, presets_of(type(asked))
    if source.recorded is not None or (source.game is not None and typed is not asked):
        kind, mend = ("recorded episodes", "batch-td") if source.recorded else ("Atari games", "dqn")
        raise BellmarkError(f"{asked.algorithm} does not take {kind}. Use {mend}.")
    if isinstance(source.action_space, spaces.Box):
        raise BellmarkError(
            f"{asked.algorithm} needs a finite set of actions, and {source.recipe.name} has continuous ones: "
            f"{source.action_space}. The algorithms that fit are ddpg, td3, sac and ppo, which this version does not "
            "have yet; for DQN, wrap the environment in gymnasium.wrappers.DiscretizeAction."
        )
    codec = ObservationCodec(source.observation_space)
    sides = [min(field.image_shape[:2]) for field in codec.fields if field.kind == "image"]
    preset = preset or ("atari" if source.game else "image" if sides else "vector")
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    horizon = budget.horizon() or Budget(steps=PRESET_STEPS[preset])
    values = PRESETS[preset] | _fitted(preset, source, codec, sides) | _inherited(setup.start_from)
    if typed.model_fields_set & {"warmup_steps", "epsilon_steps"}:
        values["hurry"] = False
    settings = DQN(**(values | typed.typed()))
    settings = settings.updated(
        **implied_rule(typed), **_implied(settings, typed), check=is_wanted(typed.check, source)
    )
    if source.vector_size is not None:
        if typed.typed().get("envs", source.vector_size) != source.vector_size:
            raise BellmarkError(f"envs is {settings.envs}, but this vector environment has {source.vector_size}.")
        settings = settings.updated(envs=source.vector_size)
    settings = settings.updated(**_for_this_machine(settings, setup, horizon, has_images=bool(sides)))
    settled = asked.updated(**{name: value for name, value in settings if name in type(asked).model_fields})
    return Plan(preset, settled, horizon, Budget(steps=PRESET_STEPS[preset]))


def _implied(settings: DQN, typed: DQN) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for option, name, value in (("action_input", "dueling", False), ("planning", "n_step", 1)):
        if getattr(settings, option):
            if typed.typed().get(name, value) != value:
                raise BellmarkError(f"With {option}, {name} must be {value}.")
            values[name] = value
    return values


def _fitted(preset: str, source: EnvSource, codec: ObservationCodec, sides: list[int]) -> dict[str, Any]:
    """The values that depend on the environment."""
    values: dict[str, Any] = {} if source.gamma is None else {"gamma": source.gamma}
    if preset == "nips2013" and source.game is not None and source.game.rom == "space_invaders":
        values["frame_skip"] = 3  # At 4, the blinking lasers are never seen.
    if preset == "image":
        fits = IMAGE_REPLAY_BYTES // (codec.size * codec.dtype.itemsize)
        values["replay_size"] = max(1_000, min(PRESETS[preset]["replay_size"], fits))
        if sides and min(sides) < 32:
            values["convolutions"] = "16:3/1,32:3/2"
        elif sides and min(sides) >= 128:
            values["convolutions"] = "16:8/4,32:4/2,32:3/2"
    return values


def _inherited(start_from: AgentRecord | None) -> dict[str, Any]:
    if start_from is None:
        return {}
    if "reward_unit" not in start_from.tensors:
        raise BellmarkError(f"The weights to start from are {start_from.description['algorithm']}'s, and no network's.")
    return {name: value for name, value in start_from.description["settings"].items() if name in NETWORK_SETTINGS}


def _for_this_machine(settings: DQN, setup: Setup, horizon: Budget, has_images: bool) -> dict[str, Any]:
    source, cores = setup.source, machine.cores()
    values: dict[str, Any] = {}
    if settings.workers is None:
        values["workers"] = (
            max(1, min(settings.envs, cores // 2)) if source.game else source.suitable_workers(settings.envs)
        )
    workers = values.get("workers", settings.workers or 0)
    if settings.threads is None:
        if source.game is not None and settings.batch_size / settings.update_every < 8:
            values["threads"] = max(1, min(4, cores - workers))  # The emulators have enough to do to keep their cores.
        elif source.game is not None or has_images or max(settings.hidden, default=0) >= 256:
            values["threads"] = 1 if workers and source.game is None else min(4, cores)
        else:
            values["threads"] = 1
    ours = setup.network is None
    if settings.precision == "auto":
        native = has_images and ours and execution.has_native_bfloat16(setup.device)
        values["precision"] = "bfloat16" if native else "float32"
    if settings.execution == "compiled" and not ours:
        raise BellmarkError("A network of your own runs eagerly, so execution cannot be compiled.")
    if settings.execution == "auto":
        updates = (horizon.steps or 0) * settings.updates / settings.update_every
        if not ours or setup.device != "cpu" or not execution.can_compile():
            values["execution"] = "eager"
        elif has_images:
            long = updates >= IMAGE_UPDATES_WORTH_COMPILING or (horizon.minutes or 0) >= IMAGE_MINUTES_WORTH_COMPILING
            values["execution"] = "compiled" if long else "eager"
        elif updates >= UPDATES_WORTH_COMPILING or (horizon.minutes or 0) >= MINUTES_WORTH_COMPILING:
            values["execution"] = "compiled"
        elif not horizon.minutes:
            values["execution"] = "eager"
        # A short run against the clock stays on auto. It never repeats exactly, so it may use a build if one is there.
    return values
