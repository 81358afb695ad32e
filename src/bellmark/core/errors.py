"""The errors that users meet, and the pieces their messages share."""

import difflib
import importlib
import itertools
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


class BellmarkError(Exception):
    """Something that the user can mend. The message names the cause and the mend."""


class TableError(BellmarkError):
    """A fault in a user's table. `rows` has the cells of each line that the message names, by its number."""

    def __init__(self, message: str, header: Sequence[str] = (), rows: Mapping[int, Sequence[str]] | None = None):
        super().__init__(message)
        self.header, self.rows = header, rows or {}


class Notice(UserWarning):
    """Something to know about an answer, which stands all the same."""


def some_names(names: Iterable[object], count: int, shown: int = 8) -> str:
    """The first few of `count` names."""
    listed = ", ".join(f"{name!r:.60}" for name in itertools.islice(names, shown))
    return listed if count <= shown else f"{listed} and {count - shown:,} more"


def unknown_name(kind: str, name: str, known: Iterable[str], otherwise: str = "") -> BellmarkError:
    """An error that offers the nearest known names, or else `otherwise`, or else all of them."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = [by_lower_case[match] for match in difflib.get_close_matches(name.lower(), by_lower_case)]
    if nearest:
        advice = f"Did you mean {' or '.join(nearest)}?"
    else:
        advice = otherwise or f"Choose from: {', '.join(sorted(by_lower_case.values()))}."
    return BellmarkError(f"Unknown {kind} {name!r}. {advice}")


def describe_exception(error: BaseException) -> str:
    """One line for an exception from the user's code: its type, its message and where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
        if frames and not isinstance(error, SyntaxError)
        else ""
    )
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Turns any exception from the user's code into an error that begins with `doing`."""
    try:
        yield
    except BellmarkError:
        raise
    except Exception as error:
        raise BellmarkError(f"{doing} raised {describe_exception(error)}") from error


def install_hint(extra: str) -> str:
    return f"Install it from bellmark's checkout with: pip install '.[{extra}]'"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BellmarkError(f"This needs the {extra} extra. {install_hint(extra)}") from error
