from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest

import bellmark as bm
from bellmark.classic.coding import Coding, baird_features
from bellmark.classic.features import activate
from bellmark.envs.codecs import ObservationCodec
from bellmark.runs.metrics import read_metrics

BAIRD, WALK = "bellmark/Baird-v0", "bellmark/RandomWalk19-v0"
LINEAR_PREDICTION = ["linear-mc", "linear-td", "linear-td-lambda", "lstd", "tdc"]


def features_at(point, kind, resolution, tilings=4):
    bounds = {"low": [0] * len(point), "high": [1] * len(point)}
    options = bm.LinearSarsa(features=kind, resolution=resolution, tilings=tilings, **bounds).options
    coding = Coding(ObservationCodec(gym.spaces.Box(0, 1, (len(point),))), options, None)
    indices, amounts = np.zeros(len(coding.features.lattice), int), np.zeros(len(coding.features.lattice))
    activate(coding.features, np.float32(point), indices, amounts)
    return np.bincount(indices, amounts, coding.features.size)


def test_tiles_overlap_less_with_distance():
    here = features_at([0.5], "tiles", 4)
    assert [here @ features_at([0.51 + step / 16], "tiles", 4) for step in range(6)] == [4, 3, 2, 1, 0, 0]
    assert (features_at([7, -7], "tiles", 4) == features_at([1, 0], "tiles", 4)).all()


def test_tiles_in_many_dimensions_are_hashed_apart():
    one, other = (features_at(point, "tiles", 8, 16) for point in np.random.default_rng(0).random((2, 40)))
    assert (len(one), one.max(), one.sum(), one @ other) == (1_048_573, 1, 16, 0)


def test_fourier_and_radial_features():
    assert features_at([0.25], "fourier", 2) == pytest.approx([1, np.cos(np.pi / 4), 0], abs=1e-9)
    assert features_at([0.5, 1], "fourier", 1) == pytest.approx([1, -1, 0, 0], abs=1e-9)
    bumps = np.exp([0, -2, -8])
    assert features_at([0], "radial", 3) == pytest.approx(bumps / bumps.sum())


@pytest.mark.parametrize("algorithm", LINEAR_PREDICTION)
@pytest.mark.parametrize("features", ["one-hot", "tiles", "fourier", "radial", lambda cell: [1, (cell - 10) / 10]])
def test_every_learner_with_every_kind_of_features(algorithm, features):
    agent = bm.train(algorithm, WALK, features=features, steps=500_000 if algorithm == "lstd" else 3_000_000)
    assert [agent.value(cell) for cell in (3, 10, 15)] == pytest.approx([-0.7, 0, 0.5], abs=0.12)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_features_of_any_scale_learn_alike(scale):
    def learned(size):
        return bm.train("linear-td-lambda", WALK, features=lambda cell: [size * (cell - 10)], steps=20_000).value(15)

    assert learned(scale) == pytest.approx(learned(1), abs=1e-4)


def test_least_squares_on_one_hot_features_is_batch_td():
    batch = bm.train("batch-td", WALK, episodes=30).weights
    assert bm.train("lstd", WALK, episodes=30, ridge=1e-9).weights == pytest.approx(batch, abs=1e-6)


def test_bairds_example_diverges_and_says_so(command, tmp_path):
    assert [baird_features(state) @ [1, 1, 1, 1, 1, 1, 10, 1] for state in range(7)] == [3] * 6 + [12]
    complaint = command("train", "linear-td", BAIRD, "--out", "run").complaint
    assert "Learning diverged" in complaint
    assert "tdc" in complaint
    errors = [line["rms_error"] for line in read_metrics(tmp_path / "run")]
    assert errors[-1] > 100 * errors[0]
    assert command("plot", "run").status == 0


def test_tdc_cures_it():
    agent = bm.train("tdc", BAIRD, steps=200_000)
    values = np.array([agent.value(state) for state in range(7)])
    # Every state leads to the last, so this is the Bellman error. It starts at 8.9.
    assert abs(0.99 * values[-1] - values).max() < 0.05
    assert abs(values).max() < 3
    assert abs(bm.train("lstd", BAIRD, steps=5000).weights).max() < 1e-9


