"""`metrics.jsonl`, and its copy for TensorBoard."""

import json
import os
from pathlib import Path

from bellmark.core.errors import import_extra
from bellmark.core.files import reading, writing

FILE_NAME = "metrics.jsonl"
Line = dict[str, float]


def read_metrics(folder: Path) -> list[Line]:
    path = folder / FILE_NAME
    with reading(path):
        # What follows the last newline is a line that is still being written, or was cut by a kill.
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


class MetricsLog:
    def __init__(self, folder: Path, keep_bytes: int, tensorboard: bool) -> None:
        """Drops what came after the checkpoint, at `keep_bytes`: the run is about to do that part again."""
        self._path = folder / FILE_NAME
        with writing(self._path), self._path.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read(keep_bytes).rfind(b"\n") + 1)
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
        with writing(self._path), self._path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")
        self._copy_to_board(line)

    def settle(self) -> int:
        """Waits for the lines to reach the disk, and returns the file's size."""
        with writing(self._path), self._path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def close(self) -> None:
        if self._board is not None:
            with writing(self._path.with_name("tensorboard")):
                self._board.close()

    def _copy_to_board(self, line: Line) -> None:
        if self._board is not None:
            for name in line.keys() - {"steps"}:
                self._board.add_scalar(name, line[name], line["steps"])
