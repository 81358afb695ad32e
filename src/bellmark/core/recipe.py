"""From what a user calls an environment (an id, a file, a factory, an instance) to something that makes copies."""

import copy
import functools
import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import ale_py
import gymnasium as gym

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, install_hint, unknown_name, users_code

gym.register_envs(ale_py)

OLD_GYM_MEND = (
    "as in the old gym package. Subclass gymnasium.Env, return (observation, info) from reset(seed=None, options=None) "
    "and (observation, reward, terminated, truncated, info) from step; or wrap it in shimmy.GymV21CompatibilityV0"
)
EXTRA_OF_MODULE = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco"}


@dataclass(frozen=True)
class Recipe:
    """How to make an environment, and the words by which a run knows it again."""

    name: str
    factory: Callable[..., Any]
    arguments: dict[str, Any]
    registered: bool = False
    code: str = ""
    is_instance: bool = False

    def make(self, render_mode: str | None = None) -> Any:
        with users_code(f"Making the environment {self.name}"):
            told = {"render_mode": render_mode} if render_mode and _takes_render_mode(self.factory) else {}
            env = self.factory(**(self.arguments | told))
            if render_mode and not told:
                getattr(env, "unwrapped", env).render_mode = render_mode
        if not (hasattr(env, "reset") and hasattr(env, "step")):
            if hasattr(env, "legal") and hasattr(env, "play"):
                raise BellmarkError(f"{self.name} is a two-player game, and this needs an environment. Try alphazero.")
            raise BellmarkError(f"{self.name} gave a {type(env).__name__}, which has no reset and step methods.")
        for name in ("observation_space", "action_space"):
            space = getattr(env, name, None)
            if type(space).__module__.startswith("gym."):
                raise BellmarkError(f"The {name} of {self.name} is not Gymnasium's, {OLD_GYM_MEND}.")
            if not isinstance(space, gym.Space):
                raise BellmarkError(f"{self.name} must set self.{name} to a Gymnasium space when it is made.")
        return env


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
        return Recipe(name, functools.partial(_copy_instance, code.value), {}, code=code.digest, is_instance=True)
    if not callable(code.value):
        raise BellmarkError(
            f"{env!r:.80} is not an environment. Give a Gymnasium id, file.py:Name, a class or function that makes "
            "one, or an instance."
        )
    return Recipe(code.name, code.value, arguments, code=code.digest)


def close_env(env: Any) -> None:
    if hasattr(env, "close"):
        with users_code("The environment's close"):
            env.close()


def _find_spec(name: str) -> Any:
    module, _, env_id = name.rpartition(":")
    if module and not user_code.names_a_built_in_game(name):
        package = module.partition(".")[0]
        if "-" in package and importlib.util.find_spec(package) is None:  # As packages are named on PyPI.
            mended = f"{module.replace('-', '_')}:{env_id}"
            raise BellmarkError(f"Name {module} as it is imported, with no hyphen: perhaps {mended}.")
        with users_code(f"Importing {module}"):
            importlib.import_module(module)
    if env_id in gym.registry:
        return gym.registry[env_id]
    versions = [spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == env_id]
    if versions:
        return max(versions, key=lambda spec: spec.version or 0)
    if user_code.names_a_built_in_game(name):
        raise BellmarkError(f"{name} is a two-player game, and this needs an environment. alphazero learns games.")
    error = unknown_name("environment", env_id, gym.registry, "`bellmark list` shows the ids; or give file.py:Name.")
    raise error if module else BellmarkError(f"{error} If another package registers it, give package:{env_id}.")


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
    parameters = user_code.parameters_of(factory).values()
    return any(parameter.name == "render_mode" or parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def _copy_instance(instance: Any, /) -> Any:
    try:
        return copy.deepcopy(instance)
    except Exception as error:
        raise BellmarkError(
            f"The {type(instance).__name__} instance cannot be copied ({error}). Give a function that makes one."
        ) from error