def test_too_long_a_step_is_caught_in_a_table_too():
    with pytest.raises(bm.BellmarkError, match=r"diverged.*Lower step_size"):
        bm.train("td-lambda", WALK, step_size=1, trace_decay=1, steps=100_000)


def test_mountain_car_with_tiles():
    assert bm.evaluate(bm.train("linear-sarsa", "MountainCar-v0", steps=60_000), episodes=30).mean > -115


@pytest.mark.parametrize(("algorithm", "steps"), [("lspi", 4000), ("linear-q", 40_000), ("linear-sarsa", 40_000)])
def test_unbounded_observations_are_measured(algorithm, steps):
    agent = bm.train(algorithm, probes.Drift, steps=steps, gamma=0.8)
    assert [agent.act(np.float32([x, x])) for x in (-1, 1)] == [2, 0]


def test_own_features_are_named_again_to_load(command):
    Path("mine.py").write_text("def angle(observation):\n    return [1, observation[2], observation[3]]\n")
    printed = command("train", "linear-q", "CartPole-v1", "--features", "mine.py:angle", "--steps", 500, "--out", "run")
    assert "bellmark eval run --features mine.py:angle" in printed.out
    assert "your own features, mine.py:angle" in command("eval", "run").complaint
    assert command("eval", "run", "--features", "mine.py:angle", "--episodes", 2, "--json").json["mean"] > 0
    assert bm.load("run", features="mine.py:angle").weights.shape == (3, 2)
    with pytest.raises(bm.BellmarkError, match="must be 3 finite numbers"):
        bm.load("run", features=lambda observation: [1]).act(np.zeros(4))


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("q-learning", {}, "continuous observations. Use linear-q"),
        ("sarsa-lambda", {}, "Use linear-sarsa"),
        ("td", {}, "Use linear-td"),
        ("sarsa", {"bins": (3, 3)}, "bins has 2 counts, and the observation has 4"),
        ("sarsa", {"bins": 1000}, "the limit is"),
        ("sarsa", {"bins": 10**9}, "the limit is"),
        ("sarsa", {"bins": 3, "low": 9}, "low must lie below high"),
        ("sarsa", {"bins": 3, "step_size": None}, "Give a step_size"),
        ("sarsa", {"bins": 3, "compiled": True}, "needs a model that is known"),
        ("sarsa", {"bins": 3, "check": True}, "nothing to check"),
        ("monte-carlo", {"bins": 3, "exploring_starts": True}, "needs a model that is known"),
        ("linear-sarsa", {"features": "tile"}, "Did you mean tiles"),
        ("linear-sarsa", {"features": "fourier", "resolution": 30}, "the limit is"),
        ("linear-sarsa", {"features": "radial", "traces": "replacing"}, "features that are 0 or 1"),
        ("linear-sarsa", {"features": lambda _: [np.nan]}, "must be finite numbers"),
        ("linear-sarsa", {"features": lambda o: [1] * (1 + (o[2] > 0.1))}, "^Your features must be 1 finite"),
        ("lspi", {"features": "tiles"}, "Least squares takes at most"),
    ],
)
def test_misfits_are_refused(algorithm, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train(algorithm, "CartPole-v1", steps=500, **settings)


def test_bins_make_a_table_of_a_continuous_space():
    agent = bm.train(
        "q-learning", "CartPole-v1", bins=(1, 1, 6, 6), low=(-3, -3, -0.2, -1.5), high=(3, 3, 0.2, 1.5), steps=40_000
    )
    assert agent.weights.shape == (36, 2)
    assert bm.evaluate(agent, episodes=10).mean > 80


def test_sarsa_on_one_hot_features_finds_a_goal_behind_penalties():
    agent, best = (
        bm.train("linear-sarsa", "bellmark/LargeGrid-v0", steps=300_000),
        bm.solve("bellmark/LargeGrid-v0", 0.9),
    )
    earned = bm.solve(best.mdp, 0.9, policy=agent.weights.argmax(axis=1)).start_value
    assert earned > 0.6 * best.start_value
