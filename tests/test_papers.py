"""One test for each row in which the two DQN papers specify their method."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
from probes import OneState

from bellmark.core.protocols import Leg
from bellmark.deep.dqn import DQNLearner
from bellmark.deep.dqn_plan import plan
from bellmark.deep.dqn_settings import DQN
from bellmark.envs.atari import AtariGame, Game
from bellmark.envs.atari_settings import NO_OPS, PROTOCOLS, Pipeline, Protocol
from bellmark.envs.source import open_source
from bellmark.runs.budget import Budget
from bellmark.runs.plan import Setup

PAPERS = pytest.mark.parametrize("preset", ["nips2013", "nature2015"])


def resolved(preset, env=OneState, **typed):
    setup = Setup(open_source(env), 0, "cpu", print)
    return plan(DQN(**typed), preset, Budget(steps=1000), setup).settings, setup


@contextmanager
def learner(preset, env=OneState, steps=0, **typed):
    with closing(DQNLearner(*resolved(preset, env, replay_size=2000, **typed))) as made:
        while made.steps < steps:
            made.advance(Leg(0))
        yield made


def test_input():
    assert resolved("nature2015", "ALE/SpaceInvaders-v5")[0].pipeline == Pipeline(84, False, True, 4, 4)
    assert resolved("nips2013", "ALE/Pong-v5")[0].pipeline == Pipeline(84, True, False, 4, 4)
    assert resolved("nips2013", "ALE/SpaceInvaders-v5")[0].frame_skip == 3
    game = Game("pong", 0)
    cropped = AtariGame(game, Pipeline(crop=True))
    first, _ = cropped.reset(seed=0)
    assert first.shape == (4, 84, 84)
    assert not first[:3].any()
    tall = game.emulators(1, Pipeline(), img_height=110)
    tall.reset(seed=0)
    for _ in range(3):
        whole, part = tall.step(np.zeros(1, int))[0][0, -1], cropped.step(0)[0][-1]
    # The first columns hold only the walls, which lie in the same rows whatever the ball does.
    assert np.array_equal(whole[18:102, :4], part[:, :4])


@pytest.mark.parametrize(("preset", "count"), [("nips2013", 677_686), ("nature2015", 1_687_206)])
def test_network(preset, count):
    with learner(preset, "PongNoFrameskip-v4", envs=1) as made:
        tensors = made.record().tensors
    assert sum(array.size for name, array in tensors.items() if name.startswith("body.")) == count
    assert (tensors["inputs.scale"] == np.float32(1 / 255)).all()


def test_target():
    with learner("nips2013", steps=40) as made:
        tensors = made.state()["tensors"]
        assert np.array_equal(tensors["target"], tensors["online"])
    with learner("nature2015", warmup_steps=0, hidden=4) as made:
        start = made.state()["tensors"]["online"]
        while made.report()["updates"] < 2_499:
            made.advance(Leg(0))
        assert np.array_equal(made.state()["tensors"]["target"], start)
        made.advance(Leg(0))
        tensors = made.state()["tensors"]
        assert made.steps == 10_000
        assert np.array_equal(tensors["target"], tensors["online"])
        assert not np.array_equal(tensors["target"], start)


@pytest.mark.parametrize(("preset", "gradient"), [("nips2013", 50), ("nature2015", 1)])
def test_loss(preset, gradient):
    """With a reward of 50, the head's biases get a summed gradient of the TD error, or of that error clamped."""
    env = OneState(limit=1, also_terminate=True, reward=50)
    with learner(preset, env, steps=8, warmup_steps=4, rewards="raw") as made:
        assert made.report()["updates"] == 1
        assert -made.state()["tensors"]["first"][-2:].sum() / 0.05 == pytest.approx(gradient, rel=0.01)


@PAPERS
def test_optimiser(preset):
    with learner(preset, OneState(limit=1, also_terminate=True), warmup_steps=4) as made:
        before = made.state()["tensors"]["online"]
        made.advance(Leg(0))
        made.advance(Leg(1))
        tensors = made.state()["tensors"]
    summed = 32 * tensors["first"].astype(float) / 0.05
    step = -2.5e-4 * summed / np.sqrt(0.05 * summed**2 - (0.05 * summed) ** 2 + 0.01)
    assert np.abs(step).max() > 1e-3
    np.testing.assert_allclose(tensors["online"] - before, step, atol=1e-6)


@pytest.mark.parametrize(("preset", "warmup"), [("nips2013", 0), ("nature2015", 50_000)])
def test_batch_and_replay(preset, warmup):
    settings = resolved(preset)[0]
    assert (settings.batch_size, settings.replay_size, settings.n_step) == (32, 1_000_000, 1)
    assert not (settings.prioritised or settings.double or settings.dueling)
    with learner(preset, steps=warmup) as made:
        assert made.report()["updates"] == 0
        while made.steps < warmup + 100:
            made.advance(Leg(0))
        assert made.report()["updates"] == 25


@pytest.mark.parametrize(("preset", "warmup"), [("nips2013", 0), ("nature2015", 50_000)])
def test_epsilon(preset, warmup):
    with learner(preset) as made:
        for made._experience.steps, epsilon in [(0, 1), (warmup, 1), (warmup + 500_000, 0.55), (2_000_000, 0.1)]:
            assert made.epsilon == pytest.approx(epsilon)


@pytest.mark.parametrize(("preset", "learned"), [("nips2013", {-1, 1}), ("nature2015", {-1, 0.25})])
def test_reward_and_discount(preset, learned):
    stored = set()
    for reward in (-7, 0.25):
        with learner(preset, OneState(reward=reward), steps=40) as made:
            stored |= set(made.rings["replay"].columns["rewards"].tolist()) - {0}
            assert made.report()["return"] == 10 * reward
            assert (made.settings.gamma, made.record().tensors["reward_unit"]) == (0.99, 1)
    assert stored == learned


@pytest.mark.parametrize(("preset", "stops"), [("nips2013", 1), ("nature2015", 5)])
def test_life_lost(preset, stops):
    with learner(preset, "BreakoutNoFrameskip-v4", envs=1, warmup_steps=10_000) as made:
        while not made.episodes:
            made.advance(Leg(0))
        columns, end = made.rings["replay"].columns, made.rings["replay"].end
    assert columns["terminal"].sum() == stops
    assert (columns["previous"][:end] < 0).sum() == 2


def test_evaluation():
    assert PROTOCOLS[resolved("nature2015")[0].protocol] == Protocol("nature", epsilon=0.05, frames=18_000, episodes=30)
    assert PROTOCOLS[resolved("nips2013")[0].protocol].epsilon == 0.05
    emulators = Game("pong", 0).emulators(1, Pipeline())
    emulators.reset(seed=0)
    idle = {int(emulators.reset()[1]["episode_frame_number"][0]) for _ in range(200)}
    assert (min(idle), max(idle)) == (0, NO_OPS) == (0, 30)


def test_one_atari_default_serves_every_game():
    games = ("PongNoFrameskip-v4", "ALE/SpaceInvaders-v5", "ALE/Boxing-v5")
    assert len({resolved(None, game)[0] for game in games}) == 1
