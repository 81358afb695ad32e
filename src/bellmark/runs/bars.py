"""A progress bar that is redrawn in place, and is gone when the work ends."""

import time
from html import escape
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

SECONDS_BETWEEN_MESSAGES = 0.2


class TerminalBar:
    def __init__(self, console: Console) -> None:
        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        self._progress = Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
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
