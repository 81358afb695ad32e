import json
from pathlib import Path

import gymnasium as gym
import probes
import pytest
from test_deep_policies import Open, Switches
from test_dqn import TASKS

import bellmark as bm
from bellmark import auto, training
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions


class Wide(probes.Aim):
    observation_space, action_space = gym.spaces.Box(0, 1, (17,)), gym.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed=None, options=None):
        return self.observation_space.low, {}

    def step(self, action):
        return self.observation_space.low, 0.0, True, False, {}


@pytest.mark.parametrize(
    ("env", "algorithm", "preset", "reason"),
    [
        ("Pendulum-v1", "sac", "vector", "continuous and bounded, and a step is cheap"),
        (Wide, "sac", "large", "continuous and bounded"),
        (lambda: probes.Dial(probes.Drift(delay=0.003)), "sac", "slow", "a step is costly"),
        (Open, "ppo", "vector", "action[1] lacks a bound"),
        (Switches, "ppo", "vector", "20 parts"),
        ("CartPole-v1", "dqn", "vector", "finite"),
        (lambda: probes.Choice(*TASKS["picture"]), "dqn", "image", "finite"),
        ("ALE/Pong-v5", "dqn", "atari", "Atari"),
        ("Taxi-v4", "q-learning", "default", "model is known"),
        ("Blackjack-v1", "q-learning", "default", "704 observations fit a table"),
        ("bellmark/ShortCorridor-v0", "linear-reinforce", "default", "look alike"),
        ("tictactoe", "alphazero", "quick", "board game"),
        (bm.Episodes([[("A", 1)]]), "batch-td", "default", "recorded"),
    ],
)
def test_what_it_picks_and_why(env, algorithm, preset, reason):
    setup = training.prepare(training.Request(bm.Auto(), env, Budget(), RunOptions()), print)
    plan = auto.plan(bm.Auto(), None, Budget(steps=10), setup)
    assert (plan.settings.algorithm, plan.preset) == (algorithm, preset)
    assert reason in plan.why


def test_a_run_says_what_it_picked_and_keeps_to_it(command, monkeypatch):
    words = ["train", "auto", f"{probes.FILE}:Aim", "--gamma", 0.5, "--out", "run", "--json", "--steps"]
    first = command(*words, 80)
    assert "auto picked sac with the preset vector, since the actions are continuous" in first.err
    monkeypatch.setattr(auto, "COSTLY_STEP_SECONDS", 0)
    again = command(*words, 160).json
    assert (again["algorithm"], again["preset"], again["resumed_from"], again["gamma"]) == ("sac", "vector", 80, 0.5)
    assert json.loads(Path("run/settings.json").read_text())["resolved"]["why"] == again["why"] == first.json["why"]
    assert probes.Aim.action_space.contains(bm.load("run").act([999]))


def test_an_error_of_the_picked_algorithm_says_which_that_was():
    with pytest.raises(bm.BellmarkError, match=r"auto picked alphazero.*gamma"):
        bm.train("auto", "tictactoe", gamma=0.5)
    with pytest.raises(bm.BellmarkError, match="picks the preset itself"):
        bm.train("auto", "CartPole-v1", preset="vector")
