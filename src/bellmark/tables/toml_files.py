"""Reading a TOML file as people save it."""

import tomllib
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading
from bellmark.tables.formats import decode

MOST_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise BellmarkError(f"{path} is larger than 1 MB, the limit for a TOML file.")
        try:
            return tomllib.loads(decode(path)[0])
        except tomllib.TOMLDecodeError as error:
            raise BellmarkError(f"{path} is not valid TOML: {error}.") from None
