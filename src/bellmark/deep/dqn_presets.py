"""DQN's presets: the two papers', and our own for Atari, other images, and vectors."""

from typing import Any

from bellmark.deep.dqn_settings import DQN
from bellmark.deep.settings import POOLED_CONVOLUTIONS

# The papers' optimiser constant goes with a loss summed over 32 transitions; ours is their mean.
_PAPERS: dict[str, Any] = {
    "gamma": 0.99,
    "n_step": 1,
    "double": False,
    "dueling": False,
    "advantage_learning": 0.0,
    "target_rate": 1.0,
    "average_rate": 1.0,
    "replay_size": 1_000_000,
    "prioritised": False,
    "batch_size": 32,
    "updates": 1,
    "optimiser": "rmsprop",
    "learning_rate": 2.5e-4,
    "final_rate_share": 1.0,
    "optimiser_epsilon": 0.01 / 32**2,
    "epsilon_end": 0.1,
    "epsilon_steps": 1_000_000,
    "hurry": False,
    "layer_norm": False,
    "normalise": False,
    "update_every": 4,
    "envs": 4,
    "evaluate_every": 250_000,
    "evaluation_episodes": 30,
}

_PIXELS: dict[str, Any] = {
    "n_step": 5,
    "double": False,
    "advantage_learning": 0.5,
    "loss": "huber",
    "target_every": 100,
    "target_rate": 1.0,
    "average_rate": 0.002,
    "prioritised": True,
    "batch_size": 64,
    "learning_rate": 5e-4,
    "final_rate_share": 0.1,
    "optimiser_epsilon": 1e-5,
    "epsilon_end": 0.01,
    "hidden": (256,),
    "convolutions": POOLED_CONVOLUTIONS,
}

PRESETS: dict[str, dict[str, Any]] = {
    "vector": {},
    "image": _PIXELS
    | {
        "n_step": 3,
        "loss": "squared",
        "epsilon_steps": 10_000,
        "replay_size": 100_000,
        "update_every": 10,
        "evaluate_every": 10_000,
    },
    "atari": _PIXELS
    | {
        "replay_size": 200_000,
        # One core emulates 32 steps in about the time that another makes one update.
        "envs": 32,
        "update_every": 32,
        "warmup_steps": 4_000,
        "epsilon_steps": 30_000,
        "rewards": "clip",
        "frame_size": 44,
        "frame_differences": True,
        "evaluate_every": 250_000,
        "evaluation_episodes": 8,
    },
    "nips2013": _PAPERS
    | {
        "convolutions": "16:8/4,32:4/2",
        "hidden": (256,),
        "target_every": 1,
        "loss": "squared",
        "warmup_steps": 0,
        "rewards": "sign",
        "frame_crop": True,
        "frame_max_pool": False,
        "life_loss": False,
        "protocol": "nips2013",
    },
    "nature2015": _PAPERS
    | {
        "convolutions": "32:8/4,64:4/2,64:3/1",
        "hidden": (512,),
        "target_every": 2_500,
        "loss": "huber",
        "warmup_steps": 50_000,
        "rewards": "clip",
        "protocol": "nature",
    },
}

# The atari preset learns sooner with these, in a run that is no longer than this.
SPRINT = {"learning_rate": 1e-3, "target_every": 40}
SPRINT_STEPS, SPRINT_MINUTES = 250_000, 3

# The budget of a run that is given none. The papers trained for 10 and 50 million steps.
PRESET_STEPS = {
    "vector": 100_000,
    "image": 200_000,
    "atari": 1_000_000,
    "nips2013": 10_000_000,
    "nature2015": 50_000_000,
}


def presets_of(settings_class: type) -> dict[str, dict[str, Any]]:
    return PRESETS if settings_class is DQN else {name: PRESETS[name] for name in ("vector", "image")}
