"""Names with values, as people give them: KEY=VALUE in a command, and a dict in Python."""

import ast
from typing import Any

from bellmark.core.errors import BellmarkError

WORDS = {"true": True, "false": False, "none": None, "null": None}


def user_dict(given: Any, name: str) -> dict[str, Any]:
    try:
        return {} if given is None else dict(given)
    except TypeError, ValueError:
        raise BellmarkError(f"{name} must be a dict, not {given!r:.80}.") from None


def parse_pairs(pairs: list[str] | None, flag: str) -> dict[str, str]:
    texts = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (equals and key):
            raise BellmarkError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        texts[key] = text
    return texts


def parse_env_args(pairs: list[str] | None) -> dict[str, Any]:
    """A value is a Python literal, or true, false or none in any case, or else text."""
    texts = parse_pairs(pairs, "--env-arg").items()
    return {key: WORDS[text.lower()] if text.lower() in WORDS else literal_or_text(text) for key, text in texts}


def literal_or_text(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return text
