"""From what a user calls an environment (an id, a file, a factory, an instance) to something that makes copies."""

import copy
import functools
import importlib
import inspect
import json
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate

from bellmark.core import machine, user_code
from bellmark.core.errors import BellmarkError, install_hint, unknown_name, users_code
from bellmark.envs import atari, worlds
from bellmark.envs.atari_settings import Pipeline
from bellmark.envs.local_pool import LocalPool, close_env, without_standard_wrappers
from bellmark.envs.outputs import OLD_GYM_MEND, call_reset, find_mask
from bellmark.envs.pool import EnvFault, Pool
from bellmark.envs.spaces import space_to_json
from bellmark.envs.vector_pool import VectorPool, info_of
from bellmark.envs.worker_pool import WorkerPool, can_be_sent

gym.register_envs(worlds)

# A round trip to a worker costs about 0.1 ms for the whole pool.
SLOW_STEP_SECONDS = 5e-4
EXTRA_OF_MODULE = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco"}


@dataclass(frozen=True)
class Recipe:
    """How to make an environment, and the words by which a run knows it again."""

    name: str
    factory: Callable[..., Any]
    arguments: dict[str, Any]
    registered: bool = False
    code: str = ""

    def make(self, render_mode: str | None = None) -> Any:
        with users_code(f"Making the environment {self.name}"):
            told = {"render_mode": render_mode} if render_mode and _takes_render_mode(self.factory) else {}
            env = self.factory(**(self.arguments | told))
            if render_mode and not told:
                getattr(env, "unwrapped", env).render_mode = render_mode
        if not (hasattr(env, "reset") and hasattr(env, "step")):
            raise BellmarkError(f"{self.name} gave a {type(env).__name__}, which has no reset and step methods.")
        for name in ("observation_space", "action_space"):
            space = getattr(env, name, None)
            if type(space).__module__.startswith("gym."):
                raise BellmarkError(f"The {name} of {self.name} is not Gymnasium's, {OLD_GYM_MEND}.")
            if not isinstance(space, gym.Space):
                raise BellmarkError(f"{self.name} must set self.{name} to a Gymnasium space when it is made.")
        return env


@dataclass(frozen=True)
class EnvSource:
    """An environment that has been made once and looked at."""

    recipe: Recipe
    observation_space: gym.Space
    action_space: gym.Space
    masked: bool
    time_limit: int | None
    identity: dict[str, Any]
    game: atari.Game | None = None
    # The size of the user's own vector environment, if it is one.
    vector_size: int | None = None

    def pool(self, count: int, seed: int, workers: int = 0, pipeline: Pipeline | None = None) -> Pool:
        """Without a `pipeline`, even an Atari game is an ordinary environment. With one, `workers` are threads."""
        if pipeline is not None:
            assert self.game is not None
            return atari.AtariPool(self.game, pipeline, count, seed, threads=max(1, workers))
        if self.vector_size is not None:
            return VectorPool(self.recipe.make(), seed, self.masked)
        if workers:
            return WorkerPool(self.recipe.make, count, seed, self.masked, workers)
        return LocalPool(self.recipe.make, range(count), seed, self.masked)

    def suitable_workers(self, count: int) -> int:
        """Times a few steps. The answer changes how fast a run goes, and never what it learns."""
        if self.vector_size is not None or count == 1:
            return 0
        waits, work = [], 0.0
        # A fault is left for the run to meet, which can say at which step it came.
        with closing(self.pool(1, seed=0)) as pool, suppress(EnvFault):
            step = pool.start()
            for _ in range(7):
                pool.send(step.masks.argmax(axis=1))
                clock, cpu_clock = time.perf_counter(), time.thread_time()
                step = pool.receive()
                waits.append(time.perf_counter() - clock)
                work += time.thread_time() - cpu_clock
        if not waits or np.median(waits) < SLOW_STEP_SECONDS or not can_be_sent(self.recipe.make):
            return 0
        mostly_waiting = work < sum(waits) / 4
        return min(count, 8 * machine.cores() if mostly_waiting else machine.cores())

    def limited_to(self, frames: int) -> "EnvSource":
        assert self.game is not None
        return replace(self, game=replace(self.game, frames=min(frames, self.game.frames)))


def find_recipe(env: Any, arguments: Mapping[str, Any] | None = None) -> Recipe:
    arguments = dict(arguments or {})
    if isinstance(env, str) and not user_code.names_a_file(env):
        spec = _find_spec(env)
        return Recipe(spec.id, functools.partial(_make_registered, spec), arguments, registered=True)
    if isinstance(env, functools.partial) and not env.args:
        env, arguments = env.func, env.keywords | arguments
    code = user_code.resolve(env)
    if hasattr(code.value, "step") and not isinstance(code.value, type):
        if arguments:
            raise BellmarkError(f"{code.name} is already made, so it takes no arguments. Give its class instead.")
        spec = getattr(code.value, "spec", None)
        name = spec.id if spec is not None and not isinstance(env, str) else code.name
        return Recipe(name, functools.partial(_copy_instance, code.value), {}, code=code.digest)
    if not callable(code.value):
        raise BellmarkError(
            f"{env!r:.80} is not an environment. Give a Gymnasium id, file.py:Name, a class or function that makes "
            "one, or an instance."
        )
    return Recipe(code.name, code.value, arguments, code=code.digest)


