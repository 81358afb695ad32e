"""Reinforcement learning in minutes on a laptop, with answers that can be checked and nothing lost."""

import importlib
from typing import TYPE_CHECKING, Any

from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.version import VERSION

if TYPE_CHECKING:
    from bellmark.api import Interrupted, evaluate, load, train
    from bellmark.deep.dqn_settings import DQN
    from bellmark.mdp.chains import MarkovChain, MarkovRewardProcess
    from bellmark.mdp.model import MDP
    from bellmark.mdp.solution import Solution
    from bellmark.mdp.solving import solve
    from bellmark.reports.solution_pictures import draw
    from bellmark.runs.agents import Agent
    from bellmark.runs.evaluation import Evaluation

__version__ = VERSION
__all__ = [
    "DQN",
    "MDP",
    "Agent",
    "BellmarkError",
    "Evaluation",
    "Interrupted",
    "MarkovChain",
    "MarkovRewardProcess",
    "Notice",
    "Solution",
    "draw",
    "evaluate",
    "load",
    "solve",
    "train",
]

_MODULE_OF = {
    "DQN": "deep.dqn_settings",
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


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'bellmark' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bellmark.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


importlib.import_module("bellmark.envs.worlds")  # So that gymnasium.make knows our ids after `import bellmark`.
