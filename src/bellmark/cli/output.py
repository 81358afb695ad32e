"""What commands print: text for people, or exactly one JSON object for programs."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from typing import Any


def complain(message: str) -> None:
    print("bellmark:", *message.split(), file=sys.stderr)


def answer(as_json: bool, data: dict[str, Any], *lines: str | None) -> None:
    text = json.dumps(data) if as_json else "\n".join(line for line in lines if line is not None)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def waiting(words: str) -> AbstractContextManager[object]:
    """A spinner, in a terminal only."""
    if not sys.stderr.isatty():
        return nullcontext()
    from bellmark.runs.bars import spinner

    return spinner(words)


@contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Sends whatever the user's code prints, from Python or from native code, to stderr."""
    real = sys.stdout
    real.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        real.flush()
        os.dup2(kept, 1)
        os.close(kept)
