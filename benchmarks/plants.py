"""Three control problems in awkward units, each with a known best controller. No preset was tuned on them."""

import gymnasium as gym
import numpy as np
from scipy import linalg, stats


class Plant(gym.Env):
    steps = 100

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        reward, self.time = self.move(np.asarray(action, float)), self.time + 1
        return self.observe(), float(reward), False, self.time == self.steps, {}


class Regulator(Plant):
    """Linear about a working point, with quadratic costs. The best control is LQR, which seldom meets a bound here."""

    def __init__(self):
        cost_to_go = linalg.solve_discrete_are(self.A, self.B, self.Q, self.R)
        self.gain = np.linalg.solve(self.R + self.B.T @ cost_to_go @ self.B, self.B.T @ cost_to_go @ self.A)

    def begin(self):
        self.error = self.np_random.uniform(-1, 1, len(self.A)) * self.spread

    def observe(self):
        return self.point + self.error

    def move(self, action):
        push = action - self.usual
        cost = self.error @ self.Q @ self.error + push @ self.R @ push
        self.error = self.A @ self.error + self.B @ push + self.noise * self.np_random.normal(size=len(self.A))
        return self.income - cost

    def best(self, observation):
        return (self.usual - self.gain @ (observation - self.point)).clip(self.action_space.low, self.action_space.high)


class Kiln(Regulator):
    """Watts heat an element, which heats the load; both are in kelvin. A feed in kg/h wanders, and cools the load.

    It earns dollars, less the cost of being off its temperature.
    """

    observation_space = gym.spaces.Box(0, 5_000, (3,), float)
    action_space = gym.spaces.Box(0, 48_000, (1,), float)
    A, B = np.array([[0.92, 0.07, -0.01], [0.1, 0.75, 0], [0, 0, 0.98]]), np.array([[0], [1 / 600], [0]])
    Q, R = np.diag([0.004, 0, 0]), np.array([[1e-8]])
    point, usual, income = np.array([1_273, 1_410, 2_000]), 22_000, 250
    spread, noise = np.array([15, 20, 500]), np.array([1, 1, 55])


class Stage(Regulator):
    """A microscope's stage on two coupled springs, in metres and metres a second, pushed in newtons.

    The last number observed is the bench's tilt in radians, which wanders.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (5,), float)
    action_space = gym.spaces.Box(np.array([-3e-3, -0.15]), np.array([4e-3, 0.12]), dtype=float)
    A = np.array(
        [[1, 0, 1e-3, 0, 0], [0, 1, 0, 1e-3, 0], [-60, 20, 0.86, 0, 0.5], [20, -40, 0, 0.9, -0.4], [0, 0, 0, 0, 0.98]]
    )
    B = np.array([[0, 0], [0, 0], [0.05, 0], [0, 0.001], [0, 0]])
    Q, R = np.diag([1, 2, 0, 0, 0]), np.diag([3e-7, 3e-10])
    point, usual, income = np.array([0.012, -0.003, 0, 0, 0]), np.zeros(2), 0
    spread, noise = np.array([4e-7, 4e-7, 3e-5, 3e-5, 1.5e-4]), np.array([0, 0, 1e-5, 1e-5, 1.7e-5])


class Depot(Plant):
    """Litres of fuel are ordered against a demand that is forecast, and costs are in cents.

    The best order tops the stock up to the newsvendor's quantile of the day's demand, which is always within reach.
    """

    observation_space = gym.spaces.Dict(stock=gym.spaces.Box(-np.inf, np.inf, (1,), float), day=gym.spaces.Discrete(3))
    action_space = gym.spaces.Box(0, 90_000, (1,), float)
    demands, deviation, holding, shortage = (25_000, 35_000, 55_000), 4_000, 3, 12

    def begin(self):
        self.stock, self.day = 0.0, int(self.np_random.integers(3))

    def observe(self):
        return {"stock": np.array([self.stock]), "day": self.day}

    def move(self, action):
        left = self.stock + action[0] - self.np_random.normal(self.demands[self.day], self.deviation)
        # Unmet demand is lost, and what the tank cannot hold is sent back.
        self.stock, self.day = min(max(left, 0.0), 60_000.0), int(self.np_random.integers(3))
        return -self.holding * max(left, 0) - self.shortage * max(-left, 0)

    def best(self, observation):
        return (self.levels[observation["day"]] - observation["stock"]).clip(0)

    levels = stats.norm.ppf(shortage / (shortage + holding), demands, deviation)


PLANTS = (Kiln, Stage, Depot)


def at_random(plant):
    plant.action_space.seed(0)
    return lambda _: plant.action_space.sample()


def mean_return(plant, policy, episodes):
    """Every policy meets the same starts and noise."""
    env, total = plant(), 0.0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        for _ in range(env.steps):
            observation, reward, *_ = env.step(policy(observation))
            total += reward
    return total / episodes
