"""The Python interface: train, evaluate and load."""

import os
import signal
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from bellmark import seeds as seed_runs
from bellmark import training
from bellmark.core import user_code
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import user_path
from bellmark.core.pairs import user_dict
from bellmark.core.settings import AlgorithmSettings
from bellmark.given import as_agent, load_agent
from bellmark.preset_files import unfolded
from bellmark.registry import find_algorithm, make_agent
from bellmark.runs import evaluation
from bellmark.runs.agents import Agent
from bellmark.runs.budget import Budget
from bellmark.runs.evaluation import CapWarning, Evaluation
from bellmark.runs.folder import seed_folders
from bellmark.runs.options import EvaluationSettings, RunOptions
from bellmark.runs.progress import Display

PathLike = str | os.PathLike[str]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped training. `agent` is what it had learned, which matters most to a run without a folder."""

    def __init__(self, agent: Any) -> None:
        super().__init__("Training was interrupted; this exception's `agent` is what it had learned.")
        self.agent = agent


def train(
    algorithm: str | AlgorithmSettings,
    env: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    minutes: float | None = None,
    until: float | None = None,
    seed: int = 0,
    seeds: int | None = None,
    out: PathLike | None = None,
    preset: PathLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    network: Any = None,
    start_from: PathLike | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    **settings: Any,
) -> Any:
    """Trains until the first budget is met, and returns the run's agent; or with `seeds`, a list of them.

    Args:
        algorithm: A name such as "dqn", or its settings, such as `DQN(n_step=3)`.
        env: A Gymnasium id, "file.py:Name", a class or function that makes one, or an instance to deep-copy.
            Prediction also takes recorded `Episodes`, or a table of them.
        steps, episodes, minutes, until: The budgets, over the whole run. With none, the preset's applies.
        seed: Fixes everything random in the run.
        seeds: Make this many runs in parallel, with seeds from 0, in `out/seed-0` and so on.
        out: The run folder. Repeating the call continues its run. Without one, nothing is saved.
        preset: Where unset settings come from, by name or as a .toml file; by default, the one that suits the env.
        env_args: Keyword arguments for making the environment.
        network: Your own network: a class, a function or "file.py:Name", called as `Name(shape, outputs)`.
        start_from: A run or agent file whose weights a new run starts from.
        device: Where the network runs: cpu, cuda, or auto for CUDA if it is there.
        progress: Whether to show progress; by default, only in a terminal or notebook.
        settings: The algorithm's settings, and `checkpoint_seconds`, `discard_checkpoint`, `tensorboard` or `ray`.
    """
    started = time.monotonic()
    if isinstance(algorithm, str):
        algorithm = find_algorithm(algorithm).settings_class()
    elif isinstance(algorithm, type) and issubclass(algorithm, AlgorithmSettings):
        algorithm = algorithm()
    elif not isinstance(algorithm, AlgorithmSettings):
        raise BellmarkError(f"The first argument must be an algorithm's name or settings, not {algorithm!r:.80}.")
    known = [*type(algorithm).model_fields, *RunOptions.model_fields, *(train.__kwdefaults__ or ())]
    for name in settings.keys() - known:
        raise unknown_name("setting", name, known)
    options = {name: settings.pop(name) for name in settings.keys() & RunOptions.model_fields.keys()}
    request = training.Request(
        algorithm.updated(**settings),
        env,
        Budget(steps=steps, episodes=episodes, minutes=minutes, until=until),
        RunOptions(seed=seed, seeds=seeds, preset=None if preset is None else str(preset), device=device, **options),
        user_dict(env_args, "env_args"),
        network,
        None if start_from is None else user_path(start_from),
        None if out is None else user_path(out),
    )
    request = unfolded(request)
    # Before training, since its file may be edited or gone by the end.
    code = None if request.own_code is None else user_code.resolve(request.own_code)
    with Display(progress) as display:
        group = seed_runs.run(request, display, started)
    agents = [make_agent(sitting.outcome.agent, code) for sitting in group.sittings]
    trained = agents if seeds is not None else agents[0]
    pass_on(group.signal, Interrupted(trained))
    return trained


def pass_on(held: int | None, interrupt: KeyboardInterrupt) -> None:
    """All is saved, so a signal that was held may now do what it would have done."""
    if held == signal.SIGINT:
        raise interrupt
    if held is not None:
        signal.raise_signal(held)


def evaluate(
    agent: Agent | PathLike | Sequence[Agent | PathLike],
    env: Any = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    protocol: str | None = None,
    max_steps: int | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Plays fresh episodes: 100 unless given, or 30 games of Atari. Without `env`, in the agent's own environment.

    For a list, or the folder of several seeds, the returns are their means and `runs` has each one's result.
    """
    settings = EvaluationSettings(episodes=episodes, seed=seed, protocol=protocol, max_steps=max_steps)
    if isinstance(agent, str | os.PathLike):
        agent = seed_folders(user_path(agent)) or load_agent(agent)
    agents = list(map(as_agent, agent if isinstance(agent, Sequence) else [agent]))
    played = [evaluation.of_any(one, env, user_dict(env_args, "env_args"), settings) for one in agents]
    if not played:
        raise BellmarkError("There is no agent to evaluate in an empty list.")
    result = Evaluation.of_seeds(played) if isinstance(agent, Sequence) else played[0]
    if result.cap_notice:
        warnings.warn(result.cap_notice, CapWarning, stacklevel=2)
    return result


def load(path: PathLike, network: Any = None, features: Any = None) -> Any:
    """Opens an agent's or bandit's file, or a run folder's. A network or features of your own are needed again."""
    return load_agent(path, features if network is None else network, or_bandit=True)
