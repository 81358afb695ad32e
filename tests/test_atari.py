from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import bellmark as bm
from bellmark.deep import dqn_plan
from bellmark.envs.atari import AtariGame, AtariPool, Game
from bellmark.envs.atari_scores import human_normalised, published_scores
from bellmark.envs.atari_settings import Pipeline
from bellmark.envs.source import open_source
from bellmark.envs.stacks import Stacks
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions
from bellmark.training import Request, prepare

FIRE = np.ones(1, np.int64)


@pytest.fixture(scope="module")
def pong(tmp_path_factory):
    out = tmp_path_factory.mktemp("pong")
    bm.train("dqn", "ALE/Pong-v5", steps=200, envs=2, batch_size=4, out=out)
    return out


@pytest.mark.parametrize(("name", "sticky"), [("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v4", 0), ("Pong-v0", 0.25)])
def test_each_id_keeps_its_stickiness(name, sticky):
    assert open_source(name).game == Game("pong", sticky)


def test_what_the_native_emulators_cannot_do_is_an_ordinary_environment():
    assert open_source(gym.make("ALE/Pong-v5", repeat_action_probability=0.1)).game == Game("pong", 0.1)
    assert open_source("ALE/Pong-v5", {"obs_type": "ram"}).game is None
    assert open_source("ALE/Pong-v5", {"mode": 1}).game is None
    assert open_source(lambda: gym.wrappers.GrayscaleObservation(gym.make("ALE/Pong-v5"))).game is None


def test_frames_are_skipped_once_and_a_time_limit_keeps_its_last_frame():
    with closing(AtariPool(Game("pong", 0, frames=400), Pipeline(), 1, seed=0, threads=1)) as pool:
        first = pool.start().observations.copy()
        for number in range(1, 101):
            pool.send(FIRE)
            step = pool.receive()
            assert step.truncated[0] == step.started[0] == (number == 100)
    assert not step.terminated[0]
    assert np.abs(step.reached - first.astype(int)).mean() > 0
    assert not np.array_equal(step.reached, step.observations)


def test_a_lost_life_is_reported_and_the_game_goes_on():
    lives_lost = 0
    with closing(AtariPool(Game("breakout", 0), Pipeline(), 1, seed=0, threads=1)) as pool:
        step = pool.start()
        while not step.ended[0]:
            pool.send(FIRE)
            step = pool.receive()
            lives_lost += int(step.life_lost[0])
    assert (lives_lost, step.terminated[0]) == (4, True)


def test_rewards_are_raw():
    game, rewards = AtariGame(Game("space_invaders", 0), Pipeline()), set()
    game.reset(seed=0)
    while len(rewards) < 2:
        rewards.add(game.step(1)[1])
    assert max(rewards) >= 5


def test_make_env_shows_what_training_saw(monkeypatch):
    for module in ("atari", "local_pool"):
        monkeypatch.setattr(f"bellmark.envs.{module}.draw_seed", lambda rng: 7)
    game, pipeline = Game("breakout", 0.25), Pipeline(44)
    single, rng = AtariGame(game, pipeline, "rgb_array"), np.random.default_rng(0)
    with closing(AtariPool(game, pipeline, 1, seed=0, threads=1)) as pool:
        stacks, observation = Stacks(4, pool.start()), single.reset(seed=0)[0]
        for action in rng.integers(4, size=(60, 1)):
            assert np.array_equal(stacks.frames.reshape(4, 44, 44), observation)
            pool.send(action)
            stacks.push(pool.receive())
            observation = single.step(action[0])[0]
    assert single.render().shape == (210, 160, 3)


def test_an_agent_acts_through_make_env_and_says_so_otherwise(pong):
    agent = bm.load(pong)
    env = agent.make_env("ALE/Pong-v5")
    observation, _ = env.reset(seed=0)
    assert env.observation_space.contains(observation)
    assert agent.act(observation) == agent.action_values(observation).argmax()
    with pytest.raises(bm.BellmarkError, match="make_env"):
        agent.act(gym.make("ALE/Pong-v5").reset()[0])


def test_eval_names_its_protocol_and_the_papers_scores(pong, command):
    text = command("eval", pong, "--episodes", 1, "--protocol", "nature").out
    for words in (
        "Protocol nature",
        "epsilon 0.05",
        "18,000 frames",
        "sticky actions 0.25",
        "Human-normalised",
        "18.9",
    ):
        assert words in text
    result = command("eval", pong, "--episodes", 2, "--env", "PongNoFrameskip-v4", "--json").json
    expected = {"protocol": "default", "epsilon": 0.001, "max_frames": 108_000, "no_ops": 30, "sticky_actions": 0}
    assert expected.items() <= result["atari"].items()
    assert result["atari"]["human_normalised"] == pytest.approx((result["mean"] + 20.7) / 30)
    assert result["terminated"] == 2


def test_published_scores_cover_the_nature_papers_games():
    assert len(published_scores()) == 49
    assert all(f"ALE/{rom.title().replace('_', '')}-v5" in gym.registry for rom in published_scores())
    assert human_normalised("breakout", 401.2) == pytest.approx(13.27, abs=0.01)
    assert human_normalised("adventure", 0) is None


@pytest.mark.parametrize(
    ("given", "rate"),
    [
        ({"minutes": 2.5}, 1e-3),
        ({"minutes": 5}, 5e-4),
        ({"minutes": 2.5, "steps": 10**6}, 5e-4),
        ({"steps": 1_000, "preset": "nature2015"}, 2.5e-4),
        ({"steps": 1_000, "learning_rate": 1e-4}, 1e-4),
    ],
)
def test_only_a_short_run_of_our_preset_learns_at_the_higher_rate(given, rate):
    budget = Budget(**{name: given[name] for name in ("steps", "minutes") if name in given})
    asked = bm.DQN(**{name: given[name] for name in ("learning_rate",) if name in given})
    setup = prepare(Request(asked, "ALE/Pong-v5", budget, RunOptions()), print)
    assert dqn_plan.plan(asked, given.get("preset"), budget, setup).settings.learning_rate == rate
