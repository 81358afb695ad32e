"""`bellmark eval`, `watch` and `plot`: what to do with a trained agent."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bellmark.cli.flags import EnvArgs, Json, OtherEnv, OwnCode, RunOrFile
from bellmark.cli.output import answer, stdout_kept_clear, waiting
from bellmark.core.pairs import parse_env_args
from bellmark.runs.options import EvaluationSettings

PLAYERS = {"random": "random", "human": "human", "dqn_2013": "DQN (2013)", "dqn_2015": "DQN (Nature, 2015)"}
GAME_RETURNS = "A return is 1 for a win and a half for a draw, with 400 simulations against mcts:1000."


def evaluate(
    run: RunOrFile,
    /,
    *,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    network: OwnCode = None,
    settings: Annotated[EvaluationSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    from bellmark import api
    from bellmark.core.files import user_path
    from bellmark.given import load_agent
    from bellmark.runs.agents import plays_a_game
    from bellmark.runs.folder import seed_folders

    with stdout_kept_clear(), warnings.catch_warnings(), waiting("Playing"):
        warnings.filterwarnings("ignore", category=api.CapWarning)  # It is part of the answer below.
        agents = [load_agent(folder, network) for folder in seed_folders(user_path(run))]
        agent = agents[0] if agents else load_agent(run, network)
        result = api.evaluate(
            agents or agent, env, env_args=parse_env_args(env_args), **(settings.typed() if settings else {})
        )
    low, high = result.interval
    data = {"mean": result.mean, "interval": [low, high], "gamma": agent.gamma, **vars(result)}
    data["runs"] = [{"mean": one.mean, "interval": one.interval, "returns": one.returns} for one in result.runs]
    unit, each = ("seed", f" of {result.episodes // len(agents):,} episodes each") if agents else ("episode", "")
    spread = f"95% interval {low:,.5g} to {high:,.5g}" if len(result.returns) > 1 else f"no interval from one {unit}"
    answer(
        as_json,
        data,
        f"Mean return {result.mean:,.5g} over {len(result.returns):,} {unit}s{each} ({spread}).",
        GAME_RETURNS
        if plays_a_game(agent)
        else f"Returns are undiscounted; the agent was trained with gamma {agent.gamma}.",
        result.cap_notice,
        *(_atari_lines(result.atari) if result.atari else ()),
    )


def _atari_lines(report: dict[str, Any]) -> list[str]:
    lines = [
        f"Protocol {report['protocol']}: whole games, raw score, up to {report['no_ops']} no-ops, epsilon "
        f"{report['epsilon']}, at most {report['max_frames']:,} frames, sticky actions {report['sticky_actions']:g}."
    ]
    if report["human_normalised"] is None:
        return [*lines, "The papers give no scores for this game."]
    published = ", ".join(
        f"{name} {report['published'][key]:,g}" for key, name in PLAYERS.items() if key in report["published"]
    )
    return [
        *lines,
        f"Human-normalised score {report['human_normalised']:.0%}.",
        f"The papers' scores (epsilon 0.05, no sticky actions): {published}.",
    ]


def watch(
    run: RunOrFile,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="Save a .gif or .mp4 here, instead of opening a window.")] = None,
    episodes: Annotated[int, Parameter(help="Episodes to play.")] = 1,
    max_steps: Annotated[int, Parameter(help="Cut each episode short here.")] = 5_000,
    seed: Annotated[int, Parameter(help="Fixes the episodes.")] = 0,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    network: OwnCode = None,
    as_json: Json = False,
) -> None:
    from bellmark import showing
    from bellmark.given import load_agent

    counts = {"episodes": episodes, "max_steps": max_steps, "seed": seed}
    with stdout_kept_clear(), waiting("Playing"):
        performance = showing.watch(load_agent(run, network), env, out=out, env_args=parse_env_args(env_args), **counts)
    returns, cut_short = performance.returns, performance.cut_short
    answer(
        as_json,
        {"out": out and str(out), "returns": returns, "frames": performance.frames, "cut_short": cut_short},
        f"Return {', '.join(f'{value:,.5g}' for value in returns)}"
        + (f" (cut at {max_steps:,} steps)." if cut_short else "."),
        f"The clip is in {out}" if out else None,
    )


def plot(
    *runs: Annotated[Path, Parameter(help="One or more run folders, or folders of seeds.", required=True)],
    out: Annotated[
        Path | None, Parameter(help="A .png, .svg or .pdf. Unless given, curve.png in the first run.")
    ] = None,
    metric: Annotated[
        str | None, Parameter(help="A name in metrics.jsonl. Unless given, the return and any exact checks.")
    ] = None,
    against: Annotated[
        Literal["steps", "seconds", "episodes"] | None,
        Parameter(help="The horizontal axis. Unless given, steps; or episodes, if they were the budget."),
    ] = None,
    as_json: Json = False,
) -> None:
    with waiting("Drawing"):
        from bellmark.reports import curves

        out = curves.plot(list(runs), out, metric, against)
    answer(as_json, {"out": str(out)}, f"The learning curve is in {out}")
