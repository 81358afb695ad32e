"""An environment that has been made and looked at: its spaces, its identity, and pools of it."""

import functools
import os
import statistics
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate

from bellmark.core import machine, tagged
from bellmark.core.errors import BellmarkError
from bellmark.core.recipe import Recipe, close_env, find_recipe
from bellmark.core.seeding import draw_seed, generator
from bellmark.envs import atari, identity, wrappers
from bellmark.envs.actions import Actions, actions_of
from bellmark.envs.atari_settings import Pipeline
from bellmark.envs.known import KnownWorld, known_world
from bellmark.envs.local_pool import LocalPool, own_state
from bellmark.envs.outputs import call_reset, find_mask
from bellmark.envs.pool import EnvFault, Pool
from bellmark.envs.recorded import Episodes
from bellmark.envs.spaces import space_to_json
from bellmark.envs.vector_pool import VectorPool, info_of, refuse_mask_methods
from bellmark.envs.worker_pool import WorkerPool
from bellmark.tables.formats import SUFFIXES

# A round trip to a worker costs about 0.1 ms for the whole pool.
SLOW_STEP_SECONDS = 5e-4


class StepCost(NamedTuple):
    seconds: float
    mostly_waiting: bool


@dataclass(frozen=True)
class EnvSource:
    recipe: Recipe
    observation_space: gym.Space
    action_space: gym.Space
    masked: bool
    time_limit: int | None
    identity: dict[str, Any]
    game: atari.Game | None = None
    # The size of the user's own vector environment, if it is one.
    vector_size: int | None = None
    # The discount that one of our own worlds is defined with.
    gamma: float | None = None
    known: KnownWorld | None = None
    recorded: Episodes | None = None

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def state_names(self) -> list[str]:
        """By observation, if the states are words."""
        names = self.recorded.states if self.recorded else self.known.listing.states if self.known else ()
        return [] if isinstance(names, range) or not all(isinstance(name, str) for name in names) else list(names)

    def pool(
        self, count: int, seed: int, workers: int = 0, pipeline: Pipeline | None = None, actions: Actions | None = None
    ) -> Pool:
        """Without a `pipeline`, even an Atari game is an ordinary environment. With one, `workers` are threads."""
        if pipeline is not None:
            assert self.game is not None
            return atari.AtariPool(self.game, pipeline, count, seed, threads=max(1, workers))
        if self.vector_size is not None:
            return VectorPool(self.recipe.make(), seed, self.masked, actions or self.actions)
        if workers:
            return WorkerPool(self.recipe.make, count, seed, self.masked, actions or self.actions, workers)
        return LocalPool(self.recipe.make, range(count), seed, self.masked, actions or self.actions)

    @functools.cached_property
    def actions(self) -> Actions:
        """The codes that a pool takes unless it is told of others."""
        return actions_of(self.action_space)

    @functools.cached_property
    def step_cost(self) -> StepCost:
        """From timing a few steps."""
        waits, work, rng = [], 0.0, generator(0, "timing")
        # A fault is left for the run to meet, which can say at which step it came.
        with closing(self.pool(1, seed=0)) as pool, suppress(EnvFault):
            step = pool.start()
            for _ in range(7):
                pool.send(self.actions.random(step.masks, rng))
                clock, cpu_clock = time.perf_counter(), time.thread_time()
                step = pool.receive()
                waits.append((time.perf_counter() - clock) / pool.count)
                work += (time.thread_time() - cpu_clock) / pool.count
        return StepCost(statistics.median(waits or [0.0]), work < sum(waits) / 4)

    def suitable_workers(self, count: int) -> int:
        """The answer changes how fast a run goes, and never what it learns."""
        if self.vector_size is not None or count == 1 or self.step_cost.seconds < SLOW_STEP_SECONDS:
            return 0
        try:
            with closing(self.pool(1, seed=0, workers=1)) as pool:
                pool.start()
        except BellmarkError:  # It needs something that only this process has.
            return 0
        return min(count, 8 * machine.cores() if self.step_cost.mostly_waiting else machine.cores())

    def random_rows(self, steps: int, seed: int) -> np.ndarray:
        """The encoded observations of random play."""
        rng = generator(seed, "survey")
        with closing(self.pool(1, draw_seed(rng))) as pool:
            step = pool.start()
            rows = [step.observations.copy()]
            for _ in range(steps):
                pool.send(self.actions.random(step.masks, rng))
                step = pool.receive()
                rows += [step.observations.copy(), step.reached[step.acted]]
        return np.concatenate(rows)

    def limited_to(self, frames: int) -> EnvSource:
        assert self.game is not None
        return replace(self, game=replace(self.game, frames=min(frames, self.game.frames)))


