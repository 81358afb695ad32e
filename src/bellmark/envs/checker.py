"""Examining a user's environment, and saying what to mend."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from bellmark.core import tagged
from bellmark.core.errors import BellmarkError
from bellmark.core.recipe import close_env, find_recipe
from bellmark.core.seeding import draw_seed
from bellmark.envs.actions import Ranges
from bellmark.envs.atari_settings import Pipeline
from bellmark.envs.local_pool import own_state, saves_own_state
from bellmark.envs.outputs import StepWriter, call_reset, call_step
from bellmark.envs.pool import EnvFault
from bellmark.envs.source import EnvSource, open_source

STEPS = 2_000
SECONDS = 5
REPEATED_STEPS = 300


@dataclass(frozen=True)
class Finding:
    """An error stops training. A warning costs something, which the text names."""

    level: Literal["error", "warning"]
    text: str


@dataclass
class Examination:
    name: str
    facts: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(finding.level != "error" for finding in self.findings)


@dataclass
class _Walk:
    """Random play: for each step, the encoded observation, the reward and both flags."""

    trace: list[tuple[bytes, float, bool, bool]] = field(default_factory=list)
    outside_bounds: str | None = None


def examine(env: Any, arguments: Mapping[str, Any] | None = None) -> Examination:
    """Raises only if there is no such environment. Whatever is wrong with it is a finding."""
    recipe = find_recipe(env, arguments)
    result = Examination(recipe.name)
    try:
        source = open_source(recipe)
        result.facts = {
            "observation_space": str(source.observation_space),
            "action_space": str(source.action_space),
            "action_masks": source.masked,
            "time_limit": source.time_limit,
        }
        if isinstance(source.actions, Ranges) and source.actions.unbounded:
            text = f"action[{source.actions.unbounded[0]}] lacks a bound, so ddpg, td3 and sac will refuse it"
            result.findings.append(Finding("warning", f"{text}, and ppo will search near 0. Give the Box its limits."))
        if source.game is not None or source.vector_size is not None:
            result.findings += _examine_pool(source)
        else:
            result.findings += _examine_play(source, result.facts)
    except BellmarkError as error:
        result.findings.append(Finding("error", str(error)))
    return result


def _examine_pool(source: EnvSource) -> Iterator[Finding]:
    with closing(source.pool(1, seed=0, pipeline=Pipeline() if source.game else None)) as pool:
        step, rng = pool.start(), np.random.default_rng(0)
        for number in range(1, REPEATED_STEPS):
            pool.send(source.actions.random(step.masks, rng))
            try:
                step = pool.receive()
            except EnvFault as fault:
                raise BellmarkError(f"At step {number}, {fault.cause}.") from None
    if source.vector_size is not None:
        yield Finding("warning", "A stopped run cannot restore a vector environment. Give a single one for that.")


def _examine_play(source: EnvSource, facts: dict[str, Any]) -> Iterator[Finding]:
    began = time.perf_counter()
    walk = _walk(source, STEPS, deadline=began + SECONDS)
    rows, rewards, terminated, truncated = zip(*walk.trace, strict=True)
    endings = [step for step, flags in enumerate(zip(terminated, truncated, strict=True), 1) if any(flags)]
    lengths = set(np.diff([0, *endings]).tolist())
    facts |= {"steps_tried": len(rows), "episodes": len(endings), "rewards": [min(rewards), max(rewards)]}

    if walk.outside_bounds:
        yield Finding("warning", f"{walk.outside_bounds}. Widen the space's bounds, or clip the observation.")
    if not endings and source.time_limit is None:
        text = f"No episode ended in {len(rows):,} steps and there is no time limit, so evaluation will stop at a cap."
        yield Finding("warning", f"{text} Return truncated=True at some point, or add gymnasium.wrappers.TimeLimit.")
    if len(endings) >= 3 and len(lengths) == 1 and min(lengths) > 1 and any(terminated):
        text = f"Every episode terminated at step {min(lengths)}. If that is a time limit and not the task's own end,"
        yield Finding("warning", f"{text} return truncated=True and terminated=False, or values will be too low.")
    if not any(rewards):
        yield Finding("warning", f"Random play earned no reward in {len(rows):,} steps, so learning may never start.")
    if len(set(rows)) == 1 and len(rows) > 1:
        yield Finding("warning", "The observation never changed. Check that step returns the new state.")
    yield from _examine_repeatability(source, walk)


def _examine_repeatability(source: EnvSource, first: _Walk) -> Iterator[Finding]:
    steps = min(REPEATED_STEPS, len(first.trace))
    if _walk(source, steps).trace != first.trace[:steps]:
        cause = "The same seed and actions gave different results"
        mend = "Call super().reset(seed=seed), and draw every random number from self.np_random."
    elif _walk(source, steps, used=True).trace != first.trace[:steps]:
        cause = "An episode depends on those before it"
        mend = "Have reset set all of the state, or add state_dict and load_state_dict methods."
        env = source.recipe.make()
        close_env(env)
        if saves_own_state(env):
            return
    else:
        return
    yield Finding("warning", f"{cause}, so a stopped run cannot continue exactly. {mend}")


def _walk(source: EnvSource, steps: int, deadline: float = np.inf, used: bool = False) -> _Walk:
    """If `used`, the environment has first played another walk."""
    env = source.recipe.make()
    try:
        if used:
            _play(source, env, steps, deadline, seed=1)
        return _play(source, env, steps, deadline, seed=0)
    finally:
        close_env(env)


def _play(source: EnvSource, env: Any, steps: int, deadline: float, seed: int) -> _Walk:
    """Reads the environment just as training does, so that the two cannot disagree about what is a fault."""
    walk, writer = _Walk(), StepWriter(source.observation_space, source.actions, 1, source.masked)
    rng, step, ended = np.random.default_rng(seed), writer.step, True
    while len(walk.trace) < steps and not (walk.trace and time.perf_counter() > deadline):
        try:
            if ended:
                writer.clear()
                writer.start(0, env, *call_reset(env, seed=draw_seed(rng)))
                writer.finish()
            result = call_step(env, source.actions.decode(source.actions.random(step.masks, rng)[0]))
            writer.clear()
            ended = writer.transition(0, env, result)
            writer.finish()
        except BellmarkError as error:
            cause = error.cause if isinstance(error, EnvFault) else error
            raise BellmarkError(f"At step {len(walk.trace) + 1}, {cause}.") from error
        walk.trace.append((step.reached.tobytes(), step.rewards.item(), step.terminated.item(), step.truncated.item()))
        walk.outside_bounds = walk.outside_bounds or _outside_bounds(source.observation_space, result[0], "observation")
    tagged.split(own_state(env), {})
    return walk


def _outside_bounds(space: spaces.Space, value: Any, name: str) -> str | None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return next(filter(None, (_outside_bounds(space[key], value[key], f"{name}[{key!r}]") for key in keys)), None)
    if isinstance(space, spaces.Box):
        numbers, low, high = np.asarray(value, space.dtype).ravel(), space.low.ravel(), space.high.ravel()
        for index in np.flatnonzero((numbers < low) | (numbers > high)):
            return f"{name}[{index}] was {numbers[index]:g}, outside its bounds of {low[index]:g} to {high[index]:g}"
    return None
