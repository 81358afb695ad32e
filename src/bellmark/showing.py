"""The Python interface to pictures of runs and agents: plot and watch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bellmark.api import PathLike
from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.core.pairs import user_dict
from bellmark.given import as_agent
from bellmark.reports import clips


def plot(*runs: PathLike, out: PathLike | None = None, metric: str | None = None, against: str | None = None) -> Path:
    """Draws the learning curves of run folders, or of folders of seeds, in a .png, .svg or .pdf.

    Args:
        out: Unless given, curve.png in the first run.
        metric: Unless given, the return and any exact checks.
        against: "steps", "seconds" or "episodes".
    """
    from bellmark.reports import curves

    return curves.plot([user_path(run) for run in runs], None if out is None else user_path(out), metric, against)


def watch(
    agent: Any,
    env: Any = None,
    *,
    out: PathLike | None = None,
    episodes: int = 1,
    max_steps: int = 5_000,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
) -> clips.Performance:
    """Shows an agent, or that of a run, in a window; or saves it as a .gif or .mp4. The result has `returns`."""
    for name, value, least in (("episodes", episodes, 1), ("max_steps", max_steps, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise BellmarkError(f"{name} must be a whole number from {least} up, not {value!r:.60}.")
    agent = as_agent(agent)
    with clips.perform(agent, env, user_dict(env_args, "env_args"), episodes, seed, max_steps) as performance:
        if out is None:
            clips.show(performance, f"bellmark: {agent.interface.name}")
        else:
            clips.record(performance, user_path(out))
    return performance
