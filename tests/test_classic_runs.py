"""What holds for every classic algorithm, on both paths."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from probes import weights, weights_of
from test_resume import assert_same_run

import bellmark as bm
from bellmark.classic.learner import ClassicLearner
from bellmark.classic.settings import Controlling
from bellmark.core.agent_file import AgentRecord
from bellmark.envs.source import open_source
from bellmark.registry import ALGORITHMS

CLASSIC = [name for name, entry in ALGORITHMS.items() if entry.learner.startswith("classic")]
CONTROL = [name for name in CLASSIC if issubclass(ALGORITHMS[name].settings_class, Controlling)]


def fitted(algorithm, **settings):
    """Those of the settings that the algorithm has."""
    return {
        name: value for name, value in settings.items() if name in ALGORITHMS[algorithm].settings_class.model_fields
    }


@pytest.mark.parametrize("algorithm", CLASSIC)
def test_both_paths_learn_the_same_bits(algorithm):
    settings = {
        "steps": 12_000,
        "env_args": {"max_episode_steps": 900, "change_at": 5000},
        "gamma": 0.9,
        "initial_value": 0.01,
    }
    fast, slow = (bm.train(algorithm, "bellmark/BlockingMaze-v0", compiled=way, **settings) for way in (True, False))
    assert weights_of(fast) == weights_of(slow)
    assert np.ptp(fast.weights) > 0


@pytest.mark.parametrize("env", ["FrozenLake-v1", "CliffWalkingSlippery-v1", "Taxi-v4", "bellmark/Blackjack-v0"])
def test_both_paths_count_the_same_model_in_stochastic_worlds(env):
    def counts(compiled):
        tensors = (
            bm.train("dyna-q", env, epsilon=1, planning=0, steps=60_000, compiled=compiled, check=False)
            .record()
            .tensors
        )
        keys = zip(*(tensors[f"model.{name}"].tolist() for name in ("state", "action", "successor")), strict=True)
        return dict(zip(keys, zip(tensors["model.count"], tensors["model.reward"], strict=True), strict=True))

    fast, slow = counts(True), counts(False)
    totals = [np.array([(n, n * r, n * (key[2] < 0)) for key, (n, r) in seen.items()]).sum(0) for seen in (fast, slow)]
    assert totals[0] == pytest.approx(totals[1], rel=0.1, abs=60)
    assert all(key in slow for key, (count, _) in fast.items() if count > 70)
    assert all(key in fast for key, (count, _) in slow.items() if count > 70)


class Tilted(FrozenLakeEnv):
    def step(self, action):
        return super().step(1)


def patched():
    env = FrozenLakeEnv()
    env.step = env.step
    return env


@pytest.mark.parametrize(
    ("env", "arguments", "is_known"),
    [
        ("Taxi-v4", {"is_rainy": True}, True),
        ("FrozenLake-v1", {"map_name": "8x8"}, True),
        ("Taxi-v4", {"fickle_passenger": True}, False),
        ("bellmark/BlackjackDeck-v0", {}, False),
        (Tilted, {}, False),
        (patched, {}, False),
        (lambda: gym.wrappers.RecordEpisodeStatistics(FrozenLakeEnv()), {}, False),
    ],
)
def test_the_fast_path_is_taken_only_where_the_model_is_what_step_does(env, arguments, is_known):
    assert (open_source(env, arguments).known is not None) == is_known


def test_a_reward_wrapper_is_learned_and_not_the_stale_table():
    def doubled():
        return gym.wrappers.TransformReward(gym.make("FrozenLake-v1", is_slippery=False), lambda reward: 2 * reward)

    assert bm.train("q-learning", doubled, steps=30_000, gamma=0.9).value(0) == pytest.approx(2 * 0.9**5, abs=1e-3)


def test_the_compiled_learner_sees_observations_and_not_states():
    agent = bm.train("batch-mc", "bellmark/ShortCorridor-v0", visits="first", episodes=100_000)
    assert agent.weights.tolist() == [[pytest.approx(-12, abs=0.15)]]


@pytest.mark.parametrize("algorithm", CLASSIC)
def test_a_time_limit_does_not_stop_bootstrapping(algorithm):
    settings = fitted(algorithm, bins=1, step_size=0.1, bonus=0, epsilon=0.2) | {"gamma": 0.9, "steps": 30_000}
    if "step_size" not in settings and "mc" in algorithm:
        settings["gamma"] = 0.5  # A mean never forgets the first, low returns.
    value = bm.train(algorithm, probes.OneState, **settings).value(np.zeros(1))
    assert value == pytest.approx(1 / (1 - settings["gamma"]), abs=0.3)
    both = {"limit": 1, "also_terminate": True}
    agent = bm.train(algorithm, probes.OneState, env_args=both, **settings | {"steps": 2000})
    assert agent.value(np.zeros(1)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("algorithm", CONTROL)
@pytest.mark.parametrize("where", ["info", "observation", "method"])
def test_illegal_actions_are_never_taken_or_valued(algorithm, where):
    settings = fitted(algorithm, bins=2, bonus=1e-6, initial_value=0 if where != "info" or algorithm == "lspi" else 20)
    agent = bm.train(algorithm, probes.Forbidden, env_args={"where": where}, gamma=0.5, steps=3000, **settings)
    first, _ = probes.Forbidden(where).reset()
    assert agent.value(first, np.ones(3)) == pytest.approx(10.5, abs=0.45)
    assert bm.evaluate(agent, probes.Forbidden, env_args={"where": where}, episodes=2).mean in (10, 11)


def test_a_table_remembers_its_masks_unless_they_vary():
    agent = bm.train("q-learning", "Taxi-v4", steps=10)
    env = gym.make("Taxi-v4")
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        assert np.isfinite(agent.action_values(observation)).tolist() == info["action_mask"].tolist()
    assert bm.train("sarsa", probes.Forbidden, bins=2, steps=500).act(np.ones(1)) == 1
    for agent in (
        bm.train("sarsa", probes.Forbidden, bins=1, steps=50),
        bm.train("linear-q", probes.Forbidden, steps=50),
    ):
        with pytest.raises(bm.BellmarkError, match="trained with action masks"):
            agent.act(np.ones(1))


SHIFTED = spaces.Discrete(3, start=-1)


@pytest.mark.parametrize("algorithm", ["q-learning", "linear-sarsa"])
@pytest.mark.parametrize(
    ("observations", "actions", "answer"),
    [
        (spaces.Discrete(19, start=2), SHIFTED, lambda seen: seen % 3 - 1),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2, start=5)]), SHIFTED, lambda seen: sum(seen) % 3 - 1),
        (spaces.Dict(b=spaces.Discrete(2), a=spaces.MultiBinary(2)), SHIFTED, lambda seen: seen["b"] - seen["a"][1]),
        (spaces.MultiDiscrete([[2, 2], [2, 2]]), spaces.MultiDiscrete([2, 2]), lambda seen: seen[1]),
        (spaces.Box(-3, 3, (2,), np.int8), SHIFTED, lambda seen: np.sign(seen[0] - seen[1])),
    ],
)
def test_discrete_spaces_of_every_shape(algorithm, observations, actions, answer):
    def env():
        return probes.Choice(observations, actions, answer)

    bm.train(algorithm, env, steps=4000, epsilon=1).save("agent.safetensors")
    assert bm.evaluate("agent.safetensors", env, episodes=60).mean == 1


def test_an_environment_may_reuse_its_array():
    twins = [bm.train("linear-sarsa", probes.Drift, env_args={"reuse": reuse}, steps=500) for reuse in (True, False)]
    assert weights_of(twins[0]) == weights_of(twins[1])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("observation", r"observation\[0\] is NaN"),
        ("reward", "the reward is NaN"),
        ("shape", "has shape"),
        ("empty mask", "allows no action"),
        ("lost mask", "mask is missing"),
        ("raise", "the valve is stuck"),
    ],
)
def test_a_fault_names_its_step_and_keeps_the_checkpoint(fault, message):
    settings = {"bins": 2, "env_args": {"fault": fault}, "out": "run"}
    bm.train("sarsa", probes.Breaking, steps=30, **settings)
    with pytest.raises(bm.BellmarkError, match=f"step 50 of an episode.*{message}"):
        bm.train("sarsa", probes.Breaking, steps=80, **settings)
    assert bm.load("run").steps == 30
    Path("mended").touch()
    assert bm.train("sarsa", probes.Breaking, steps=80, **settings).steps == 80


def train_in_lives(monkeypatch, *arguments, **settings):
    """Each life dies just after its third checkpoint."""
    advance, calls = ClassicLearner.advance, []

    def dying(learner, leg):
        calls.append(leg)
        if len(calls) % 7 == 0:
            raise SystemExit
        advance(learner, leg._replace(last_step=min(leg.last_step, learner.steps + 61)))

    with monkeypatch.context() as patch:
        patch.setattr(ClassicLearner, "advance", dying)
        while True:
            try:
                return bm.train(*arguments, out="broken", checkpoint_seconds=0, **settings)
            except SystemExit:
                continue


@pytest.mark.parametrize("algorithm", CLASSIC)
@pytest.mark.parametrize("compiled", [True, False])
def test_a_broken_run_ends_as_the_unbroken_one(algorithm, compiled, monkeypatch):
    settings = {"steps": 1300, "compiled": compiled, "gamma": 0.9, "env_args": {"slip": 0.3, "max_episode_steps": 90}}
    bm.train(algorithm, "bellmark/Grid-v0", out="unbroken", **settings)
    train_in_lives(monkeypatch, algorithm, "bellmark/Grid-v0", **settings)
    assert_same_run("broken", "unbroken")


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("q-learning", "Taxi-v4", {"compiled": False, "confidence": 1}),
        ("linear-sarsa", "CartPole-v1", {}),
        ("linear-q", probes.Wearing, {}),
        ("dyna-q-plus", "bellmark/BlockingMaze-v0", {}),
        ("td", bm.Episodes([[("A", n), ("B", 1)] for n in range(9)]), {}),
    ],
)
def test_other_environments_are_restored_too(algorithm, env, settings, monkeypatch):
    bm.train(algorithm, env, steps=2500, out="unbroken", **settings)
    train_in_lives(monkeypatch, algorithm, env, steps=2500, **settings)
    assert_same_run("broken", "unbroken")


def test_an_environment_that_cannot_be_restored_starts_a_new_episode(capfd):
    for steps in (50, 100):
        assert bm.train("linear-sarsa", probes.Unseeded, steps=steps, out="run").steps == steps
    assert "could not be restored" in capfd.readouterr().err


@pytest.mark.parametrize("compiled", [True, False])
def test_budgets_are_met_exactly(compiled, command):
    words = ["train", "q-learning", "Taxi-v4", "--compiled" if compiled else "--no-compiled", "--json"]
    assert command(*words, "--steps", 1234, "--out", "a").json["steps"] == 1234
    assert command(*words, "--episodes", 77, "--out", "b").json["episodes"] == 77
    assert command(*words, "--minutes", 1e-3, "--out", "c").json["stopped_by"] == "minutes"


def test_until_stops_with_the_weights_that_passed_and_a_longer_run_keeps_its_last(command):
    words = ["train", "q-learning", "bellmark/WindyGrid-v0", "--out", "run", "--json"]
    passed = command(*words, "--until", -15).json
    assert (passed["stopped_by"], bm.evaluate("run", episodes=2).mean) == ("until", -15)
    assert command(*words, "--steps", passed["steps"] + 99).json["agent_steps"] == passed["steps"] + 99
    assert weights("run/agent.safetensors") == weights("run/last.safetensors")


def test_from_starts_with_another_runs_table():
    first = bm.train("q-learning", "CartPole-v1", bins=3, steps=2000, out="first")
    assert (bm.train("sarsa", "CartPole-v1", start_from="first", step_size=0, steps=9).weights == first.weights).all()
    for algorithm in ("td", "linear-q", "dqn"):
        with pytest.raises(bm.BellmarkError, match="The weights to start from are q-learning's"):
            bm.train(algorithm, "CartPole-v1", start_from="first", steps=9)


@pytest.mark.parametrize("damage", [lambda w: w[:5], lambda w: w.astype(np.float32), lambda w: w * np.nan, np.ravel])
def test_damaged_weights_never_reach_native_code(damage):
    record = bm.train("linear-q", "MountainCar-v0", steps=9).record()
    AgentRecord(record.description, {"weights": damage(record.tensors["weights"])}).write(Path("bad.safetensors"))
    with pytest.raises(bm.BellmarkError, match="weights are damaged"):
        bm.load("bad.safetensors")


def test_settings_classes_are_public_and_tables_need_no_torch():
    import subprocess
    import sys

    script = (
        "import sys, bellmark as bm; bm.train(bm.Sarsa(n_step=2), 'Taxi-v4', steps=9); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("name", ["model.successor", "model.state", "model.count", "masks"])
def test_a_damaged_model_or_mask_is_refused(name):
    record = bm.train("dyna-q", "Taxi-v4", steps=99).record()
    damaged = record.tensors[name][:3] if name == "masks" else record.tensors[name] - 2**30
    AgentRecord(record.description, record.tensors | {name: damaged}).write(Path("bad.safetensors"))
    with pytest.raises(bm.BellmarkError, match="damaged"):
        bm.solve(bm.load("bad.safetensors"), 0.9)


def test_whole_numbers_outside_their_box_are_not_merged_into_its_edge():
    def overflowing():
        return gym.wrappers.TransformObservation(
            probes.Corridor(6), lambda cell: np.array([cell]), spaces.Box(0, 3, (1,), int)
        )

    with pytest.raises(bm.BellmarkError, match=r"\[4\]\) lies outside its space"):
        bm.train("td", overflowing, steps=20)
