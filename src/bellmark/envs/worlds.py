"""The worlds that come with bellmark. Importing this registers them with Gymnasium."""

from typing import Any

import gymnasium as gym

WORLDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "bellmark/PuckWorld-v0": (
        "Steer a puck to a target with four thrusters.",
        "bellmark.envs.puckworld:PuckWorld",
        {"max_episode_steps": 500},
    ),
    "bellmark/PuckWorldContinuous-v0": (
        "The same, with thrust of any strength and direction.",
        "bellmark.envs.puckworld:PuckWorld",
        {"max_episode_steps": 500, "kwargs": {"continuous": True}},
    ),
}

for _id, (_, _entry_point, _options) in WORLDS.items():
    gym.register(_id, _entry_point, **_options)
