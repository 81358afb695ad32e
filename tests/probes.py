"""Tiny environments whose right answers are known."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from safetensors.numpy import load_file

FILE = __file__


def weights(path):
    """An agent file's tensors, in a form that compares exactly."""
    return {name: array.tobytes() for name, array in load_file(Path(path)).items()}


def weights_of(agent):
    return {name: array.tobytes() for name, array in agent.record().tensors.items()}


class OneState(gym.Env):
    """The same reward at every step, until a time limit."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, limit=10, also_terminate=False, reward=1.0):
        self.limit, self.also_terminate, self.reward = limit, also_terminate, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.limit
        return np.zeros(1, np.float32), self.reward, over and self.also_terminate, over, {}


class Counter(gym.Env):
    """The observation is the step count, and so is the reward."""

    observation_space = spaces.Box(0, 1000, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.time]), float(self.time), False, self.time == self.length, {}


class Choice(gym.Env):
    """One step: the action that `answer` names for the observation pays 1."""

    def __init__(self, observation_space, action_space, answer):
        self.observation_space, self.action_space, self.answer = observation_space, action_space, answer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown, float(np.array_equal(action, self.answer(self.shown))), True, False, {}


class Forbidden(gym.Env):
    """Action 0 pays 10 and is legal only in the first of two states. In the second, action 1 pays 1."""

    action_space = spaces.Discrete(3)

    def __init__(self, where="info"):
        self.where = where
        self.observation_space = spaces.Box(0, 1, (1,))
        if where == "observation":
            self.observation_space = spaces.Dict(state=spaces.Box(0, 1, (1,)), action_mask=spaces.MultiBinary(3))
        if where == "method":
            self.action_masks = self.mask

    def mask(self):
        return np.int8([[1, 1, 1], [0, 1, 1], [0, 0, 0]][self.state])

    def show(self):
        state = np.float32([min(self.state, 1)])
        if self.where == "observation":
            return {"state": state, "action_mask": self.mask()}, {}
        return state, {"action_mask": self.mask()} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return self.show()

    def step(self, action):
        assert self.mask()[action], "an illegal action"
        reward = [[10, 0, 0], [0, 1, 0]][self.state][action]
        self.state += 1
        observation, info = self.show()
        return observation, reward, self.state == 2, False, info


class Drift(gym.Env):
    """A noisy walk that the agent should keep near zero."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(3)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, reuse=False, delay=0.0, length=37):
        self.reuse, self.delay, self.length = reuse, delay, length
        self.place = np.zeros(2, np.float32)

    def noise(self):
        return self.np_random.normal(size=2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[:], self.time = self.noise(), 0
        return self.place if self.reuse else self.place.copy(), {}

    def step(self, action):
        if self.delay:
            time.sleep(self.delay)
        self.place += 0.1 * self.noise() + 0.2 * (action - 1)
        self.time += 1
        observation = self.place if self.reuse else self.place.copy()
        return observation, -abs(float(self.place[0])), False, self.time == self.length, {}

    def render(self):
        return np.full((21, 31, 3), 6 * self.time, np.uint8)


class Unseeded(Drift):
    """Its noise ignores the seed, so no replay can restore it."""

    def noise(self):
        return np.random.default_rng().normal(size=2)


class Wearing(Drift):
    """It wears from episode to episode, which only its saved state can carry."""

    wear = 0.0

    def noise(self):
        self.wear += 1e-3
        return super().noise() + self.wear

    def state_dict(self):
        return {"wear": self.wear, "place": self.place, "time": self.time}

    def load_state_dict(self, state):
        self.wear, self.place, self.time = state["wear"], state["place"], state["time"]


class Breaking(OneState):
    """At step 50, it does `fault`, unless the file `mended` exists."""

    def __init__(self, fault):
        super().__init__(limit=1000)
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        observation, _ = super().reset(seed=seed)
        return observation, {"action_mask": np.ones(2)} if "mask" in self.fault else {}

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if "mask" in self.fault:
            info = {"action_mask": np.ones(2)}
        if self.time == 50 and not Path("mended").exists():
            match self.fault:
                case "observation":
                    observation = np.float32([np.nan])
                case "reward":
                    reward = np.nan
                case "shape":
                    observation = np.zeros(2)
                case "text":
                    reward = "much"
                case "empty mask":
                    info = {"action_mask": np.zeros(2)}
                case "lost mask":
                    info = {}
                case "exit":
                    os._exit(7)
                case "raise":
                    raise RuntimeError("the valve is stuck")
        return observation, reward, terminated, truncated, info


class OldGym:
    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self):
        return np.zeros(1, np.float32)

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, {}