def recipe_for(env: Any, arguments: Mapping[str, Any] | None) -> Recipe:
    """A table file holds recorded episodes, and its arguments say how to read it."""
    if isinstance(env, str | os.PathLike) and Path(env).suffix.lower() in SUFFIXES:
        recorded = Episodes.read(env, **(arguments or {}))
        return replace(find_recipe(recorded), name=Path(env).name)
    return find_recipe(env, arguments)


def open_source(env: Any, arguments: Mapping[str, Any] | None = None) -> EnvSource:
    recipe = env if isinstance(env, Recipe) else recipe_for(env, arguments)
    made = recipe.make()
    try:
        source = _examine(recipe, made)
    finally:
        close_env(made)
    if source.game is not None:
        return source
    # The first copy is closed by now, in case only one may be open at a time.
    twin = recipe.make()
    try:
        if wrappers.layers(twin)[-1] is wrappers.layers(made)[-1]:
            raise BellmarkError(
                f"{recipe.name} returns the same environment every time, and training needs copies that are apart. "
                "Make a new one in each call, or give the instance itself, which is then copied."
            )
        layers = identity.agreed(source.identity["layers"], identity.describe_layers(twin))
    finally:
        close_env(twin)
    return replace(source, identity=source.identity | {"layers": layers})


def _examine(recipe: Recipe, env: Any) -> EnvSource:
    vector = isinstance(env, VectorEnv)
    observation_space = env.single_observation_space if vector else env.observation_space
    action_space = env.single_action_space if vector else env.action_space
    spec, game = getattr(env, "spec", None), _atari_game(env)
    if game is not None and "frameskip" in recipe.arguments:
        raise BellmarkError("The agent skips frames itself, so frameskip would have no effect. Set frame_skip instead.")
    described = {
        "name": recipe.name,
        # Only an id that the user gave stands for the environment: a factory may have changed what it made.
        "id": recipe.name if recipe.registered else None,
        "arguments": identity.describe_arguments(recipe.arguments),
        "code": recipe.code,
        "layers": identity.describe_layers(env) if game is None else [asdict(game)],
        "observation_space": space_to_json(observation_space),
        "action_space": space_to_json(action_space),
    }
    masked = False
    if game is None:
        try:
            observation, info = call_reset(env, seed=0)
            if vector:
                observation, info = next(iterate(env.observation_space, observation)), info_of(info, 0)
                refuse_mask_methods(env, observation, info)
            masked = find_mask(None if vector else env, observation, info) is not None
            tagged.split(own_state(env), {})  # Better refused now than at the first checkpoint.
        except BellmarkError as error:
            raise EnvFault(str(error).rstrip(".")).at_step("its first reset") from error.__cause__
    time_limit = wrappers.time_limit(env) or getattr(spec, "max_episode_steps", None)
    size = env.num_envs if vector else None
    inner = wrappers.layers(env)[-1]
    # In anyone else's environment, an attribute of this name may be anything.
    gamma = inner.gamma if type(inner).__module__.startswith("bellmark.envs.finite.") else None
    source = EnvSource(recipe, observation_space, action_space, masked, time_limit, described, game, size, gamma)
    return replace(source, known=known_world(env), recorded=env if type(env) is Episodes else None)


def _atari_game(env: Any) -> atari.Game | None:
    """The game, if the native emulators can play it just as this environment would."""
    inner = wrappers.without_standard_wrappers(env)
    if type(inner) is not ale_py.AtariEnv or wrappers.time_limit(env):
        return None
    options = inner._ezpickle_kwargs  # Every argument that it was made with.
    if options["obs_type"] == "ram" or any(options[name] for name in ("continuous", "mode", "difficulty", "sound_obs")):
        return None
    frames = options["max_num_frames_per_episode"] or atari.FRAMES_IN_HALF_AN_HOUR
    return atari.Game(options["game"], options["repeat_action_probability"], options["full_action_space"], frames)
