"""The automatic choices that every deep learner makes alike: those that follow the environment and the machine."""

from collections.abc import Collection
from typing import Any

from bellmark.core import machine
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.deep import execution
from bellmark.deep.settings import Deep
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.source import EnvSource
from bellmark.runs.budget import Budget
from bellmark.runs.checks import is_wanted
from bellmark.runs.plan import Setup

IMAGE_REPLAY_BYTES = 2_000_000_000
WIDE_LAYER = 256
# At this length, compiling saves about as much time as its first build takes.
UPDATES_WORTH_COMPILING = 10_000
MINUTES_WORTH_COMPILING = 2
# Convolutions gain less, and take longer to build.
IMAGE_UPDATES_WORTH_COMPILING = 100_000
IMAGE_MINUTES_WORTH_COMPILING = 30


def refuse_recordings(settings: Deep, source: EnvSource) -> None:
    if source.recorded is not None:
        raise BellmarkError(f"{settings.algorithm} does not take recorded episodes. Use batch-td.")


def kind_of(source: EnvSource) -> str:
    """The name of the preset that suits its observations."""
    return "atari" if source.game else "image" if _image_sides(source) else "vector"


def fitted(preset: str, values: dict[str, Any], source: EnvSource) -> dict[str, Any]:
    """A preset's values, with those that depend on the environment."""
    values = values | ({} if source.gamma is None else {"gamma": source.gamma})
    if preset == "image":
        codec, side = ObservationCodec(source.observation_space), min(_image_sides(source), default=32)
        if "replay_size" in values:
            fits = IMAGE_REPLAY_BYTES // (codec.size * codec.dtype.itemsize)
            values["replay_size"] = max(1_000, min(values["replay_size"], fits))
        if not 32 <= side < 128:
            values["convolutions"] = "16:3/1,32:3/2" if side < 32 else "16:8/4,32:4/2,32:3/2"
    return values


def inherited(start_from: AgentRecord | None, algorithms: Collection[str], names: Collection[str]) -> dict[str, Any]:
    """What a run takes over from the one whose weights it starts from, which must be of one of `algorithms`."""
    if start_from is None:
        return {}
    if (theirs := start_from.description["algorithm"]) not in algorithms:
        raise BellmarkError(
            f"The weights to start from are {theirs}'s, and only those of {' or '.join(algorithms)} fit."
        )
    return {name: value for name, value in start_from.description["settings"].items() if name in names}


def settled[AnyDeep: Deep](
    settings: AnyDeep, typed: Deep, setup: Setup, horizon: Budget, updates_a_step: float, bfloat16_if_wide: bool = False
) -> AnyDeep:
    source, ours = setup.source, setup.network is None
    has_images, is_wide = kind_of(source) != "vector", max(settings.hidden, default=0) >= WIDE_LAYER
    envs = source.vector_size or settings.envs
    if typed.typed().get("envs", envs) != envs:
        raise BellmarkError(f"envs is {settings.envs}, but this vector environment has {envs}.")
    workers, device = settings.workers, execution.find_device(setup.device)
    if workers is None:
        spare_cores = machine.cores() - 1 if execution.is_remote(device) else machine.cores() // 2
        workers = max(1, min(envs, spare_cores)) if source.game else source.suitable_workers(envs)
    values: dict[str, Any] = {"envs": envs, "workers": workers, "check": is_wanted(typed.check, source)}
    if settings.threads is None:
        samples_a_step = updates_a_step * settings.batch_size
        values["threads"] = _threads(source, workers, samples_a_step) if has_images or is_wide else 1
    if settings.precision == "auto":
        gains = ours and (has_images or (is_wide and bfloat16_if_wide and not execution.is_remote(device)))
        values["precision"] = "bfloat16" if gains and execution.has_native_bfloat16(setup.device) else "float32"
    if settings.execution == "compiled" and not ours:
        raise BellmarkError("A network of your own runs eagerly, so execution cannot be compiled.")
    if settings.execution == "auto" and ours and execution.has_graphs(device):
        values["execution"] = "compiled"
    elif settings.execution == "auto":
        can_compile = ours and not execution.is_remote(device) and execution.can_compile()
        values["execution"] = _execution(horizon, updates_a_step, has_images) if can_compile else "eager"
    return settings.updated(**values)


def _image_sides(source: EnvSource) -> list[int]:
    fields = ObservationCodec(source.observation_space).fields
    return [min(field.image_shape[:2]) for field in fields if field.kind == "image"]


def _threads(source: EnvSource, workers: int, samples_a_step: float) -> int:
    if source.game is None:
        return 1 if workers else min(4, machine.cores())
    # With little to learn from each step, the emulators have enough to do to keep their cores.
    return max(1, min(4, machine.cores() - workers * (samples_a_step < 8)))


def _execution(horizon: Budget, updates_a_step: float, has_images: bool) -> str:
    updates, minutes = (horizon.steps or 0) * updates_a_step, horizon.minutes or 0
    if has_images:
        is_long = updates >= IMAGE_UPDATES_WORTH_COMPILING or minutes >= IMAGE_MINUTES_WORTH_COMPILING
        return "compiled" if is_long else "eager"
    if updates >= UPDATES_WORTH_COMPILING or minutes >= MINUTES_WORTH_COMPILING:
        return "compiled"
    # A short run against the clock stays on auto. It never repeats exactly, so it may use a build if one is there.
    return "auto" if minutes else "eager"
