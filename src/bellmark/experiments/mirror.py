"""Copying a run folder between machines, while it is being written, so that the copy can always continue."""

import json
from pathlib import Path
from typing import Any

from bellmark.core.files import reading, write_bytes
from bellmark.runs import metrics
from bellmark.runs.checkpoint import MANIFEST, Checkpoint, files_of
from bellmark.runs.folder import AGENT, CHECKPOINT, LAST, SCORE, SETTINGS

LIST = f"{CHECKPOINT}/{MANIFEST}"
# A run writes these in this order. They are read in the opposite one, so that none is ahead of those before it.
FILES = (SETTINGS, metrics.FILE_NAME, LIST, AGENT, LAST, SCORE)


class Shelf:
    """One end of a copy."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, *names: str) -> list[bytes | None]:
        return [self._content(self.folder / name) for name in names]

    def write(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            if content != self._content(self.folder / name):
                write_bytes(self.folder / name, content)
        if LIST in files:
            Checkpoint(self.folder / CHECKPOINT).remove_unlisted()

    @staticmethod
    def _content(path: Path) -> bytes | None:
        with reading(path):
            try:
                return path.read_bytes()
            except FileNotFoundError:
                return None


def copy_run(source: Any, target: Any, with_checkpoint: bool = True) -> bool:
    """Between shelves. False if a newer checkpoint overtook the copy, which leaves the target as it stood."""
    names = [name for name in reversed(FILES) if with_checkpoint or name != LIST]
    found = dict(zip(names, source.read(*names), strict=True))
    if found[SETTINGS] is None:
        return True
    target.write({SETTINGS: found[SETTINGS]})
    held = set(_listed(*target.read(LIST)))
    for name in _listed(found.get(LIST)):
        if name not in held:
            if (content := source.read(name)[0]) is None:
                return False
            target.write({name: content})
    target.write({name: found[name] for name in FILES if found.get(name) is not None})
    return True


def _listed(manifest: bytes | None) -> list[str]:
    with reading(Path(LIST)):
        return [] if manifest is None else [f"{CHECKPOINT}/{name}" for name in files_of(json.loads(manifest))]
