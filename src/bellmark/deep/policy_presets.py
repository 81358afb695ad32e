"""The deep policy learners' presets. Each one's `vector` defaults are in its settings class."""

from typing import Any

from bellmark.deep.policy_settings import PPO, OffPolicy, OnPolicy
from bellmark.deep.settings import POOLED_CONVOLUTIONS

_PIXELS: dict[str, Any] = {"hidden": (256,), "convolutions": POOLED_CONVOLUTIONS, "learning_rate": 5e-4}
_ON_POLICY_PIXELS = _PIXELS | {"shared_body": True, "evaluate_every": 10_000}
_ATARI: dict[str, Any] = {
    "envs": 32,
    "rewards": "clip",
    "frame_size": 44,
    "frame_differences": True,
    "evaluate_every": 250_000,
    "evaluation_episodes": 8,
}

ON_POLICY: dict[str, dict[str, Any]] = {
    "vector": {},
    "large": {"hidden": (128, 128), "learning_rate": 5e-4},
    "image": _ON_POLICY_PIXELS,
    "atari": _ON_POLICY_PIXELS | _ATARI,
}
PPO_CHANGES: dict[str, dict[str, Any]] = {
    "large": {"rollout_steps": 128, "batch_size": 256},
    "image": {"epochs": 3},
    "atari": {"epochs": 2, "batch_size": 128},
}
OFF_POLICY: dict[str, dict[str, Any]] = {
    "vector": {},
    "large": {
        # Noise that lingers throws a body with many joints on its back, and it then learns to crawl there.
        "noise": "gaussian",
        "n_step": 1,
        "hidden": (256, 256),
        "batch_size": 256,
        "learning_rate": 1e-3,
        "target_rate": 0.02,
        "evaluate_every": 20_000,
    },
    "slow": {"envs": 4, "update_every": 1, "updates": 2, "warmup_steps": 500, "evaluate_every": 500},
    "image": _PIXELS | {"replay_size": 100_000, "batch_size": 64, "update_every": 8, "evaluate_every": 10_000},
}

# The budget of a run that is given none.
ON_POLICY_STEPS = {"vector": 500_000, "large": 2_000_000, "image": 500_000, "atari": 3_000_000}
OFF_POLICY_STEPS = {"vector": 100_000, "large": 500_000, "slow": 20_000, "image": 100_000}


def presets_of(settings_class: type[OnPolicy | OffPolicy]) -> dict[str, dict[str, Any]]:
    if issubclass(settings_class, OffPolicy):
        return OFF_POLICY
    return {
        name: values | (PPO_CHANGES.get(name, {}) if settings_class is PPO else {})
        for name, values in ON_POLICY.items()
    }
