"""Checkpoints: immutable files under one manifest, which is replaced atomically.

A crash at any moment leaves the old manifest with all its files, or the new one with all of its.
"""

import json
import shutil
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bellmark.core import tagged
from bellmark.core.agent_file import encode_tensors
from bellmark.core.errors import BellmarkError
from bellmark.core.files import check_format, exists, reading, write_bytes, write_json, writing
from bellmark.core.protocols import Ring, State

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CHUNK_BYTES = 16_000_000


def files_of(manifest: dict[str, Any]) -> list[str]:
    """From the newest, which the next checkpoint will remove, to the oldest."""
    entries = [manifest["arrays"], *(chunk for ring in manifest["rings"].values() for chunk in reversed(ring))]
    return [Path(entry["file"]).name for entry in entries]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest_path = folder / MANIFEST
        self._manifest: dict[str, Any] = {"generation": 0, "rings": {}}
        if self.exists:
            with reading(self._manifest_path):
                self._manifest = json.loads(self._manifest_path.read_bytes())
                check_format(self._manifest_path, self._manifest["format_version"], FORMAT_VERSION)

    @property
    def exists(self) -> bool:
        return exists(self._manifest_path)

    def save(self, state: State, rings: Mapping[str, Ring]) -> None:
        arrays: dict[str, np.ndarray] = {}
        tree = tagged.split(state, arrays)
        generation = self._manifest["generation"] + 1
        manifest = {
            "format_version": FORMAT_VERSION,
            "generation": generation,
            "rings": {name: list(self._save_ring(name, ring)) for name, ring in rings.items()},
            "arrays": self._write(f"state-{generation}", arrays),
            "state": tree,
        }
        write_json(self._manifest_path, manifest)
        self._manifest = manifest
        self.remove_unlisted()

    def state(self) -> State:
        with reading(self._manifest_path):
            return tagged.join(self._manifest["state"], self._read(self._manifest["arrays"]))

    def fill(self, rings: Mapping[str, Ring]) -> None:
        with reading(self._manifest_path):
            for name, ring in rings.items():
                for chunk in self._manifest["rings"][name]:
                    places = np.arange(chunk["start"], chunk["end"]) % ring.capacity
                    for column, rows in self._read(chunk).items():
                        ring.columns[column][places] = rows
                    ring.end = chunk["end"]

    def discard(self) -> None:
        with writing(self.folder):
            self._manifest_path.unlink(missing_ok=True)
            if self.folder.exists():
                shutil.rmtree(self.folder)

    def _save_ring(self, name: str, ring: Ring) -> Iterator[dict[str, Any]]:
        """Chunks end at fixed rows, so only the last, unfinished one is ever written again."""
        chunk_rows = max(1, CHUNK_BYTES // ring.row_bytes)
        written = {chunk["end"]: chunk for chunk in self._manifest["rings"].get(name, [])}
        start = ring.start
        while start < ring.end:
            end = min((start // chunk_rows + 1) * chunk_rows, ring.end)
            if end in written and written[end]["start"] <= start:
                yield written[end]
            else:
                places = np.arange(start, end) % ring.capacity
                rows = {column: values[places] for column, values in ring.columns.items()}
                yield {"start": start, "end": end, **self._write(f"{name}-{start}-{end}", rows)}
            start = end

    def _write(self, stem: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        content = encode_tensors(arrays)
        write_bytes(self.folder / f"{stem}.safetensors", content)
        return {"file": f"{stem}.safetensors", "crc32": zlib.crc32(content)}

    def _read(self, entry: dict[str, Any]) -> dict[str, np.ndarray]:
        path = self.folder / Path(entry["file"]).name
        with reading(path):
            content = path.read_bytes()
        if zlib.crc32(content) != entry["crc32"]:
            raise BellmarkError(
                f"{path} is damaged, so this run cannot continue. Restore the file, or start from the run's weights "
                f"with --from {self.folder.parent} and another --out."
            )
        return safetensors.numpy.load(content)

    def remove_unlisted(self) -> None:
        listed = set(files_of(self._manifest))
        for path in self.folder.glob("*.safetensors"):
            if path.name not in listed:
                with writing(path):
                    path.unlink()
