"""A run folder, as Python and notebooks see it."""

import os
from typing import Any

from bellmark.core.displayed import Displayed
from bellmark.core.errors import unknown_name
from bellmark.core.files import reading, user_path
from bellmark.reports.series import series_of
from bellmark.runs.folder import SETTINGS, read_settings, seed_folders
from bellmark.runs.metrics import Line, read_metrics


class Run(Displayed):
    """Read afresh each time that it is asked, so it may still be training. A folder of seeds has them as `seeds`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = user_path(folder)
        self.seeds = [Run(seed) for seed in seed_folders(self.folder)]
        self._first = self.seeds[0].folder if self.seeds else self.folder
        stored = read_settings(self._first)
        with reading(self._first / SETTINGS):
            self.algorithm: str = stored["resolved"]["algorithm"]
            self.environment: str = stored["environment"]["name"]
            self.settings: dict[str, Any] = stored["resolved"]["settings"]

    @property
    def metrics(self) -> list[Line]:
        """The lines of its log; for a folder of seeds, those of the first."""
        return read_metrics(self._first)

    def curve(self, metric: str = "return", against: str = "steps") -> Any:
        """Two arrays: the steps, episodes or seconds at which a metric was logged, and its values."""
        lines = self.metrics
        for name in {metric, against} - (known := {name for line in lines for name in line}):
            raise unknown_name("metric", name, known)
        return series_of(lines, against, metric)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.algorithm} on {self.environment}>"
