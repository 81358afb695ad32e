"""The one folder that the studio may read and write."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

from fastapi import Depends, Request

from bellmark.core.errors import BellmarkError
from bellmark.core.files import exists, reading, user_path
from bellmark.runs.folder import AGENT, SETTINGS
from bellmark.runs.metrics import FILE_NAME
from bellmark.runs.trainer import LOCK
from bellmark.studio.sittings import LOG

MOST_FOLDERS = 20_000


class Folder:
    def __init__(self, path: Path) -> None:
        self.as_typed, self.root = path, user_path(path).resolve()
        if self.root.exists() and not self.root.is_dir():
            raise BellmarkError(f"{path} is a file. Give the folder that holds your runs.")

    def inside(self, name: str) -> Path:
        """A link could lead anywhere, so there may be none on the way, and none within that leads out."""
        path = self.root.joinpath(*PurePosixPath(name).parts)
        with reading(path):
            if "\0" in name or path.resolve() != path or not path.is_relative_to(self.root):
                raise BellmarkError(f"{name!r:.100} is not a plain name under {self.as_typed}.")
            if any(
                part.is_symlink() and not Path(os.path.realpath(part)).is_relative_to(path) for part in path.rglob("*")
            ):
                raise BellmarkError(f"{name} holds a link to somewhere else, and the studio follows none.")
        return path

    def run(self, name: str) -> Path:
        path = self.inside(name)
        if not any(exists(path / file) for file in (SETTINGS, LOG)):
            raise BellmarkError(f"There is no run {name} in {self.as_typed}.")
        return path

    def runs(self) -> Iterator[str]:
        for folder, files in self._walk():
            if _is_a_run(files) or (LOG in files and folder != self.root):
                yield self._name(folder)

    def agent_files(self) -> Iterator[str]:
        for folder, files in self._walk():
            if not _is_a_run(files):
                yield from (self._name(folder / file) for file in sorted(files) if file.endswith(".safetensors"))

    def _walk(self) -> Iterator[tuple[Path, list[str]]]:
        for _, (folder, inner, files) in zip(range(MOST_FOLDERS), os.walk(self.root), strict=False):
            shown = [] if _is_a_run(files) else [name for name in inner if not name.startswith(".")]
            inner[:] = sorted(shown, key=lambda name: (len(name), name))
            yield Path(folder), files

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _is_a_run(files: list[str]) -> bool:
    """Other programs have a settings.json too."""
    return SETTINGS in files and any(name in files for name in (FILE_NAME, AGENT, LOCK, LOG))


def _of(request: Request) -> Folder:
    return request.app.state.folder


TheFolder = Annotated[Folder, Depends(_of)]
