"""PuckWorld: steer a puck with thrusters to a target that moves every 100 steps."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

RADIUS = 0.05
TARGET_RADIUS = 0.01
ACCELERATION = 0.002
DAMPING = 0.95
SPEED_LIMIT = 0.025
TERMINAL_SPEED = ACCELERATION / (1 - DAMPING)
BOUNCE = -0.5
TARGET_LIFETIME = 100
THRUSTS = ((-1, 0), (1, 0), (0, 1), (0, -1), (0, 0))  # Left, right, up, down, none.
PICTURE_SIDE = 320


class PuckWorld(gym.Env[np.ndarray, Any]):
    """The observation is (x, y, vx, vy, target x, target y) in the unit square.

    With d the distance to the target, the reward is 0.05 - d and the episode terminates at d <= 0.05.
    If `continuing`, the reward is -d and it never does.
    `reset(options={"puck": (x, y), "target": (x, y)})` sets the start.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, continuous: bool = False, continuing: bool = False, render_mode: str | None = None) -> None:
        self.continuous, self.continuing, self.render_mode = continuous, continuing, render_mode
        speed = SPEED_LIMIT if continuous else TERMINAL_SPEED
        low, high = np.float32([0, 0, -speed, -speed, 0, 0]), np.float32([1, 1, speed, speed, 1, 1])  # type: ignore[arg-type]
        self.observation_space = gym.spaces.Box(low, high)
        self.action_space = gym.spaces.Box(-1, 1, (2,)) if continuous else gym.spaces.Discrete(len(THRUSTS))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        self._position = list(options.get("puck", self._random_point()))
        self._target = list(options.get("target", self._random_point()))
        self._velocity = [0.0, 0.0]
        self._clock = 0
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.continuous and not 0 <= action < len(THRUSTS):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        thrust = np.clip(action, -1, 1).tolist() if self.continuous else THRUSTS[action]
        for axis in (0, 1):
            position = self._position[axis] + self._velocity[axis]
            velocity = DAMPING * self._velocity[axis] + ACCELERATION * thrust[axis]
            if self.continuous:
                velocity = min(max(velocity, -SPEED_LIMIT), SPEED_LIMIT)
            if not RADIUS <= position <= 1 - RADIUS:
                position, velocity = min(max(position, RADIUS), 1 - RADIUS), BOUNCE * velocity
            self._position[axis], self._velocity[axis] = position, velocity
        self._clock += 1
        if self._clock % TARGET_LIFETIME == 0:
            self._target = self._random_point()
        distance = math.dist(self._position, self._target)
        if self.continuing:
            return self._observation(), -distance, False, False, {}
        return self._observation(), RADIUS - distance, distance <= RADIUS, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        centres = (np.arange(PICTURE_SIDE) + 0.5) / PICTURE_SIDE
        picture = np.full((PICTURE_SIDE, PICTURE_SIDE, 3), 246.0)
        discs = ((self._position, RADIUS, (37, 99, 235)), (self._target, TARGET_RADIUS, (220, 38, 38)))
        for (x, y), radius, colour in discs:
            inside = (radius - np.hypot(centres - x, centres[::-1, None] - y)) * PICTURE_SIDE
            picture += np.clip(inside + 0.5, 0, 1)[..., None] * (colour - picture)
        return picture.astype(np.uint8)

    def _random_point(self) -> list[float]:
        return self.np_random.random(2).tolist()

    def _observation(self) -> np.ndarray:
        return np.array(self._position + self._velocity + self._target, np.float32)
