"""The policies and features that the user's settings name, each with a hash by which a run knows it again."""

import os
from pathlib import Path
from typing import Any

from bellmark.bandits.storing import is_bandit
from bellmark.core import user_code
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import files_in, reading, user_path
from bellmark.core.fingerprints import data_digest, digest
from bellmark.core.settings import GIVEN_NAMES, Settings
from bellmark.core.user_code import UserCode
from bellmark.registry import make_agent
from bellmark.runs.agents import plays_a_game
from bellmark.runs.folder import agent_path, names_an_agent


def open_given(typed: Settings) -> dict[str, UserCode]:
    """By the name of their setting. One of our own words, such as uniform or tiles, is not among them."""
    given = {}
    for name in sorted(typed.model_fields_set.intersection(GIVEN_NAMES)):
        value = getattr(typed, name)
        if callable(value) or (isinstance(value, str) and user_code.names_a_file(value)):
            given[name] = user_code.resolve(value)
        elif name != "features" and value is not None and not (isinstance(value, str) and value.lower() == "uniform"):
            given[name] = _policy(value)
    return given


def load_agent(path: Any, code: Any = None, *, or_bandit: bool = False) -> Any:
    file = agent_path(user_path(path))
    record = AgentRecord.read(file)
    if is_bandit(record):
        if not or_bandit:
            raise BellmarkError(f"{file} holds a bandit. Judge it with: bellmark bandit evaluate LOG --policy {file}")
        from bellmark.bandits.serving import Bandit

        return Bandit.load(file)
    with reading(file):
        try:
            return make_agent(record, None if code is None else user_code.resolve(code))
        except BellmarkError as error:
            raise BellmarkError(f"Cannot load {file}. {error}") from error.__cause__


def as_agent(given: Any, code: Any = None) -> Any:
    """An agent as it is, or that of a run or file."""
    if isinstance(given, str | os.PathLike):
        return load_agent(given, code)
    if not (hasattr(given, "interface") or plays_a_game(given)):
        raise BellmarkError(f"Give an agent, a run folder or an agent file, not {given!r:.80}.")
    return given


def _policy(value: Any) -> UserCode:
    if names_an_agent(value):
        value = load_agent(value)
    if plays_a_game(value):
        raise BellmarkError("That agent plays a board game, so it is no policy for an environment.")
    if hasattr(value, "interface"):
        return UserCode(value, "agent", data_digest(value.record().tensors))
    if isinstance(value, str | os.PathLike):
        with reading(path := user_path(value)):
            return UserCode(path, path.name, digest(b"".join(map(Path.read_bytes, files_in(path)))))
    return UserCode(value, type(value).__name__, data_digest(getattr(value, "policy", value)))
