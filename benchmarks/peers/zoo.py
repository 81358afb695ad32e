"""Stable-Baselines3 or SBX, with the settings that rl-zoo publishes. Prints one JSON object.

python zoo.py sb3|sbx ALGORITHM until ENV SCORE SEED
python zoo.py sb3|sbx ALGORITHM rate ENV STEPS SEED
python zoo.py sb3 dqn nature STEPS WARMUP SEED
python zoo.py sb3 ALGORITHM predict ENV WIDTH...
"""

import ast
import importlib.util
import json
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import yaml
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecFrameStack

# Those that update at every step learn from few, and are checked more often.
STEPS_BETWEEN_CHECKS = {"ddpg": 500, "td3": 500, "sac": 500}
NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


def published(learner, env, seed):
    """The model and its budget. The settings are read from rl-zoo, without the seconds that importing it takes."""
    folder = Path(importlib.util.find_spec("rl_zoo3").origin).parent
    settings = yaml.safe_load((folder / f"hyperparams/{learner.__name__.lower()}.yml").read_text())[env]
    steps, envs = int(settings.pop("n_timesteps")), make_vec_env(env, settings.pop("n_envs", 1), seed=seed)
    for name, value in settings.items():
        if name == "policy_kwargs":
            words = ast.parse(value, mode="eval").body.keywords
            settings[name] = {word.arg: ast.literal_eval(word.value) for word in words}
        elif str(value).startswith("lin_"):
            settings[name] = LinearSchedule(float(value[4:]), 0, 1)
    if "noise_type" in settings:
        ones = np.ones(envs.action_space.shape)
        settings["action_noise"] = NOISES[settings.pop("noise_type")](0 * ones, settings.pop("noise_std") * ones)
    return learner(env=envs, seed=seed, **settings), steps


class Until(BaseCallback):
    """bellmark's rule: 10 episodes as a screen, then 100 fresh ones, dropped after 20 if they fall well short."""

    def __init__(self, env, score, seed, gap):
        super().__init__()
        self.envs, self.score, self.gap = make_vec_env(env, 10, seed=10_000 * seed + 1), score, gap
        self.passed, self.seconds, self.due, self.updates = False, 0, gap, 0

    def play(self, episodes):
        return evaluate_policy(self.model, self.envs, episodes, return_episode_rewards=True)[0]

    def _on_step(self):
        if self.num_timesteps >= self.due and self.model._n_updates > self.updates:
            began, self.due, self.updates = time.perf_counter(), self.num_timesteps + self.gap, self.model._n_updates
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


def until(learner, env, score, seed):
    model, steps = published(learner, env, int(seed))
    check = Until(env, float(score), int(seed), STEPS_BETWEEN_CHECKS.get(learner.__name__.lower(), 2_000))
    model.learn(steps, check)
    return {"passed": check.passed, "steps": check.num_timesteps, "evaluation_seconds": check.seconds}


def rate(learner, env, steps, seed):
    clock = Rate(2_000)
    published(learner, env, int(seed))[0].learn(int(steps), clock)
    return clock.result()


def nature(dqn, steps, warmup, seed):
    import ale_py  # noqa: F401

    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=int(seed)), 4)
    exploration = {"exploration_initial_eps": 0.1, "exploration_final_eps": 0.1}
    model = dqn("CnnPolicy", env, buffer_size=100_000, learning_starts=int(warmup), seed=int(seed), **exploration)
    assert (model.batch_size, model.train_freq.frequency, model.gradient_steps) == (32, 4, 1)
    clock = Rate(int(warmup) + 200)
    model.learn(int(steps), clock)
    return clock.result()


def predict(learner, env, *widths):
    model = learner("MlpPolicy", env, policy_kwargs={"net_arch": list(map(int, widths))})
    observation = model.env.reset()[0]
    seconds = min(timeit.repeat(lambda: model.predict(observation, deterministic=True), number=1_000, repeat=5))
    return {"microseconds": 1e3 * seconds}


if __name__ == "__main__":
    library, algorithm, job, *arguments = sys.argv[1:]
    module = importlib.import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[library])
    print(
        json.dumps(
            {"until": until, "rate": rate, "nature": nature, "predict": predict}[job](
                getattr(module, algorithm.upper()), *arguments
            )
        )
    )
