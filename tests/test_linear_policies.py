import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest
from probes import weights_of
from scipy import special, stats
from test_classic_runs import train_in_lives
from test_resume import assert_same_run

import bellmark as bm
from bellmark.classic.policies import gaussian_score, softmax_score
from bellmark.core.agent_file import AgentRecord
from bellmark.registry import GROUPS

NAMES = list(GROUPS["Linear policies"])
CORRIDOR, ALIASED, HANDS = (f"bellmark/{name}-v0" for name in ("ShortCorridor", "AliasedGrid", "RockPaperScissors"))


def slopes(function, point):
    steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(function(point + step) - function(point - step)) / 2e-5 for step in steps], point.shape)


def test_each_score_is_the_slope_of_the_log_probability():
    preferences, score = np.array([4.0, 5, 9]), np.zeros(3)
    softmax_score(special.softmax(preferences), 1, score)
    assert score == pytest.approx(slopes(lambda h: special.log_softmax(h)[1], preferences), abs=1e-8)
    expected = slopes(lambda h: stats.norm.logpdf(0.3, h[0], math.exp(h[1])), np.array([1, math.log(0.5)]))
    assert gaussian_score(0.3, 1, 0.5) == pytest.approx(expected)


@pytest.mark.parametrize("p", [0.5, 2 - 2**0.5, 0.95, 0.05])
def test_the_short_corridors_objectives(p):
    found = bm.objectives(CORRIDOR, lambda _: [1 - p, p], gamma=1)
    assert found.start_value == pytest.approx(-2 * (2 - p) / (p * (1 - p)))
    assert found.average_reward == pytest.approx(-1)


def test_objectives_weigh_states_by_their_share_of_the_steps():
    """Under uniform play an episode of the walk visits its five cells 1, 2, 3, 2 and 1 times."""
    assert bm.objectives("bellmark/RandomWalk-v0", "uniform", 1) == pytest.approx((0.5, 0.5, 0.5 / 9))
    student = bm.objectives(
        "bellmark/StudentMDP-v0", {"C1": "study", "C2": "study", "C3": "study", "FB": "facebook"}, 1
    )
    assert student == pytest.approx((6, (6 + 8 + 10) / 3, 2))


def test_in_a_world_without_end_the_average_value_is_the_average_reward_over_one_less_gamma():
    rock = bm.objectives(HANDS, lambda _: 0, gamma=0.9)
    assert (rock.average_reward, rock.average_value) == pytest.approx((-1, -10))
    for chances in np.random.default_rng(0).dirichlet(np.ones(3), 5):
        found = bm.objectives(HANDS, lambda _, chances=chances: chances, gamma=0.9)
        assert found.average_reward == pytest.approx(-0.5 * np.square(chances - np.roll(chances, 1)).sum())
        assert found.average_value == pytest.approx(10 * found.average_reward)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("linear-reinforce", {}), ("linear-reinforce", {"baseline": False}), *((name, {}) for name in NAMES[1:])],
)
@pytest.mark.parametrize("gamma", [1.0, 0.8])
def test_the_sampled_gradient_is_the_exact_one(algorithm, settings, gamma):
    """With a step too small to change the policy, the weights' change is the sum of the episodes' gradients."""
    world, episodes, tiny = "bellmark/StudentMDP-v0", 300_000, 1e-12
    record = bm.train(algorithm, world, steps=1).record()
    start = np.zeros_like(record.tensors["weights"])
    start[:, 1:6] = np.random.default_rng(0).normal(size=(5, 5)) / 2
    AgentRecord(record.description, {"weights": start}).write(file := Path("start.safetensors"))
    exact = {"relative_step": False, "discount_gradient": True, "policy_step_size": tiny, "step_size": 0.003}
    agent = bm.train(algorithm, world, episodes=episodes, start_from=file, gamma=gamma, check=False, **exact | settings)
    mdp, legal = bm.MDP.from_env(world), gym.make(world).unwrapped.world.masks

    def start_value(preferences):
        weights = np.exp(preferences) * legal
        return bm.objectives(mdp, weights / np.maximum(weights.sum(1, keepdims=True), 1e-9), gamma).start_value

    expected = slopes(start_value, start[:, 1:6])
    assert abs(expected).max() > 0.3
    np.testing.assert_allclose((agent.weights - start)[:, 1:6] / (tiny * episodes), expected, atol=0.06)