def open_source(env: Any, arguments: Mapping[str, Any] | None = None) -> EnvSource:
    if isinstance(env, EnvSource):
        return env
    recipe = find_recipe(env, arguments)
    made = recipe.make()
    try:
        return _examine(recipe, made)
    finally:
        close_env(made)


def _examine(recipe: Recipe, env: Any) -> EnvSource:
    vector = isinstance(env, VectorEnv)
    observation_space = env.single_observation_space if vector else env.observation_space
    action_space = env.single_action_space if vector else env.action_space
    spec, game = getattr(env, "spec", None), _atari_game(env)
    arguments = _plain_values(recipe.arguments)
    identity = {
        "name": recipe.name,
        "id": _sufficient_id(recipe, spec) if arguments.keys() == recipe.arguments.keys() and not vector else None,
        "arguments": arguments,
        "code": recipe.code,
        "layers": _describe_layers(env),
        "observation_space": space_to_json(observation_space),
        "action_space": space_to_json(action_space),
    }
    masked = False
    if game is None:
        try:
            observation, info = call_reset(env, seed=0)
            if vector:
                observation, info = next(iterate(env.observation_space, observation)), info_of(info, 0)
            masked = find_mask(None if vector else env, observation, info) is not None
        except BellmarkError as error:
            raise EnvFault(str(error)).at_step("its first reset") from error.__cause__
    time_limit = getattr(spec, "max_episode_steps", None) or _wrapped_time_limit(env)
    size = env.num_envs if vector else None
    return EnvSource(recipe, observation_space, action_space, masked, time_limit, identity, game, size)


def _sufficient_id(recipe: Recipe, spec: Any) -> str | None:
    """The id that makes this same environment. An instance or a factory has one if it is just `gymnasium.make(id)`."""
    if recipe.registered:
        return recipe.name
    if spec is None or spec.id not in gym.registry or recipe.arguments:
        return None
    checks = {"order_enforce": spec.order_enforce, "disable_env_checker": spec.disable_env_checker}
    return spec.id if repr(spec) == repr(replace(gym.registry[spec.id], **checks)) else None


def _find_spec(name: str) -> Any:
    module, _, env_id = name.rpartition(":")
    if module:
        with users_code(f"Importing {module}"):
            importlib.import_module(module)
    if env_id in gym.registry:
        return gym.registry[env_id]
    versions = [spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == env_id]
    if versions:
        return max(versions, key=lambda spec: spec.version or 0)
    raise unknown_name("environment", env_id, gym.registry, "`bellmark list` shows the ids; or give file.py:Name.")


def _make_registered(spec: Any, /, **arguments: Any) -> gym.Env:
    try:
        # Our own checks name the step and the field, and cost less.
        return gym.make(spec, disable_env_checker=True, **arguments)
    except gym.error.DependencyNotInstalled as error:
        extras = [extra for module, extra in EXTRA_OF_MODULE.items() if str(spec.entry_point).startswith(module)]
        raise BellmarkError(
            f"{spec.id} needs a package that is missing. {install_hint(*extras) if extras else error}"
        ) from error


def _takes_render_mode(factory: Callable[..., Any]) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(parameter.name == "render_mode" or parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def _copy_instance(instance: Any, /) -> Any:
    try:
        return copy.deepcopy(instance)
    except Exception as error:
        raise BellmarkError(
            f"The {type(instance).__name__} instance cannot be copied ({error}). Give a function that makes one."
        ) from error


def _atari_game(env: Any) -> atari.Game | None:
    """The game, if the native emulators can play it just as this environment would."""
    inner = without_standard_wrappers(env)
    if type(inner) is not ale_py.AtariEnv or _wrapped_time_limit(env):
        return None
    options = inner._ezpickle_kwargs  # Every argument that it was made with.
    if options["obs_type"] == "ram" or options["continuous"] or options["mode"] or options["difficulty"]:
        return None
    frames = options["max_num_frames_per_episode"] or atari.FRAMES_IN_HALF_AN_HOUR
    return atari.Game(options["game"], options["repeat_action_probability"], options["full_action_space"], frames)


def _layers(env: Any) -> list[Any]:
    """The environment's wrappers from the outside in, then the environment."""
    wrapped = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *(_layers(env.env) if wrapped else [])]


def _wrapped_time_limit(env: Any) -> int | None:
    limits = [layer._max_episode_steps for layer in _layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


def _describe_layers(env: Any) -> list[dict[str, Any]]:
    """Each layer's class, with the arguments that it kept as attributes, and the hash of the user's own."""
    described = []
    for layer in _layers(env):
        if not isinstance(layer, gym.wrappers.OrderEnforcing | gym.wrappers.PassiveEnvChecker):
            kept, names = vars(layer), inspect.signature(type(layer)).parameters.keys() - {"render_mode"}
            arguments = {name: kept[key] for name in names for key in (f"_{name}", name) if key in kept}
            code = user_code.source_digest(type(layer))
            described.append({"class": type(layer).__name__, "arguments": _plain_values(arguments), "code": code})
    return described


def _plain_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that JSON can hold, arrays included, as JSON would return them."""
    plain = {}
    for name in sorted(values):
        with suppress(TypeError, ValueError, AttributeError):
            plain[name] = json.loads(json.dumps(values[name], default=lambda array: array.tolist(), allow_nan=False))
    return plain
