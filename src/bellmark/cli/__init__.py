"""The command line. Each command imports what it needs when it runs, so that help appears at once."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from bellmark.cli import agents, bandit, catalogue, experiments, games, solve, studio, train
from bellmark.cli.output import complain
from bellmark.core.errors import BellmarkError
from bellmark.core.version import VERSION

BAD_INPUT = 2


def build(arguments: Sequence[str]) -> App:
    app = App(
        name="bellmark",
        help="Reinforcement learning in minutes on a laptop, with answers that can be checked and nothing lost.",
        version=VERSION,
        default_parameter=Parameter(negative_iterable=(), negative_none=(), json_list=False, json_dict=False),
        result_action="return_int_as_exit_code_else_zero",
    )
    app.command(train.build(arguments))
    app.command(agents.evaluate, name="eval")
    app.command(agents.watch)
    app.command(agents.plot)
    for command in (experiments.sweep, experiments.tune, experiments.compare, experiments.export):
        app.command(command)
    app.command(solve.solve)
    app.command(games.arena)
    app.command(games.play)
    app.command(bandit.build())
    app.command(studio.studio)
    app.command(catalogue.list_everything, name="list")
    app.command(catalogue.check)
    return app


def run(arguments: Sequence[str]) -> int:
    try:
        return build(arguments)(arguments, exit_on_error=False, print_error=False)
    except (BellmarkError, CycloptsError) as error:
        complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # As into `head`. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def main() -> None:
    gc.set_threshold(50_000)  # Importing Numba or PyTorch makes objects by the hundred thousand, and no garbage.
    status = run(sys.argv[1:])
    gc.freeze()  # Or Python searches them all once more on its way out.
    sys.exit(status)
