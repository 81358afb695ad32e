"""The user's files that a job needs, packed to be laid out in the same way on another machine."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bellmark.core import user_code
from bellmark.core.errors import BellmarkError
from bellmark.core.files import files_in, is_a_file, reading, user_path, writing

MOST_BYTES = 500_000_000


@dataclass
class Parcel:
    """Files lie by their whole paths under one root, so a name relative to the working folder finds the same file."""

    here: Path = field(default_factory=lambda: Path.cwd().resolve())
    files: dict[Path, bytes] = field(default_factory=dict)
    size: int = 0

    def add(self, given: Any) -> str:
        """Packs a file or a folder, and gives its name on the other side."""
        path = user_path(given).resolve()
        for file in files_in(path):
            if file not in self.files:
                with reading(file):
                    self.size += file.stat().st_size
                    if self.size > MOST_BYTES:
                        raise BellmarkError(f"With {given}, a job's files pass {MOST_BYTES // 10**6} MB, the limit.")
                    self.files[file] = file.read_bytes()
        return self.name_of(path)

    def add_named(self, value: Any) -> Any:
        """Packs what `value` names, if that is code or a file, and gives the value for the other side."""
        if isinstance(value, str) and user_code.names_a_file(value):
            path, imported = user_code.files_of(value)
            for file in imported:
                self.add(file)
            return f"{self.add(path)}:{value.rpartition(':')[2]}"
        if callable(value):
            raise BellmarkError(f"To travel to a cluster, {user_code.name_of(value)} must be named as file.py:Name.")
        is_path = isinstance(value, str | os.PathLike)
        return self.add(value) if is_path and is_a_file(user_path(value)) else value

    def name_of(self, path: Path) -> str:
        return os.path.relpath(path.resolve(), self.here)

    def unpack(self, root: Path) -> Path:
        """Returns the folder to work in."""
        for path, content in self.files.items():
            with writing(place := _under(root, path)):
                place.write_bytes(content)
        _under(root, self.here).mkdir(parents=True, exist_ok=True)
        return _under(root, self.here)


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to(path.anchor)
