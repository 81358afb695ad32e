"""`bellmark train`: one subcommand for each algorithm, with a flag for each of its settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter

from bellmark.cli.flags import Env, EnvArgs, Json, Network
from bellmark.cli.output import stdout_kept_clear, waiting
from bellmark.core.errors import BellmarkError
from bellmark.core.pairs import parse_env_args
from bellmark.core.settings import AlgorithmSettings
from bellmark.core.version import IMPORTED_AT
from bellmark.registry import GROUPS, find_algorithm
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions

DETAILS = """Repeating a command continues its run, and a larger budget extends it. Training stops at the first budget
met; with none given, the preset's applies. Settings left unset come from the preset, and the defaults shown are those
of the first preset."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags:
    """Those of every algorithm."""

    budget: Annotated[Budget | None, Parameter(name="*", group="Budgets")] = None
    options: Annotated[RunOptions | None, Parameter(name="*", group="Run")] = None
    out: Annotated[
        Path | None, Parameter(help="The run folder. Unless given, one under runs/ named for the command.", group="Run")
    ] = None
    start_from: Annotated[
        Path | None,
        Parameter(name="--from", help="A run or agent file whose weights a new run starts from.", group="Run"),
    ] = None
    plot: Annotated[
        Path | None, Parameter(help="At the end, draw the learning curves in this .png, .svg or .pdf.", group="Run")
    ] = None
    env_args: EnvArgs = None
    network: Network = None
    as_json: Json = False


def complete(app: App, arguments: Sequence[str]) -> None:
    """Only an algorithm that `arguments` name gets its flags, since building them all would hold up every command."""
    app.help = f"{app.help}\n\n{DETAILS}"
    app.usage = "Usage: bellmark train ALGORITHM ENV [OPTIONS]"
    app.help_epilogue = "`bellmark train ALGORITHM --help` adds that algorithm's own settings."
    app.default(_no_such_algorithm)
    for place, (title, algorithms) in enumerate(GROUPS.items()):
        group = Group(title, sort_key=place)
        for order, (name, algorithm) in enumerate(algorithms.items()):
            words = f"{algorithm.summary}\n\n{DETAILS}"
            command = App(name=name, help=words, help_epilogue="", version_flags=(), group=group, sort_key=order)
            if name in arguments:
                command.default(_command(algorithm.settings_class))
            app.command(command)


def _no_such_algorithm(
    *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)], flags: Flags | None = None
) -> None:
    # The flags are here so that `train --help` explains them.
    if words:
        find_algorithm(words[0])
    raise BellmarkError("Name an algorithm and then an environment, as in: bellmark train dqn CartPole-v1")


def _command(settings_class: type[AlgorithmSettings]) -> Callable[..., int]:
    def train(env: Env, /, *, flags: Flags | None = None, settings: AlgorithmSettings | None = None) -> int:
        from bellmark import seeds, training
        from bellmark.cli.outcomes import report
        from bellmark.preset_files import unfolded
        from bellmark.reports import figures
        from bellmark.runs.progress import Display

        flags = flags or Flags()
        if flags.plot is not None:
            figures.check_suffix(flags.plot)
        request = training.Request(
            *(settings or settings_class(), env, flags.budget or Budget(), flags.options or RunOptions()),
            *(parse_env_args(flags.env_args), flags.network, flags.start_from, flags.out),
            default_out=True,
        )
        request = unfolded(request)
        with stdout_kept_clear(), Display(progress=True) as display:
            group = seeds.run(request, display, IMPORTED_AT)
        if flags.plot is not None and group.out is not None and group.signal is None:
            with waiting("Drawing"):
                from bellmark.reports import curves

                curves.plot([group.out], flags.plot)
        return report(group, request, flags.plot, flags.as_json)

    train.__annotations__["settings"] = Annotated[
        settings_class | None, Parameter(name="*", group="Settings", consume_multiple=True)
    ]
    return train