class FourValues(OneState):
    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, {}


class ShortOrLong(OneState):
    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.limit = int(self.np_random.choice([1, 100]))
        return result


class Chatty(Drift):
    def reset(self, *, seed=None, options=None):
        print("a word from Python")
        os.write(1, b"a word from native code\n")
        return super().reset(seed=seed)


class Restaurants(gym.Env):
    """One choice among eight. All are good, and the last is best."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 2.0 if action == 7 else 1.0, True, False, {}


class Corridor(gym.Env):
    """Either action leads one cell on. The last step pays 1, and ends the episode or cuts it short in cell `cut_in`."""

    action_space = spaces.Discrete(2)

    def __init__(self, length=4, cut_in=None):
        self.length, self.cut_in, self.observation_space = length, cut_in, spaces.Discrete(length + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell += 1
        over, cut = self.cell == self.length, self.cut_in is not None
        return self.cut_in if over and cut else self.cell, float(over), over and not cut, over and cut, {}


class Recorder(gym.Wrapper):
    """Appends each (observation, action, reward, next observation, terminated, truncated) to `steps`."""

    def __init__(self, env, steps):
        super().__init__(env)
        self._steps = steps

    def reset(self, **arguments):
        self._last, info = self.env.reset(**arguments)
        return self._last, info

    def step(self, action):
        result = self.env.step(action)
        self._steps.append((self._last, action, result[1], result[0], *result[2:4]))
        self._last = result[0]
        return result


class Casino(Restaurants):
    """Action 0 enters a room in which every bet loses 0.1 on average. The others leave."""

    observation_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.inside = False
        return super().reset(seed=seed)[0], {"action_mask": np.arange(8) < 2}

    def step(self, action):
        reward, over = self.np_random.normal(-0.1) if self.inside else 0.0, self.inside or action != 0
        self.inside = True
        return 1, reward, over, False, {"action_mask": np.ones(8, bool)}


class Dial(gym.ActionWrapper):
    """A probe with finite actions, as one with a continuous action: equal parts of its range stand for them."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Box(10, 20, (1,))

    def action(self, action):
        assert self.action_space.contains(action)
        return min(int((action[0] - 10) / 10 * self.env.action_space.n), self.env.action_space.n - 1)


class Aim(gym.Env):
    """One step. The best action is (4, -0.3) on seeing 999, and (1, 0.5) on seeing 1,001."""

    observation_space = spaces.Box(999, 1001, (1,))
    action_space = spaces.Box(np.float32([0, -0.8]), np.float32([5, 0.8]))
    BEST = np.array([[4, -0.3], [1, 0.5]])

    def __init__(self, scale=1.0, offset=0.0):
        self.scale, self.offset = scale, offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return np.float32([999 + 2 * self.side]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        miss = np.square((action - self.BEST[self.side]) / (2.5, 0.8)).sum()
        return np.float32([1000]), self.offset - self.scale * miss, True, False, {}


class Later(gym.Env):
    """Two steps. The first action, 0 or 1, is paid at the second, so only a critic or a return can judge it."""

    observation_space = spaces.Box(0, 2, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.owed = None
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.owed is None:
            self.owed = float(action)
            return np.float32([1 + action]), 0.0, False, False, {}
        return np.zeros(1, np.float32), self.owed, True, False, {}
