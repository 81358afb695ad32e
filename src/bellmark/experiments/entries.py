"""Finding runs, and telling which are seeds of one method and which share an environment."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import exists, reading
from bellmark.core.fingerprints import digest
from bellmark.core.settings import GIVEN_NAMES
from bellmark.runs.folder import LAST, SETTINGS, read_settings
from bellmark.runs.run_files import Standing

NOT_GIVEN = "default"


@dataclass(frozen=True)
class Entry:
    folder: Path
    settings: dict[str, Any]
    standing: Standing
    # Two runs have the same label just if they have the same method, or the same environment.
    method: str
    environment: str

    @property
    def horizon(self) -> tuple[str, float]:
        return _horizon(self.settings)


def run_folders(folders: Sequence[Path], notes: list[str]) -> list[Path]:
    """The runs in or under these, each once."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not (exists(folder) and folder.is_dir()):
            raise BellmarkError(f"There is no folder {folder}." + " Give a run's folder, not a file." * folder.exists())
        if not (runs := list(_runs_under(folder, notes))):
            raise BellmarkError(" ".join([f"{folder} holds no run.", *notes[-1:]]))
        found |= {run.resolve(): run for run in runs}
    return list(found.values())


def _runs_under(folder: Path, notes: list[str]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        notes.append(f"Left out, since it cannot be read: {error.filename}.")

    visited = set()
    for root, inner, files in os.walk(folder, onerror=note, followlinks=True):
        if (real := Path(root).resolve()) in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted((name for name in inner if name[0] != "."), key=lambda name: (len(name), name))
        if SETTINGS in files:
            inner.clear()
            yield Path(root)
        elif "study.sqlite" in files:  # Its trials were stopped early, or picked for their luck.
            inner[:] = set(inner) & {"fresh"}


def read_entries(runs: Sequence[Path]) -> list[Entry]:
    """Each run must have saved."""
    stored, standings, methods, places = [read_settings(run) for run in runs], [], [], []
    for run, settings in zip(runs, stored, strict=True):
        with reading(run):
            standings.append(Standing.from_json(AgentRecord.read(run / LAST).description["run"]))
            methods.append(_method(settings))
            assert isinstance(settings["seed"], int) and _resolved(settings)
            places.append(_place(settings["environment"]))
    environments = _labels(places)
    # The budget tells methods apart only where nothing else does, since each environment may have its own.
    budgets: dict[str, set[str]] = {}
    for method, environment, settings in zip(methods, environments, stored, strict=True):
        budgets.setdefault(json.dumps([method, environment], sort_keys=True), set()).add(_budget(settings))
    if any(len(several) > 1 for several in budgets.values()):
        methods = [
            method | {"first_budget": _budget(settings)} for method, settings in zip(methods, stored, strict=True)
        ]
    entries = [Entry(*parts) for parts in zip(runs, stored, standings, _labels(methods), environments, strict=True)]
    firsts: dict[tuple[Any, ...], Path] = {}
    for entry in entries:
        if (
            first := firsts.setdefault((entry.method, entry.environment, entry.settings["seed"]), entry.folder)
        ) != entry.folder:
            raise BellmarkError(f"{first} and {entry.folder} have the same settings and seed. Name only one of them.")
    return entries


def differing_settings(entries: Sequence[Entry]) -> dict[str, dict[str, str]]:
    """By setting and then by method, as resolved: those on which two methods that have them disagree."""
    values: dict[str, dict[str, dict[str, None]]] = {}
    for entry in entries:
        for name, value in _resolved(entry.settings).items():
            values.setdefault(name, {}).setdefault(entry.method, {})[_word(value)] = None
    words = {name: {method: " / ".join(sorted(seen)) for method, seen in own.items()} for name, own in values.items()}
    return {name: own for name, own in words.items() if len(set(own.values())) > 1}


def _resolved(settings: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: settings["resolved"][key] for key in ("algorithm", "preset")} | {"first_budget": _budget(settings)}
    own |= {key: value for key, value in _method(settings).items() if key in ("network", "starting_weights")}
    return own | settings["resolved"]["settings"]


def _method(settings: Mapping[str, Any]) -> dict[str, Any]:
    network = settings["network"] and f"{settings['network']['name']} ({settings['network']['code'][:6]})"
    own = {"name": settings["algorithm"], "preset": settings["preset"], **settings["typed"]}
    for name in own.keys() & GIVEN_NAMES & settings.keys():
        own[name] = f"{own[name]} ({settings[name]['code'][:6]})"
    own = {name: value for name, value in own.items() if name != "preset" or value is not None}
    weights = settings["starting_weights"]
    return own | {"network": network or NOT_GIVEN, "starting_weights": weights[:6] if weights else NOT_GIVEN}


def _place(identity: Mapping[str, Any]) -> dict[str, Any]:
    whole = digest(json.dumps(identity, sort_keys=True).encode())[:6]
    return {f"env.{key}": value for key, value in identity.get("arguments", {}).items()} | {
        "name": identity["name"],
        "version": whole,
    }


def _budget(settings: Mapping[str, Any]) -> str:
    return "{1:,} {0}".format(*_horizon(settings))


def _horizon(settings: Mapping[str, Any]) -> tuple[str, float]:
    """The budget that its schedules ran over."""
    ((unit, amount),) = settings["resolved"]["horizon"].items()
    return unit, amount


def _labels(identities: list[dict[str, Any]]) -> list[str]:
    """Each one's name, and the values in which it differs from others of that name; its version only if need be."""
    distinct = {json.dumps(one, sort_keys=True): one for one in identities}
    by_name: dict[str, dict[str, dict[str, Any]]] = {}
    for key, one in distinct.items():
        by_name.setdefault(one["name"], {})[key] = one
    labels: dict[str, str] = {}
    for name, kin in by_name.items():
        keys = sorted({key for one in kin.values() for key in one} - {"version"})
        keys = [key for key in keys if len({_word(one.get(key, NOT_GIVEN)) for one in kin.values()}) > 1]
        own = {
            whole: " ".join(
                [
                    name,
                    *(f"{k.removeprefix('env.')}={_word(one[k])}" for k in keys if one.get(k, NOT_GIVEN) != NOT_GIVEN),
                ]
            )
            for whole, one in kin.items()
        }
        alike = len(set(own.values())) < len(own)
        labels |= {
            whole: f"{label} (version {digest(whole.encode())[:6]})" if alike else label for whole, label in own.items()
        }
    return [labels[json.dumps(one, sort_keys=True)] for one in identities]


def _word(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_word, value))
    return f"{value:.4g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
