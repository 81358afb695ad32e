"""A progress bar that is redrawn in place, and is gone when the work ends."""

import os
import sys
import time
from html import escape
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.spinner import Spinner

SECONDS_BETWEEN_MESSAGES = 0.2


def _print_past_the_bar() -> None:
    """In a fork, the bar's lock may be held by a thread that was not copied."""
    sys.stderr = getattr(sys.stderr, "rich_proxied_file", sys.stderr)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_print_past_the_bar)


def spinner(words: str) -> Live:
    """It keeps to the present stderr, so it goes on turning while other code silences that."""
    turning = Spinner("dots", words)
    return Live(turning, console=Console(file=sys.stderr), refresh_per_second=8, transient=True, redirect_stdout=False)


class TerminalBar:
    def __init__(self, console: Console) -> None:
        # The spinner goes on turning while compiling or evaluating holds up the bar.
        columns = SpinnerColumn(), BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        self._progress = Progress(
            *columns, console=console, refresh_per_second=2, transient=True, redirect_stdout=False
        )
        self._task = self._progress.add_task("starting", total=1)
        self.open, self.close = self._progress.start, self._progress.stop

    def show(self, share: float, words: str) -> None:
        self._progress.update(self._task, completed=share, description=words, refresh=True)


class NotebookBar:
    """One output that is updated, which needs no widgets."""

    def open(self) -> None:
        from IPython.display import display

        self._output: Any = display(self._content(0, "starting"), raw=True, display_id=True)
        self._due = 0.0

    def show(self, share: float, words: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + SECONDS_BETWEEN_MESSAGES
            self._output.update(self._content(share, words), raw=True)

    def close(self) -> None:
        self._output.update({"text/plain": "", "text/html": ""}, raw=True)

    @staticmethod
    def _content(share: float, words: str) -> dict[str, str]:
        return {"text/plain": words, "text/html": f'<progress value="{share:.3f}"></progress> {escape(words)}'}


Bar = TerminalBar | NotebookBar
