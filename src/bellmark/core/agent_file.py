"""The agent file: one safetensors file with a JSON description. It is data; reading it runs nothing."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from bellmark.core.errors import BellmarkError
from bellmark.core.files import check_format, reading, write_bytes

FORMAT_VERSION = 1
PICKLE_SIGNATURES = (b"\x80", b"PK\x03\x04")  # torch.save and Stable-Baselines3 put their pickles in a zip.


@dataclass(frozen=True)
class AgentRecord:
    """The content of an agent file. `description["algorithm"]` says who can make an agent of it."""

    description: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def without_run(self) -> AgentRecord:
        """A run's newest weights also hold its totals, which are no part of the agent."""
        return AgentRecord({key: value for key, value in self.description.items() if key != "run"}, self.tensors)

    def write(self, path: Path) -> None:
        metadata = {"format_version": str(FORMAT_VERSION), "bellmark": json.dumps(self.description)}
        write_bytes(path, encode_tensors(self.tensors, metadata))

    @classmethod
    def describe(cls, path: Path) -> dict[str, Any]:
        """The description alone, which is quick however large the weights are."""
        return cls.read(path, weights=False).description

    @classmethod
    def read(cls, path: Path, weights: bool = True) -> AgentRecord:
        with reading(path):
            with path.open("rb") as file:
                signature = file.read(4)
            try:
                with safe_open(path, "numpy") as opened:
                    metadata = opened.metadata() or {}
                    if "bellmark" not in metadata:
                        raise BellmarkError(f"{path} is a safetensors file, but not a bellmark agent.")
                    check_format(path, int(metadata["format_version"]), FORMAT_VERSION)
                    tensors = {name: opened.get_tensor(name) for name in opened.offset_keys() if weights}
            except SafetensorError as error:
                if signature.startswith(PICKLE_SIGNATURES):
                    raise BellmarkError(
                        f"{path} looks like a pickle. Opening one can run code, so bellmark does not; "
                        "give an agent.safetensors file."
                    ) from None
                raise BellmarkError(f"{path} is truncated, damaged or not an agent file ({error}).") from None
            return cls(json.loads(metadata["bellmark"]), tensors)


def encode_tensors(tensors: dict[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides say.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in tensors.items()}, metadata)
