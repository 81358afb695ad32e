"""One number for a finished run. One from fresh episodes is kept in the run's folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import check_format, reading, write_json
from bellmark.core.fingerprints import digest
from bellmark.core.settings import Predicting
from bellmark.envs.atari_settings import find_protocol
from bellmark.experiments.settings import Measure
from bellmark.given import load_agent
from bellmark.registry import find_algorithm
from bellmark.runs import evaluation
from bellmark.runs.folder import SCORE, SETTINGS, agent_path, read_settings
from bellmark.runs.metrics import NOISY, newest, read_metrics
from bellmark.runs.options import EvaluationSettings

FORMAT_VERSION = 1
# A score averages a noisy metric over this last share of the steps.
LAST_SHARE = 0.1


class Score(NamedTuple):
    value: float
    # What was measured, in words. Only scores of one kind are ever put together.
    kind: str
    minimise: bool
    # The ROM, if this is the raw score of an Atari game.
    rom: str | None = None


class Reopening(NamedTuple):
    """What an agent file cannot hold, as the user has named it again."""

    env: Any = None
    arguments: Mapping[str, Any] | None = None
    code: Any = None


def score_of(run: Path, measure: Measure, again: Reopening) -> Score:
    settings = read_settings(run)
    with reading(run / SETTINGS):
        resolved, layers = settings["resolved"], settings["environment"].get("layers", [])
        rom = layers[0].get("rom") if layers else None
        predicts = issubclass(find_algorithm(resolved["algorithm"]).settings_class, Predicting)
    if metric := measure.metric or ("rms_error" if predicts else None):
        by_protocol = rom and metric.endswith("_return")
        kind = metric + f" (protocol {resolved['settings'].get('protocol')})" * bool(by_protocol)
        minimise = metric.endswith(("error", "loss")) if measure.minimise is None else measure.minimise
        return Score(_logged(run, metric), kind, minimise, rom if metric.endswith("return") else None)
    protocol = (measure.protocol or "default") if rom else None
    count = measure.score_episodes or (find_protocol(protocol).episodes if protocol else evaluation.DEFAULT_EPISODES)
    is_game = resolved["algorithm"] == "alphazero"
    kind = f"share of {count:,} games against mcts:1000" if is_game else f"return in {count:,} fresh episodes"
    asked = EvaluationSettings(episodes=count, seed=settings["seed"], protocol=protocol)
    return Score(_played(run, asked, again), kind + f" (protocol {protocol})" * bool(rom), bool(measure.minimise), rom)


def kept_score(run: Path) -> dict[str, Any]:
    """Empty if there is none, or none that can be read: it can be measured again."""
    with suppress(BellmarkError), reading(run / SCORE):
        kept = json.loads((run / SCORE).read_bytes())
        check_format(run / SCORE, kept["format_version"], FORMAT_VERSION)
        return kept | {"returns": [float(value) for value in kept["returns"]]}
    return {}


def _played(run: Path, asked: EvaluationSettings, again: Reopening) -> float:
    with reading(file := agent_path(run)):
        wanted = {"agent": digest(file.read_bytes()), "seed": asked.seed, "protocol": asked.protocol}
    kept = kept_score(run)
    if wanted.items() <= kept.items() and len(kept["returns"]) == asked.episodes:
        return fmean(kept["returns"])
    result = evaluation.of_any(load_agent(run, again.code), again.env, again.arguments, asked)
    with suppress(BellmarkError):  # A folder that cannot be written is scored again next time.
        write_json(run / SCORE, {"format_version": FORMAT_VERSION, **wanted, "returns": result.returns})
    return fmean(result.returns)


def _logged(run: Path, metric: str) -> float:
    lines = read_metrics(run)
    with reading(run):
        last = newest(lines)
        if metric not in last:
            if metric == "greedy_value" and "optimal_value" in last:
                raise BellmarkError(f"The last policy in {run} may never end, so it has no greedy_value.")
            raise unknown_name(f"metric in {run}:", metric, last)
        since = (1 - LAST_SHARE) * last["steps"]
        recent = [line[metric] for line in lines if metric in NOISY and metric in line and line["steps"] >= since]
        return fmean(recent or [last[metric]])
