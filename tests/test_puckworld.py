import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bellmark.envs.puckworld import PuckWorld

START = {"puck": (0.5, 0.5), "target": (0.1, 0.1)}
COMMON = {1: (0.5, 0.002, -0.515685), 2: (0.502, 0.0039, -0.517101), 10: (0.578990, 0.016051, -0.574044)}


@pytest.mark.parametrize(
    ("continuous", "action", "expected"),
    [
        (False, 1, {20: (0.786789, 0.025661, -0.744782), 26: (0.95, -0.014730, -0.889415)}),
        (True, [7.0, 0.0], {20: (0.786789, 0.025, -0.744782), 27: (0.95, -0.0125, -0.889415)}),
    ],
)
def test_full_thrust_to_the_right(continuous, action, expected):
    env = PuckWorld(continuous)
    env.reset(seed=0, options=START)
    steps = [env.step(action) for _ in range(27)]
    for number, values in (COMMON | expected).items():
        observation, reward, *_ = steps[number - 1]
        assert (observation[0], observation[2], reward) == pytest.approx(values, abs=1e-6)


def test_the_five_actions():
    env = PuckWorld()
    for action, direction in enumerate([(-1, 0), (1, 0), (0, 1), (0, -1), (0, 0)]):
        env.reset(seed=0, options=START)
        assert env.step(action)[0][2:4] == pytest.approx(0.002 * np.array(direction))


def test_capture_ends_an_episode_unless_it_is_continuing():
    near = {"puck": (0.5, 0.5), "target": (0.53, 0.5)}
    for continuing, expected in [(False, (0.02, True)), (True, (-0.03, False))]:
        env = PuckWorld(continuing=continuing)
        env.reset(seed=0, options=near)
        assert env.step(4)[1:3] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bellmark/PuckWorld-v0", "bellmark/PuckWorldContinuous-v0"])
def test_the_target_moves_every_hundred_steps_within_bounds_and_time(name):
    env = gym.make(name, continuing=True)
    env.action_space.seed(0)
    for seed in range(3):
        targets = [tuple(env.reset(seed=seed)[0][4:])]
        for number in range(1, 501):
            action = env.action_space.sample() if number % 40 == 1 else action  # noqa: F821
            observation, _, _, truncated, _ = env.step(action)
            assert env.observation_space.contains(observation)
            assert truncated == (number == 500)
            targets.append(tuple(observation[4:]))
        assert [n for n in range(1, 501) if targets[n] != targets[n - 1]] == [100, 200, 300, 400, 500]
    check_env(gym.make(name).unwrapped)


def test_the_picture_has_y_pointing_up():
    env = PuckWorld(render_mode="rgb_array")
    env.reset(options={"puck": (0.25, 0.75), "target": (0.75, 0.25)})
    picture = env.render()
    assert (picture[80, 80].argmax(), picture[240, 240].argmax()) == (2, 0)
