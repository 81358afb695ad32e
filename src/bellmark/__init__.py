"""Reinforcement learning in minutes on a laptop, with answers that can be checked and nothing lost."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.version import VERSION
from bellmark.envs.registering import register_with_gymnasium

if TYPE_CHECKING:
    from bellmark.api import Interrupted, evaluate, load, train
    from bellmark.bandits.judging import evaluate_log
    from bellmark.bandits.serving import Bandit
    from bellmark.bandits.simulation import simulate_bandits
    from bellmark.classic.algorithms import *  # noqa: F403
    from bellmark.deep.dqn_settings import DQN, DeepTD
    from bellmark.deep.policy_settings import A2C, DDPG, PPO, SAC, TD3, Reinforce
    from bellmark.envs.recorded import Episodes
    from bellmark.experimenting import compare, sweep, tune
    from bellmark.judging import objectives
    from bellmark.mdp.chains import MarkovChain, MarkovRewardProcess
    from bellmark.mdp.model import MDP
    from bellmark.mdp.solution import Solution
    from bellmark.mdp.solving import solve
    from bellmark.planning import plan
    from bellmark.playing import arena, game, player
    from bellmark.reports.export import export
    from bellmark.reports.regret import plot_regret
    from bellmark.reports.run_report import Run
    from bellmark.reports.solution_pictures import draw
    from bellmark.runs.agents import Agent
    from bellmark.runs.evaluation import Evaluation
    from bellmark.showing import plot, watch
    from bellmark.stepping.bandits import BanditStepper
    from bellmark.stepping.learners import LearnerStepper
    from bellmark.stepping.solvers import SolverStepper

__version__ = VERSION
__all__ = [
    "A2C",
    "DDPG",
    "DQN",
    "MDP",
    "PPO",
    "SAC",
    "TD3",
    "Agent",
    "Bandit",
    "BanditStepper",
    "BellmarkError",
    "DeepTD",
    "Episodes",
    "Evaluation",
    "Interrupted",
    "LearnerStepper",
    "MarkovChain",
    "MarkovRewardProcess",
    "Notice",
    "Reinforce",
    "Run",
    "Solution",
    "SolverStepper",
    "arena",
    "compare",
    "draw",
    "evaluate",
    "evaluate_log",
    "export",
    "game",
    "load",
    "objectives",
    "plan",
    "player",
    "plot",
    "plot_regret",
    "simulate_bandits",
    "solve",
    "sweep",
    "train",
    "tune",
    "watch",
]

_MODULE_OF = {
    "Episodes": "envs.recorded",
    **dict.fromkeys(("arena", "game", "player"), "playing"),
    "plan": "planning",
    **dict.fromkeys(("plot", "watch"), "showing"),
    "Run": "reports.run_report",
    "BanditStepper": "stepping.bandits",
    "LearnerStepper": "stepping.learners",
    "SolverStepper": "stepping.solvers",
    **dict.fromkeys(("compare", "sweep", "tune"), "experimenting"),
    "export": "reports.export",
    "Bandit": "bandits.serving",
    "evaluate_log": "bandits.judging",
    "simulate_bandits": "bandits.simulation",
    "plot_regret": "reports.regret",
    "objectives": "judging",
    "Agent": "runs.agents",
    "Evaluation": "runs.evaluation",
    "MDP": "mdp.model",
    "MarkovChain": "mdp.chains",
    "MarkovRewardProcess": "mdp.chains",
    "Solution": "mdp.solution",
    "solve": "mdp.solving",
    "draw": "reports.solution_pictures",
    **dict.fromkeys(("Interrupted", "evaluate", "load", "train"), "api"),
}


def _settings_modules() -> dict[str, str]:
    """Each algorithm's settings class, such as Sarsa or DQN, goes by its own name here."""
    from bellmark.registry import ALGORITHMS

    return {name: module for module, name in (entry.settings.split(":") for entry in ALGORITHMS.values())}


def __getattr__(name: str) -> Any:
    module = _MODULE_OF.get(name) or (_settings_modules().get(name) if name[0].isupper() else None)
    if module is None:
        raise AttributeError(f"module 'bellmark' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bellmark.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_settings_modules()})


register_with_gymnasium()  # So that gymnasium.make knows our ids after `import bellmark`.

# PyTorch's threads spin for milliseconds as they wait for each other. On a busy machine that keeps the core from the
# very thread that they wait for, and training takes many times as long. OpenMP reads this when PyTorch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
