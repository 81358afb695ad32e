"""`bellmark train`: one subcommand for each algorithm, with a flag for each of its settings."""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from bellmark.cli.flags import Env, EnvArgs, Json, Network, parse_env_args
from bellmark.cli.output import answer, stdout_kept_clear
from bellmark.core.errors import BellmarkError
from bellmark.core.settings import AlgorithmSettings
from bellmark.core.version import IMPORTED_AT
from bellmark.registry import ALGORITHMS, find_algorithm
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions

if TYPE_CHECKING:
    from bellmark.training import Request, Sitting

DETAILS = """Repeating a command continues its run, and a larger budget extends it. Training stops at the first budget
met; with none given, the preset's applies. Settings left unset come from the preset, and the defaults shown are those
for vector observations."""


def build() -> App:
    app = App(name="train", help=f"Train an agent.\n\n{DETAILS}", version_flags=())
    app.usage = "Usage: bellmark train ALGORITHM ENV [OPTIONS]"
    app.help_epilogue = "`bellmark train ALGORITHM --help` adds that algorithm's own settings."
    app.default(_no_such_algorithm)
    for name, algorithm in ALGORITHMS.items():
        command = App(name=name, help=f"{algorithm.summary}\n\n{DETAILS}", help_epilogue="", version_flags=())
        command.default(_command(algorithm.settings_class))
        app.command(command)
    return app


Budgets = Annotated[Budget | None, Parameter(name="*", group="Budgets")]
Options = Annotated[RunOptions | None, Parameter(name="*", group="Run")]
Out = Annotated[
    Path | None, Parameter(help="The run folder. Unless given, one under runs/ named for the command.", group="Run")
]
From = Annotated[
    Path | None, Parameter(name="--from", help="A run or agent file whose weights a new run starts from.", group="Run")
]


def _no_such_algorithm(
    *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    budget: Budgets = None,
    options: Options = None,
    out: Out = None,
    start_from: From = None,
    env_args: EnvArgs = None,
    network: Network = None,
    as_json: Json = False,
) -> None:
    # The flags are here so that `train --help` explains them.
    if words:
        find_algorithm(words[0])
    raise BellmarkError("Name an algorithm and then an environment, as in: bellmark train dqn CartPole-v1")


def _command(settings_class: type[AlgorithmSettings]) -> Callable[..., int]:
    def train(
        env: Env,
        /,
        *,
        budget: Budgets = None,
        options: Options = None,
        out: Out = None,
        start_from: From = None,
        env_args: EnvArgs = None,
        network: Network = None,
        as_json: Json = False,
        settings: AlgorithmSettings | None = None,
    ) -> int:
        from bellmark import training
        from bellmark.runs.progress import Display

        request = training.Request(
            *(settings or settings_class(), env, budget or Budget(), options or RunOptions()),
            *(parse_env_args(env_args), network, start_from, out),
            default_out=True,
        )
        with stdout_kept_clear(), Display(progress=True) as display:
            sitting = training.run(request, display, IMPORTED_AT)
        return _report(sitting, request, as_json)

    train.__annotations__["settings"] = Annotated[
        settings_class | None, Parameter(name="*", group="Settings", consume_multiple=True)
    ]
    return train


def _report(sitting: "Sitting", request: "Request", as_json: bool) -> int:
    outcome, totals, agent = sitting.outcome, sitting.outcome.totals, sitting.outcome.agent.description
    data = {
        "out": str(sitting.out),
        **asdict(totals),
        "resumed_from": outcome.resumed_from,
        "stopped_by": outcome.stopped_by,
        "gamma": agent["settings"]["gamma"],
        "agent_steps": agent["steps"],
    }
    used = f"{totals.steps:,} steps and {totals.episodes:,} episodes in {totals.seconds:,.1f} s, gamma {data['gamma']}."
    if outcome.stopped_by == "interrupted":
        answer(as_json, data, f"Interrupted after {used}", f"Saved in {sitting.out}; repeat the command to continue.")
        return 128 + (outcome.signal or 0)
    command = ["bellmark", "eval", str(sitting.out)]
    command += [] if agent["environment"]["id"] and ":" not in request.env else ["--env", request.env]
    command += ["--network", request.network] if request.network else []
    missed = request.budget.until is not None and outcome.stopped_by != "until"
    answer(
        as_json,
        data,
        f"{'Had already met' if outcome.resumed_from == totals.steps > 0 else 'Met'} --{outcome.stopped_by}: {used}",
        f"It did not reach --until {request.budget.until}." if missed else None,
        f"The agent is from step {agent['steps']:,}. To score it: {shlex.join(command)}",
    )
    return 0
