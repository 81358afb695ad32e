"""What a run shows on stderr while it goes: a live bar in a terminal or notebook, a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console

from bellmark.runs.bars import Bar, NotebookBar, TerminalBar
from bellmark.runs.budget import Totals
from bellmark.runs.metrics import Line

SECONDS_BETWEEN_LOG_LINES = 10


class Display:
    def __init__(self, progress: bool | None, keep_notices: bool = False) -> None:
        """With `progress` None, it shows only to someone who is watching. Notices show once, unless kept."""
        self.notices: list[str] = []
        self._keeps_notices = keep_notices
        # One of several runs: its name, and the share of them all at its start and that it adds.
        self._part: tuple[str, float, float] | None = None
        plain = {"markup": False, "highlight": False, "emoji": False}
        self._console = Console(stderr=True, force_jupyter=False, soft_wrap=True, **plain)  # type: ignore[arg-type]
        in_notebook = Console().is_jupyter
        watched = self._console.is_interactive or in_notebook
        self._shown = watched if progress is None else progress
        self._bar: Bar | None = None
        self._last: tuple[float, str] | None = None
        if self._shown and watched:
            self._bar = NotebookBar() if in_notebook else TerminalBar(self._console)
        self._next_line = time.monotonic() + SECONDS_BETWEEN_LOG_LINES

    def __enter__(self) -> Self:
        if self._bar is not None:
            self._bar.open()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def notice(self, text: str) -> None:
        """Something that the user should know."""
        if text not in self.notices:
            self.notices.append(text)
            if not self._keeps_notices:
                self._console.print(text)

    def remark(self, text: str) -> None:
        """Something that only adds to the progress display."""
        if self._shown and self._part is None:
            self._console.print(text)

    @contextmanager
    def within(self, name: str, start: float, width: float) -> Iterator[None]:
        self._part = name, start, width
        try:
            yield
        finally:
            self._part = None

    def update(self, share: float, totals: Totals, latest: Line) -> None:
        minutes, seconds = divmod(int(totals.seconds), 60)
        parts = [f"{minutes}:{seconds:02}", f"{totals.steps:,} steps"]
        if self._part is not None:
            parts, share = [self._part[0], *parts], min(1, self._part[1] + share * self._part[2])
        for name, label in (
            ("return", "return"),
            ("evaluation_return", "evaluation"),
            ("policy_loss", "policy loss"),
            ("elo", "Elo"),
        ):
            if name in latest:
                parts.append(
                    f"{label} {latest[name]:,.4g}" if abs(latest[name]) < 1e3 else f"{label} {latest[name]:,.0f}"
                )
        self.show(share, "  ".join(parts))

    def show(self, share: float, words: str) -> None:
        self._last = share, words
        if self._bar is not None:
            self._bar.show(share, words)
        elif self._shown and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + SECONDS_BETWEEN_LOG_LINES
            self._console.print(f"{share:4.0%}  {words}")

    def refresh(self) -> None:
        """Shows the last words again, so that a log is not silent through a long wait."""
        if self._bar is None and self._last is not None:
            self.show(*self._last)
