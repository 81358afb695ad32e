"""A preset in a TOML file, as `tune` saves one: settings on top of one of the algorithm's own presets."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, import_extra, unknown_name
from bellmark.core.files import user_path, write_bytes
from bellmark.core.settings import GIVEN_NAMES
from bellmark.training import Request

KEYS = ("algorithm", "preset", "settings")
# These may name code, and loading a file never runs any.


def unfolded(request: Request) -> Request:
    """With the settings of any preset file typed in, so that the run knows them and needs the file no more."""
    name, typed = request.options.preset, request.typed
    if name is None or not name.lower().endswith(".toml"):
        return request
    from bellmark.tables.toml_files import read_toml

    content = read_toml(user_path(name))
    try:
        for key in content.keys() - KEYS:
            raise unknown_name("key", key, KEYS, "A setting goes under [settings].")
        if content.get("algorithm", typed.algorithm) != typed.algorithm:
            raise BellmarkError(f"It is for {content['algorithm']!r:.60}, and not for {typed.algorithm}.")
        if not isinstance(values := content.get("settings"), dict):
            raise BellmarkError("It has no [settings] table.")
        for key in values.keys() - _storable(values).keys():
            raise BellmarkError(f"It cannot name a file for {key}. Give that beside it.")
        given = {key: getattr(typed, key) for key in typed.model_fields_set}
        options = request.options.updated(preset=content.get("preset"))
        return replace(request, typed=type(typed)(**values | given), options=options)
    except BellmarkError as error:
        raise BellmarkError(f"Cannot use the preset {name}. {error}") from None


def write_preset(path: Path, algorithm: str, preset: str, settings: Mapping[str, Any]) -> None:
    values = {name: "none" if value is None else value for name, value in _storable(settings).items()}
    content = dict(zip(KEYS, (algorithm, preset, values), strict=True))
    write_bytes(path, import_extra("tomli_w", "tune").dumps(content).encode())


def _storable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Our own words for features and policies, such as tiles, are plain."""
    return {
        name: value
        for name, value in settings.items()
        if name not in GIVEN_NAMES or (isinstance(value, str) and value.replace("-", "").isalpha())
    }