@pytest.mark.parametrize("algorithm", [name for name in NAMES if name != "td-ac"])
def test_the_short_corridors_optimum(algorithm):
    agent = bm.train(algorithm, CORRIDOR)
    assert agent.action_probabilities(0)[1] == pytest.approx(0.586, abs=0.02)
    assert bm.objectives(CORRIDOR, agent, 1).start_value == pytest.approx(-11.657, abs=0.02)


def test_in_the_short_corridor_the_one_step_error_points_only_to_the_right():
    """All three cells share one value, so the only step with any news is the last, which always goes right."""
    assert bm.train("td-ac", CORRIDOR, steps=200_000).action_probabilities(0)[1] > 0.9


@pytest.mark.parametrize("algorithm", NAMES)
def test_the_aliased_grids_optimum(algorithm):
    agent, env = bm.train(algorithm, ALIASED), gym.make(ALIASED)
    grey, _ = env.reset(options={"state": 6})
    left, right, *_ = agent.action_probabilities(grey)
    assert (left, right) == pytest.approx((0.5, 0.5), abs=0.03)
    assert bm.objectives(ALIASED, agent, 1).start_value == pytest.approx(97.2, abs=0.3)


@pytest.mark.parametrize("algorithm", NAMES)
def test_rock_paper_scissors_returns_to_thirds_from_a_bias(algorithm):
    record = bm.train(algorithm, HANDS, steps=1).record()
    record.tensors["weights"][0, 1] = 2
    record.write(file := Path("biased.safetensors"))
    agent = bm.train(algorithm, HANDS, start_from=file)
    assert agent.action_probabilities(0) == pytest.approx([1 / 3] * 3, abs=0.02)
    assert {agent.act(0) for _ in range(99)} == {0, 1, 2}
    assert len({agent.act(0, deterministic=True) for _ in range(20)}) == 1


@pytest.mark.parametrize("algorithm", NAMES)
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_a_gaussian_reaches_the_optimum_within_uneven_bounds(algorithm, scale):
    bm.train(algorithm, probes.Aim(scale), steps=15_000).save("agent.safetensors")
    agent = bm.load("agent.safetensors")
    chosen = [agent.act([seen], deterministic=True) for seen in (999, 1001)]
    np.testing.assert_allclose((chosen - probes.Aim.BEST) / (2.5, 0.8), 0, atol=0.12)
    assert bm.evaluate(agent, probes.Aim).mean > -0.2


@pytest.mark.parametrize("algorithm", NAMES)
def test_illegal_actions_are_never_taken(algorithm):
    agent = bm.train(algorithm, probes.Forbidden, gamma=0.5, steps=20_000)
    assert agent.action_probabilities([1], [0, 1, 1]) == pytest.approx([0, 1, 0], abs=0.2)
    assert agent.value([0]) == pytest.approx(10.5, abs=0.5)


def test_a_gaussian_goes_as_far_as_it_must_where_there_is_no_bound():
    class Far(probes.Aim):
        action_space, BEST = gym.spaces.Box(np.float32([0, -np.inf]), np.inf), np.array([[4, -3]] * 2)

    assert bm.train("td-ac", Far, steps=20_000).act([999], deterministic=True) == pytest.approx([4, -3], abs=0.4)


def test_qacs_critic_has_the_action_values():
    agent = bm.train("qac", probes.Forbidden, gamma=0.5, steps=20_000, policy_step_size=0)
    assert agent.action_values([0], [1, 1, 1]) == pytest.approx([10.25, 0.25, 0.25], abs=0.05)
    assert agent.action_values([1], [0, 1, 1]) == pytest.approx([-np.inf, 1, 0], abs=0.05)


@pytest.mark.parametrize("algorithm", ["linear-reinforce", "qac", "td-lambda-ac"])
def test_a_broken_run_with_continuous_actions_ends_as_the_unbroken_one(algorithm, monkeypatch, capfd):
    unbroken = bm.train(algorithm, "Pendulum-v1", steps=1500, out="unbroken")
    assert weights_of(train_in_lives(monkeypatch, algorithm, "Pendulum-v1", steps=1500)) == weights_of(unbroken)
    assert_same_run("broken", "unbroken")
    assert "could not be restored" not in capfd.readouterr().err


def test_the_command_ends_with_the_exact_value(command):
    printed = command("train", "linear-reinforce", CORRIDOR, "--out", "run", "--plot", "curve.png")
    assert "The last policy is worth exactly -11.6" in printed.out
    assert command("eval", "run", "--episodes", 2000, "--json").json["mean"] == pytest.approx(-11.66, abs=0.7)
