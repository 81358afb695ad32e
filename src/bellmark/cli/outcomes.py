"""What `bellmark train` prints at the end."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from bellmark.cli.output import answer
from bellmark.core import user_code
from bellmark.core.errors import BellmarkError
from bellmark.given import open_given
from bellmark.registry import make_agent
from bellmark.seeds import Group
from bellmark.training import Request, Sitting

VALUES_SHOWN = 20
NEAR_OPTIMAL = 0.01


def report(group: Group, request: Request, plot: Path | None, as_json: bool) -> int:
    runs = [_data(sitting) for sitting in group.sittings]
    if request.options.seeds is None:
        data, lines = runs[0], list(_one_run(group.sittings[0], runs[0], request))
    else:
        totals = {name: sum(run[name] for run in runs) for name in ("steps", "episodes", "seconds", "resumed_from")}
        data, lines = {"out": str(group.out), **totals, "runs": runs}, list(_seeds(group, runs, totals))
        if request.budget.until is not None:
            lines.append(
                f"{sum(run['stopped_by'] == 'until' for run in runs):,} reached --until {request.budget.until}."
            )
    if group.signal is not None:
        answer(as_json, data, lines[0], f"Saved in {group.out}; repeat the command to continue.")
        return 128 + group.signal
    answer(as_json, data, *lines, _how_to_score(group, request), f"The curves are in {plot}" if plot else None)
    return 0


def _data(sitting: Sitting) -> dict[str, Any]:
    outcome, agent = sitting.outcome, sitting.outcome.agent.description
    return {
        "out": str(sitting.out),
        "algorithm": agent["algorithm"],
        "preset": sitting.plan.preset,
        "why": sitting.plan.why,
        **asdict(outcome.totals),
        "resumed_from": outcome.resumed_from,
        "stopped_by": outcome.stopped_by,
        "gamma": agent["settings"].get("gamma", 1.0),
        "agent_steps": agent["steps"],
        "metrics": {name: value for name, value in outcome.metrics.items() if name not in asdict(outcome.totals)},
    }


def _used(totals: dict[str, Any]) -> str:
    return f"{totals['steps']:,} steps and {totals['episodes']:,} episodes in {totals['seconds']:,.1f} s"


def _one_run(sitting: Sitting, run: dict[str, Any], request: Request) -> Iterator[str]:
    """Adds the values of a policy to `run`."""
    used, metrics = f"{_used(run)}, gamma {run['gamma']}.", run["metrics"]
    if run["stopped_by"] == "interrupted":
        yield f"Interrupted after {used}"
        return
    yield f"{'Had already met' if run['resumed_from'] == run['steps'] > 0 else 'Met'} --{run['stopped_by']}: {used}"
    if request.budget.until is not None and run["stopped_by"] != "until":
        yield f"It did not reach --until {request.budget.until}."
    if run["agent_steps"] != run["steps"]:
        yield f"The agent is the best by evaluation, from step {run['agent_steps']:,}."
    if "greedy_value" in metrics:
        value, optimum = metrics["greedy_value"], metrics["optimal_value"]
        yield f"The last greedy policy is worth exactly {value:,.6g}; the optimum is {optimum:,.6g}."
    elif "policy_value" in metrics:
        value, optimum = metrics["policy_value"], metrics["optimal_value"]
        yield f"The last policy is worth exactly {value:,.6g}; the optimum, knowing the state, is {optimum:,.6g}."
    elif "optimal_value" in metrics:
        yield f"The last policy may never end; the optimum is {metrics['optimal_value']:,.6g}."
    elif "start_value" in metrics:
        yield f"Value at the start {metrics['start_value']:,.6g}; the true one is {metrics['true_start_value']:,.6g}."
    if "elo" in metrics:
        score = metrics["score_against_mcts_1000"]
        yield f"When last measured it had gained {metrics['elo']:,.0f} Elo, and scored {score:.0%} against mcts:1000."
    if "rms_error" in metrics:
        yield f"RMS error against the exact values: {metrics['rms_error']:,.3g}."
    record = sitting.outcome.agent
    if record.description.get("follows") and "weights" in record.tensors:
        with suppress(BellmarkError):  # Its states have no names.
            agent: Any = make_agent(record, open_given(request.typed).get("features"))
            values = run["values"] = {str(name): value for name, value in agent.values.items()}
            width = min(30, max(map(len, list(values)[:VALUES_SHOWN])))
            yield from (f"  {name:{width}.60}  {value:,.6g}" for name, value in list(values.items())[:VALUES_SHOWN])
            if len(values) > VALUES_SHOWN:
                yield f"  and {len(values) - VALUES_SHOWN:,} more, which --json lists."


def _seeds(group: Group, runs: list[dict[str, Any]], totals: dict[str, Any]) -> Iterator[str]:
    yield f"{'Interrupted after' if group.signal else 'Trained'} {len(runs):,} seeds: in all, {_used(totals)}."
    checks = [run["metrics"] for run in runs if "rms_error" in run["metrics"]]
    if checks and "optimal_value" in checks[0]:
        optimum = checks[0]["optimal_value"]
        bar = optimum - NEAR_OPTIMAL * abs(optimum) - 1e-9
        near = sum("greedy_value" in check and check["greedy_value"] >= bar for check in checks)
        yield f"In {near:,} of them, the last greedy policy is within 1% of the optimum, {optimum:,.6g}."
    if checks:
        yield f"Mean RMS error against the exact values: {fmean(check['rms_error'] for check in checks):,.3g}."


def _how_to_score(group: Group, request: Request) -> str | None:
    agent = group.sittings[0].outcome.agent.description
    if "game" in agent:
        own = [] if agent["game"]["built_in"] else ["--game", request.env]
        return f"To play it: {shlex.join(['bellmark', 'play', str(group.sittings[0].out), *own])}"
    if agent["follows"]:
        return None
    command = ["bellmark", "eval", str(group.out)]
    command += [] if agent["environment"]["id"] and ":" not in request.env else ["--env", request.env]
    command += ["--network", request.network] if request.network else []
    features = getattr(request.typed, "features", None) or ""
    command += ["--features", features] if user_code.names_a_file(features) else []
    return f"To score it: {shlex.join(command)}"
