"""The Python interface: train, evaluate and load."""

import os
import signal
import time
import warnings
from collections.abc import Mapping
from typing import Any

from bellmark import training
from bellmark.core import user_code
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.files import reading, user_path
from bellmark.core.settings import AlgorithmSettings
from bellmark.registry import find_algorithm
from bellmark.runs import evaluation
from bellmark.runs.agents import Agent
from bellmark.runs.budget import Budget
from bellmark.runs.evaluation import CapWarning, Evaluation
from bellmark.runs.folder import agent_path
from bellmark.runs.options import EvaluationSettings, RunOptions
from bellmark.runs.progress import Display

PathLike = str | os.PathLike[str]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped training. `agent` is what it had learned, which matters most to a run without a folder."""

    def __init__(self, agent: Agent) -> None:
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
    out: PathLike | None = None,
    preset: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    network: Any = None,
    start_from: PathLike | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    **settings: Any,
) -> Agent:
    """Trains until the first budget is met, and returns the run's agent.

    Args:
        algorithm: A name such as "dqn", or its settings, such as `DQN(n_step=3)`.
        env: A Gymnasium id, "file.py:Name", a class or function that makes one, or an instance to deep-copy.
        steps, episodes, minutes, until: The budgets, over the whole run. With none, the preset's applies.
        seed: Fixes everything random in the run.
        out: The run folder. Repeating the call continues its run. Without one, nothing is saved.
        preset: Where unset settings come from; by default, the one that suits the environment's spaces.
        env_args: Keyword arguments for making the environment.
        network: Your own network: a class, a function or "file.py:Name", called as `Name(shape, outputs)`.
        start_from: A run or agent file whose weights a new run starts from.
        device: Where the network runs.
        progress: Whether to show progress; by default, only in a terminal or notebook.
        settings: The algorithm's settings, and `checkpoint_seconds`, `discard_checkpoint` or `tensorboard`.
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
        RunOptions(seed=seed, preset=preset, device=device, **options),
        dict(env_args or {}),
        network,
        None if start_from is None else user_path(start_from),
        None if out is None else user_path(out),
    )
    with Display(progress) as display:
        outcome = training.run(request, display, started).outcome
    agent = _make_agent(outcome.agent, network)
    if outcome.signal == signal.SIGINT:
        raise Interrupted(agent)
    if outcome.signal is not None:
        signal.raise_signal(outcome.signal)  # The run is saved; now the signal does what it would have done.
    return agent


def evaluate(
    agent: Agent | PathLike,
    env: Any = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    protocol: str | None = None,
    max_steps: int | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Plays fresh episodes: 100 unless given, or 30 games of Atari. Without `env`, in the agent's own environment."""
    settings = EvaluationSettings(episodes=episodes, seed=seed, protocol=protocol, max_steps=max_steps)
    if isinstance(agent, str | os.PathLike):
        agent = load(agent)
    result = evaluation.evaluate(agent, agent.interface.open(env, env_args), settings)
    assert result is not None
    if result.cap_notice:
        warnings.warn(result.cap_notice, CapWarning, stacklevel=2)
    return result


def load(path: PathLike, network: Any = None) -> Agent:
    """Opens an agent file, or a run folder's. An agent with a network of your own needs that `network` again."""
    file = agent_path(user_path(path))
    record = AgentRecord.read(file)
    with reading(file):
        try:
            return _make_agent(record, network)
        except BellmarkError as error:
            raise BellmarkError(f"Cannot load {file}. {error}") from error.__cause__


def _make_agent(record: AgentRecord, network: Any) -> Agent:
    agent_class = find_algorithm(record.description["algorithm"]).part("agent")
    return agent_class(record, None if network is None else user_code.resolve(network))
