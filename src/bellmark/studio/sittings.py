"""The log of a run that the studio started: each sitting's command, and what that printed."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from bellmark.core.files import reading
from bellmark.runs.budget import Budget

LOG = "studio.log"
PROMPT, COMPLAINT = "$ bellmark ", "bellmark: "
NEWEST_BYTES = 20_000


class Sitting(NamedTuple):
    # Whether it got as far as training, and why it failed, if it did.
    has_begun: bool
    complaint: str | None


def heading(words: list[str]) -> bytes:
    return f"\n{PROMPT}{shlex.join(words)}\n".encode(errors="replace")


def printed(run: Path) -> str:
    """The end of the log, if there is one."""
    if not (run / LOG).exists():
        return ""
    with reading(run / LOG), (run / LOG).open("rb") as file:
        file.seek(max(0, (run / LOG).stat().st_size - NEWEST_BYTES))
        return file.read().decode(errors="replace")


def last_sitting(run: Path) -> Sitting:
    _, is_whole, text = printed(run).rpartition(f"\n{PROMPT}")
    lines = text.splitlines()[1:]
    failed = lines and (lines[-1].startswith(COMPLAINT) or "Traceback (most recent call last):" in lines)
    # Training begins by saying what it trains, and with which preset.
    has_begun = not is_whole or any(", preset " in line and not line.startswith(COMPLAINT) for line in lines)
    return Sitting(has_begun, lines[-1].removeprefix(COMPLAINT) if failed else None)


def last_budget(run: Path) -> dict[str, str]:
    """That of the newest command, as typed. The run's own files keep only the one that its schedules follow."""
    if not (run / LOG).exists():
        return {}
    with reading(run / LOG):
        command = (run / LOG).read_bytes().rpartition(f"\n{PROMPT}".encode())[2].partition(b"\n")[0]
    flags = command.decode(errors="replace").partition(" --out ")[0]
    return dict(re.findall(rf" --({'|'.join(Budget.model_fields)})[ =](\S+)", flags))


def has_failed(run: Path) -> bool:
    """A command that was refused is no failure of the run, and nor is one that it has since outlived."""
    has_begun, complaint = last_sitting(run)
    if not (has_begun and complaint):
        return False
    return all(path.stat().st_mtime <= (run / LOG).stat().st_mtime for path in run.glob("*.safetensors"))
