"""What `bellmark check` says of a game."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError
from bellmark.core.recipe import close_env
from bellmark.envs.checker import Examination, Finding
from bellmark.games.catalogue import open_game
from bellmark.games.checker import examine
from bellmark.games.game import METHODS, Game

RANDOM_GAMES = 200


def is_game(value: Any, arguments: Mapping[str, Any]) -> bool:
    if isinstance(value, Game):
        return True
    if isinstance(value, str):
        if not user_code.names_a_file(value):
            return user_code.names_a_built_in_game(value)
        value = user_code.resolve(value).value
    if inspect.isfunction(value):
        with suppress(Exception):  # The check itself will say what is wrong with it.
            close_env(value := value(**arguments))
    return not hasattr(value, "step") and any(hasattr(value, method) for method in METHODS)


def examine_game(name: str, arguments: Mapping[str, Any]) -> Examination:
    from bellmark.games.machine_code import machine_code

    result = Examination(name)
    try:
        game = open_game(name, arguments, trusted=True)
        result.facts = examine(game, RANDOM_GAMES)
        _run_natively(game)
    except BellmarkError as error:
        result.findings.append(Finding("error", str(error)))
        return result
    obstacle = machine_code(game).obstacle
    result.facts["compiled"] = obstacle is None
    if obstacle is not None:
        result.findings.append(
            Finding("warning", f"It runs as plain Python, many times slower, since Numba refused it: {obstacle}")
        )
    if result.facts["drawn_by_length"]:
        result.findings.append(
            Finding("warning", f"Some games were drawn by reaching longest, {game.longest:,} moves.")
        )
    return result


def _run_natively(game: Game) -> None:
    """Each operation once, as a search would call it."""
    from bellmark.core.native import native
    from bellmark.games import machine_code
    from bellmark.games.rules import Rules, as_bytes, ask, raise_any_fault

    rules, stream = Rules.of(game), np.ones(1, np.uint64)
    outputs = {"LEGAL": rules.mask, "WINNING": rules.mask, "OBSERVE": rules.planes, "PLAYOUT": stream}
    for name, out in outputs.items():
        arguments = rules, getattr(machine_code, name), as_bytes(game.first_state), game.longest, out
        native(ask, *arguments)(*arguments)
    raise_any_fault(game, rules)
