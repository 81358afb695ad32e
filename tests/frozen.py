"""Small agent files and run folders of each kind, which every later release must open.

`python tests/frozen.py` writes a new set. Run it only for a new format version, and keep the old sets.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import bellmark as bm
from bellmark.core.agent_file import FORMAT_VERSION

SETS = Path(__file__).with_name("formats")
CLIFF = "bellmark/CliffGrid-v0"
NETWORK = {"hidden": [8], "steps": 400, "execution": "eager", "precision": "float32", "threads": 1}
REPLAY = NETWORK | {"warmup_steps": 100, "replay_size": 300, "batch_size": 16}
# The first five keep their run folders too.
RUNS = {
    "dqn": ("dqn", "CartPole-v1", REPLAY | {"prioritised": True}),
    "sac": ("sac", "Pendulum-v1", REPLAY),
    "ppo": ("ppo", "Acrobot-v1", NETWORK | {"rollout_steps": 16}),
    "dyna": ("dyna-q", CLIFF, {"steps": 2_000}),
    "alphazero": (
        "alphazero",
        "tictactoe",
        {"steps": 320, "games": 16, "batch_size": 32, "channels": 8, "blocks": 1, "precision": "float32", "threads": 1},
    ),
    "atari": ("dqn", "PongNoFrameskip-v4", REPLAY | {"envs": 2, "convolutions": "4:8/4,4:3/2"}),
    "deep-td": ("deep-td", "bellmark/RandomWalk-v0", REPLAY),
    "td3": ("td3", "Pendulum-v1", REPLAY),
    "masked": ("q-learning", "bellmark/StudentMDP-v0", {"steps": 2_000}),
    "prediction": ("td", "bellmark/RandomWalk-v0", {"steps": 2_000}),
    "tiles": ("linear-sarsa", "MountainCar-v0", {"steps": 2_000, "tilings": 2}),
    "linear-policy": ("linear-reinforce", "bellmark/ShortCorridor-v0", {"steps": 2_000}),
}
FOLDERS = list(RUNS)[:5]
BANDITS = ("thompson", "linucb")


def behaviour(agent):
    """What it does in a few situations, as numbers."""
    if isinstance(agent, bm.Bandit):
        return list(agent.probabilities({"age": 30, "country": "SE"}).values())
    if hasattr(agent, "trained_on"):
        return list(agent.analyse(agent.game.start().play("a1"), simulations=1).priors.values())
    space, numbers = agent.interface.observation_space, []
    mask = np.ones(agent.actions.count) if agent.interface.masked else None
    for share in (0.1, 0.4, 0.7):
        if hasattr(space, "n"):
            observation = int(share * space.n)
        else:
            waves = np.sin(share * np.arange(1, 1 + np.prod(space.shape))).reshape(space.shape)
            observation = (abs(255 * waves) if space.dtype == np.uint8 else waves / 20).astype(space.dtype)
        numbers += [
            *np.ravel(agent.act(observation, mask, deterministic=True)).tolist(),
            agent.value(observation, mask),
        ]
    return numbers


def freeze(folder):
    folder.mkdir(parents=True)
    for name, (algorithm, env, settings) in RUNS.items():
        bm.train(algorithm, env, **settings, out=folder / name).save(folder / f"{name}.safetensors")
        (folder / name / ".lock").unlink(missing_ok=True)
        if name not in FOLDERS:
            shutil.rmtree(folder / name)
    for rule in BANDITS:
        bandit = bm.Bandit(rule, ["red", "green"], seed=0)
        for visit in range(40):
            bandit.update(bandit.choose({"age": 20 + visit, "country": "SE" if visit % 3 else "NO"}), visit % 4 == 0)
        bandit.save(folder / f"{rule}.safetensors")
    expected = {path.stem: behaviour(bm.load(path)) for path in sorted(folder.glob("*.safetensors"))}
    (folder / "expected.json").write_text(
        json.dumps({"behaviour": expected, "runs": {name: RUNS[name] for name in FOLDERS}})
    )


if __name__ == "__main__":
    freeze(SETS / f"v{FORMAT_VERSION}")
