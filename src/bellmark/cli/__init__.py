"""The command line. Each command is imported only when it runs, so that help appears at once."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from bellmark.cli.output import complain
from bellmark.core.errors import BellmarkError
from bellmark.core.version import VERSION

BAD_INPUT = 2
COMMANDS = {
    "eval": ("agents:evaluate", "Score an agent on fresh episodes, or the agents of several seeds."),
    "watch": ("agents:watch", "Watch an agent play, in a window or as a GIF or MP4."),
    "plot": ("agents:plot", "Draw learning curves."),
    "sweep": (
        "experiments:sweep",
        "Train each combination of algorithms, environments, settings and seeds. Repeat it to do what is missing.",
    ),
    "tune": (
        "experiments:tune",
        "Search for good settings, measure the best on fresh seeds, and save it as a preset. Repeat it to continue.",
    ),
    "compare": ("experiments:compare", "Say which methods are better, and whether there are enough seeds to tell."),
    "export": ("experiments:export", "Write an agent for another program: a network as ONNX, a table as a table."),
    "solve": ("solve:solve", "Solve a Markov decision process exactly, with a bound on the error."),
    "arena": ("games:arena", "Play a match, or a round robin, and rate the players."),
    "play": ("games:play", "Play against any player in the terminal. Type a move, or undo, hint or quit."),
    "bandit": ("bandit:app", "Compare bandit policies in simulation, or judge one from a log."),
    "studio": (
        "studio:studio",
        "Serve a local web page: step through algorithms, watch runs, play games and solve tables.",
    ),
    "list": ("catalogue:list_everything", "List the algorithms, their presets, and the environments."),
    "check": (
        "catalogue:check",
        "Examine an environment or a game, and say what to mend. The exit status is 2 if it cannot be trained on.",
    ),
}


def build(arguments: Sequence[str]) -> App:
    app = App(
        name="bellmark",
        help="Reinforcement learning in minutes on a laptop, with answers that can be checked and nothing lost.",
        version=VERSION,
        default_parameter=Parameter(negative_iterable=(), negative_none=(), json_list=False, json_dict=False),
        result_action="return_int_as_exit_code_else_zero",
    )
    for name, (place, summary) in COMMANDS.items():
        app.command(f"bellmark.cli.{place}", name=name, help=summary)
    training = App(name="train", help="Train an agent.", version_flags=())
    if "train" in arguments:
        from bellmark.cli import train

        train.complete(training, arguments)
    app.command(training)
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
    # Unless they are frozen, Python searches them all once more on its way out. But Triton, which PyTorch's compiler
    # and exporter import, would then list all its objects as leaked.
    if "triton" not in sys.modules:
        gc.freeze()
    sys.exit(status)
