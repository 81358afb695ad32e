"""`metrics.jsonl`, and its copy for TensorBoard."""

import functools
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bellmark.core.errors import import_extra
from bellmark.core.files import reading, writing

FILE_NAME = "metrics.jsonl"
Line = dict[str, float]
# The metrics that are means of a few episodes each.
NOISY = ("return", "length")


def read_metrics(folder: Path) -> list[Line]:
    path = folder / FILE_NAME
    with reading(path):
        # What follows the last newline is a line that is still being written, or was cut by a kill.
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def latest(so_far: Line, line: Line) -> Line:
    """The newest value of each metric. A check that found no value for the policy outdates the last one."""
    outdated = ("greedy_value", "policy_value") if "optimal_value" in line else ()
    return {name: value for name, value in so_far.items() if name not in outdated} | line


def newest(lines: Iterable[Line]) -> Line:
    return functools.reduce(latest, lines, {})


class MetricsLog:
    def __init__(self, folder: Path, keep_bytes: int, tensorboard: bool) -> None:
        """Drops what came after the checkpoint, at `keep_bytes`: the run is about to do that part again."""
        self._path = folder / FILE_NAME
        with writing(self._path):
            self._file = self._path.open("a+b")
            self._file.seek(0)
            self._file.truncate(self._file.read(keep_bytes).rfind(b"\n") + 1)
        self._board = None
        if tensorboard:
            summary = import_extra("tensorboard.summary", "tensorboard")
            with writing(folder / "tensorboard"):
                for stale in (folder / "tensorboard").glob("events.out.tfevents.*"):
                    stale.unlink()
                self._board = summary.Writer(str(folder / "tensorboard"))
            for line in read_metrics(folder):
                self._copy_to_board(line)

    def write(self, line: Line) -> None:
        try:
            self._file.write(json.dumps(line).encode() + b"\n")
            self._file.flush()
        except OSError:
            with writing(self._path):
                raise
        self._copy_to_board(line)

    def settle(self) -> int:
        """Waits for the lines to reach the disk, and returns the file's size."""
        with writing(self._path):
            os.fsync(self._file.fileno())
            return self._file.seek(0, os.SEEK_END)

    def close(self) -> None:
        with suppress(OSError):  # Every line was flushed, or its failure reported.
            self._file.close()
        if self._board is not None:
            with writing(self._path.with_name("tensorboard")):
                self._board.close()

    def _copy_to_board(self, line: Line) -> None:
        if self._board is not None:
            for name in line.keys() - {"steps"}:
                self._board.add_scalar(name, line[name], line["steps"])
