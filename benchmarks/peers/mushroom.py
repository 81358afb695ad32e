"""mushroom.py example|ours GOAL SEED: MushroomRL's true online Sarsa(lambda) on mountain car, until it scores GOAL."""

import json
import sys

import gymnasium as gym
import numpy as np
from mushroom_rl.algorithms.value import TrueOnlineSARSALambda
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils import spaces
from mushroom_rl.utils.dataset import compute_J
from mushroom_rl.utils.parameters import Parameter

# Tilings, tiles along each side, and the step size over all tilings.
SETTINGS = {"example": (10, 10, 0.1), "ours": (16, 8, 0.4)}
STEPS_BETWEEN_EVALUATIONS = 10_000


class Car(Environment):
    """MushroomRL's own adapter is for the old gym package."""

    def __init__(self, horizon, seed):
        self._env = gym.make("MountainCar-v0").unwrapped
        self._env.reset(seed=seed)
        box = self._env.observation_space
        super().__init__(MDPInfo(spaces.Box(box.low, box.high), spaces.Discrete(3), 1.0, horizon))

    def reset(self, state=None):
        return self._env.reset()[0]

    def step(self, action):
        return (*self._env.step(int(action[0]))[:3], {})


def reaches(core, goal):
    """As our --until does: 10 episodes, then 20 that may fall a standard error short, and then 100 in all."""
    if np.mean(compute_J(core.evaluate(n_episodes=10, quiet=True))) < goal:
        return False
    returns = compute_J(core.evaluate(n_episodes=20, quiet=True))
    if np.mean(returns) + np.std(returns, ddof=1) / 20**0.5 < goal:
        return False
    return np.mean(returns + compute_J(core.evaluate(n_episodes=80, quiet=True))) >= goal


def main(settings, goal, seed):
    np.random.seed(seed)  # noqa: NPY002 - MushroomRL draws from the global generator.
    (tilings, tiles, step_size), car = SETTINGS[settings], Car(np.inf, seed)
    box = car.info.observation_space
    features = Features(tilings=Tiles.generate(tilings, [tiles, tiles], box.low, box.high))
    shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
    agent = TrueOnlineSARSALambda(car.info, EpsGreedy(0.0), Parameter(step_size / tilings), 0.9, features, shapes)
    steps = 0
    while not steps or not reaches(Core(agent, Car(200, seed + 1000)), goal):
        Core(agent, car).learn(n_steps=STEPS_BETWEEN_EVALUATIONS, n_steps_per_fit=1, quiet=True)
        steps += STEPS_BETWEEN_EVALUATIONS
    print(json.dumps({"steps": steps}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
