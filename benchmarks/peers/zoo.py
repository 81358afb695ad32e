"""Stable-Baselines3's or SBX's DQN, with the settings that rl-zoo publishes. Prints one JSON object.

python zoo.py sb3|sbx until ENV SCORE SEED
python zoo.py sb3|sbx cartpole SEED
python zoo.py sb3 nature STEPS WARMUP SEED
"""

import importlib.util
import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import yaml
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack

STEPS_BETWEEN_CHECKS = 2_000


def published(env):
    """Read from the installed package, without the seconds that importing it takes."""
    folder = Path(importlib.util.find_spec("rl_zoo3").origin).parent
    settings = yaml.safe_load((folder / "hyperparams/dqn.yml").read_text())[env]
    settings["policy_kwargs"] = {"net_arch": [int(n) for n in re.findall(r"\d+", settings["policy_kwargs"])]}
    return int(settings.pop("n_timesteps")), settings


class Until(BaseCallback):
    """bellmark's rule: 10 episodes as a screen, then 100 fresh ones, dropped after 20 if they fall well short."""

    def __init__(self, env, score, seed):
        super().__init__()
        self.envs, self.score, self.passed, self.seconds = (
            make_vec_env(env, 10, seed=10_000 * seed + 1),
            score,
            False,
            0,
        )

    def play(self, episodes):
        return evaluate_policy(self.model, self.envs, episodes, return_episode_rewards=True)[0]

    def _on_step(self):
        if self.num_timesteps % STEPS_BETWEEN_CHECKS == 0:
            began = time.perf_counter()
            if np.mean(self.play(10)) >= self.score:
                returns = self.play(20)
                if np.mean(returns) + np.std(returns, ddof=1) / 20**0.5 >= self.score:
                    self.passed = bool(np.mean(returns + self.play(80)) >= self.score)
            self.seconds += time.perf_counter() - began
        return not self.passed


class Rate(BaseCallback):
    def __init__(self, first_step):
        super().__init__()
        self.first_step = first_step

    def _on_step(self):
        if self.num_timesteps == self.first_step:
            self.began = time.perf_counter()
        return True

    def result(self):
        return {"rate": (self.num_timesteps - self.first_step) / (time.perf_counter() - self.began)}


def until(dqn, env, score, seed):
    steps, settings = published(env)
    check = Until(env, float(score), int(seed))
    dqn(env=env, seed=int(seed), **settings).learn(steps, check)
    return {"passed": check.passed, "steps": check.num_timesteps, "evaluation_seconds": check.seconds}


def cartpole(dqn, seed):
    steps, settings = published("CartPole-v1")
    rate = Rate(2_000)
    dqn(env="CartPole-v1", seed=int(seed), **settings).learn(steps, rate)
    return rate.result()


def nature(dqn, steps, warmup, seed):
    import ale_py  # noqa: F401

    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=int(seed)), 4)
    exploration = {"exploration_initial_eps": 0.1, "exploration_final_eps": 0.1}
    model = dqn("CnnPolicy", env, buffer_size=100_000, learning_starts=int(warmup), seed=int(seed), **exploration)
    assert (model.batch_size, model.train_freq.frequency, model.gradient_steps) == (32, 4, 1)
    rate = Rate(int(warmup) + 200)
    model.learn(int(steps), rate)
    return rate.result()


if __name__ == "__main__":
    library, job, *arguments = sys.argv[1:]
    module = importlib.import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[library])
    print(json.dumps({"until": until, "cartpole": cartpole, "nature": nature}[job](module.DQN, *arguments)))
