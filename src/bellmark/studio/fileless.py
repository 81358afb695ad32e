"""Making sure that what a request or a run folder names is no file, and so no code."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from bellmark.classic.coding import KINDS
from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.settings import AlgorithmSettings
from bellmark.games.catalogue import open_game

ELSEWHERE = "The studio opens and runs no file that it is told of. The command line does."
# The arguments whose text is known to be a mere word. In any other, it may be a file's name.
WORDS = ("fall", "map_name", "observe")
PICTURES = ("map", "desc")
GIVEN = {"policy": ("uniform",), "behaviour": ("uniform", None), "features": (*KINDS, None)}


def check_env(env: str, arguments: Mapping[str, Any]) -> None:
    if user_code.names_a_file(env):
        raise BellmarkError(f"{env} is your own code. {ELSEWHERE}")
    if user_code.names_a_built_in_game(env):
        open_game(env, arguments)
    elif env not in gym.registry or ":" in env:
        raise unknown_name("environment", env, gym.registry, ELSEWHERE)
    for name, value in arguments.items():
        is_drawn = name in PICTURES and (isinstance(value, list) or "\n" in str(value)) and not isinstance(value, dict)
        if not (name.isidentifier() and (name in WORDS or is_drawn or _is_numbers(value))):
            raise BellmarkError(f"The argument {name} may name a file. {ELSEWHERE}")


def check_settings(settings: AlgorithmSettings) -> None:
    for name in settings.model_fields_set & GIVEN.keys():
        if getattr(settings, name) not in GIVEN[name]:
            words = ", ".join(filter(None, GIVEN[name]))
            raise BellmarkError(f"Here, {name} can only be: {words}. {ELSEWHERE}")


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numbers, value))
    return value is None or isinstance(value, int | float)
