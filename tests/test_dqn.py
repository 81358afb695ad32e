import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from probes import Choice, Drift, Forbidden, OneState, weights_of

import bellmark as bm
from bellmark.deep import execution

NOTHING = np.zeros(1, np.float32)
QUICK = {"hidden": 16, "batch_size": 32, "update_every": 5, "target_rate": 0.2, "learning_rate": 0.01}
OPTIONS = {
    "double": (False, True),
    "dueling": (False, True),
    "n_step": (1, 3),
    "prioritised": (False, True),
    "quantiles": (1, 5),
}


def small_network(shape, outputs):
    layers = [torch.nn.Flatten(), torch.nn.LazyLinear(32), torch.nn.BatchNorm1d(32), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers, torch.nn.Dropout(0.02), torch.nn.Linear(32, outputs))


@pytest.mark.parametrize("reward", [1.0, 1e4, 1e-4])
def test_truncation_bootstraps_at_any_scale_of_reward(reward):
    agent = bm.train("dqn", OneState(reward=reward), steps=5000, gamma=0.9)
    assert agent.value(NOTHING) == pytest.approx(10 * reward, rel=0.03)


def test_with_both_flags_set_there_is_no_bootstrap():
    agent = bm.train("dqn", OneState(limit=1, also_terminate=True), steps=1000, gamma=0.9)
    assert agent.value(NOTHING) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("index", "values"), list(enumerate(itertools.product(*OPTIONS.values()))))
def test_every_combination_of_options_finds_the_true_values(index, values):
    """The first state's values hold only if the second state's forbidden action, worth 10 there too, is left out."""
    options = QUICK | dict(zip(OPTIONS, values, strict=True))
    parity = index.bit_count()
    options |= {"target_every": 20, "target_rate": 1} if parity % 2 else {}
    options |= {"advantage_learning": 0.5} if parity % 3 == 0 else {}
    # Several steps' rewards follow the exploring policy, which takes the paying action (1 - 0.5 / 2) of the time.
    follow_on = 0.5 * (0.75 if options["n_step"] > 1 else 1)
    agent = bm.train("dqn", Forbidden, steps=2500, gamma=0.5, epsilon_start=0.5, epsilon_end=0.5, **options)
    np.testing.assert_allclose(agent.action_values(NOTHING), np.array([10, 0, 0]) + follow_on, atol=0.2)
    np.testing.assert_allclose(agent.action_values([1], mask=[0, 1, 1]), [-np.inf, 1, 0], atol=0.2)


@pytest.mark.parametrize("where", ["info", "observation", "method"])
def test_only_legal_actions_are_ever_taken(where):
    agent = bm.train("dqn", Forbidden(where), steps=1500, evaluate_every=500, **QUICK)
    assert bm.evaluate(agent, Forbidden(where), episodes=5).mean == 11


def test_a_masked_agent_asks_for_its_mask_unless_it_can_see_it():
    agent = bm.train("dqn", Forbidden, steps=1000, **QUICK)
    assert agent.act(NOTHING, mask=[1, 1, 1]) == 0
    assert {agent.act(NOTHING, mask=[0, 0, 1], deterministic=False) for _ in range(200)} == {2}
    for mask, message in [
        (None, "trained with action masks"),
        ([0, 0, 0], "no action"),
        ([1, 1], "shape"),
        ([0, 1, 2], "only 1"),
    ]:
        with pytest.raises(bm.BellmarkError, match=message):
            agent.act(NOTHING, mask=mask)
    seeing = bm.train("dqn", Forbidden("observation"), steps=100)
    assert seeing.act({"state": NOTHING, "action_mask": np.int8([0, 0, 1])}) == 2


def bright(image):
    return int(np.asarray(image).flat[0] > 127)


class Lamp(spaces.Box):
    """An image that is all dark or all bright."""

    def sample(self):
        return np.full(self.shape, self.np_random.choice([20, 230]), self.dtype)


THREE = spaces.Discrete(3, start=-1)
TWO = spaces.Discrete(2)
TASKS = {
    "offsets": (spaces.Discrete(19, start=2), THREE, lambda seen: seen % 3 - 1),
    "tuple": (spaces.Tuple([TWO, spaces.Discrete(3)]), THREE, lambda seen: seen[0] * (seen[1] - 1)),
    "dict": (spaces.Dict([("z", TWO), ("a", THREE)]), THREE, lambda seen: seen["a"] * seen["z"]),
    "grid": (spaces.MultiDiscrete([[2, 2], [3, 2]]), THREE, lambda seen: seen[1, 0] - 1),
    "bits": (spaces.MultiBinary(2), spaces.MultiBinary(2), lambda seen: 1 - seen),
    "joint": (THREE, spaces.MultiDiscrete([2, 3], start=[4, 0]), lambda seen: [5, seen + 1]),
    "picture": (Lamp(0, 255, (36, 40, 3), np.uint8), TWO, bright),
    "odd picture": (Lamp(0, 255, (3, 33, 35), np.uint8), TWO, bright),
    "float picture": (Lamp(0, 255, (2, 9, 9)), TWO, bright),
    "picture and more": (
        spaces.Dict(view=Lamp(0, 255, (10, 10, 1), np.uint8), flip=TWO),
        TWO,
        lambda seen: bright(seen["view"]) ^ seen["flip"],
    ),
}


@pytest.mark.parametrize("task", TASKS)
def test_learns_in_every_kind_of_space_and_still_does_after_reloading(task):
    env = Choice(*TASKS[task])
    bm.train("dqn", env, steps=1500, batch_size=32, learning_rate=0.003, epsilon_end=0.5).save("agent.safetensors")
    assert bm.evaluate(bm.load("agent.safetensors"), env, episodes=60).mean == 1


def test_blackjack_trains_unwrapped():
    agent = bm.train("dqn", "Blackjack-v1", steps=4000, epsilon_end=0.5)
    assert (agent.act((20, 10, 0)), agent.act((10, 10, 0))) == (0, 1)


def test_balances_the_pole():
    assert bm.evaluate(bm.train("dqn", "CartPole-v1", steps=12_000), episodes=20).mean > 150


@pytest.mark.parametrize("task", ["tuple", "picture", "picture and more"])
def test_a_users_network_learns_with_every_option(task):
    env = Choice(*TASKS[task])
    options = {"double": True, "quantiles": 3, "prioritised": True, "batch_size": 32, "learning_rate": 0.003}
    agent = bm.train("dqn", env, steps=2000, network=small_network, epsilon_end=0.5, **options)
    agent.save("agent.safetensors")
    with pytest.raises(bm.BellmarkError, match="your own network, small_network"):
        bm.load("agent.safetensors")
    assert bm.evaluate(bm.load("agent.safetensors", network=small_network), env, episodes=40).mean == 1


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda shape, outputs: torch.nn.Linear(2, 9), r"must return \(batch, outputs\)"),
        (lambda shape, outputs: torch.nn.Linear(7, outputs), "Your network raised RuntimeError"),
        (lambda: None, r"Name\(\(2,\), 4\)"),
        (lambda shape, outputs: None, "must be a torch.nn.Module"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(network, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("dqn", Drift, steps=10, network=network)


@pytest.mark.skipif(not execution.can_compile(), reason="needs a C++ compiler")
def test_the_compiled_update_learns_what_the_eager_one_does():
    options = {"double": True, "quantiles": 3, "advantage_learning": 0.3, "max_gradient_norm": 1, "prioritised": True}
    options |= {"steps": 200, "epsilon_start": 0.5, "priority_exponent": 0, "optimiser_epsilon": 1e-4}
    eager, compiled = (bm.train("dqn", Forbidden, execution=mode, **options) for mode in ("eager", "compiled"))
    assert compiled.settings.execution == "compiled"
    for name, expected in eager.record().tensors.items():
        np.testing.assert_allclose(compiled.record().tensors[name], expected, atol=2e-3)
    assert weights_of(bm.train("dqn", Forbidden, execution="compiled", **options)) == weights_of(compiled)


def test_without_a_compiler_a_long_run_is_eager(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert bm.train("dqn", Drift, steps=10**6, episodes=1).settings.execution == "eager"


def test_a_build_that_fails_does_not_cost_the_run(monkeypatch, capfd):
    Path("file").touch()
    monkeypatch.setenv("BELLMARK_CACHE", "file/cache")
    assert bm.train("dqn", Drift, steps=100, execution="compiled").settings.execution == "eager"
    assert "Compiling failed" in capfd.readouterr().err


def test_training_leaves_the_process_as_it_found_it():
    before = torch.get_rng_state(), torch.get_num_threads()
    bm.train("dqn", Drift, steps=200, network=small_network)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
    assert np.float32(1e-38) / np.float32(100) > 0
    assert not list(Path().iterdir())


def test_divergence_is_reported():
    with pytest.raises(bm.BellmarkError, match="diverged"):
        bm.train("dqn", Drift, steps=2000, learning_rate=1e30, layer_norm=False, prioritised=True)


def test_a_replay_beyond_memory_is_refused_with_its_size_and_binds_nothing():
    with pytest.raises(bm.BellmarkError, match=r"needs 50,592\.\d GB"):
        bm.train("dqn", Drift, steps=10, replay_size=10**12, out="run")
    assert bm.train("dqn", Drift, steps=10, out="run").steps == 10


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("dqm", {}, "Did you mean dqn"),
        ("dqn", {"gama": 0.9}, "Did you mean gamma"),
        ("dqn", {"step": 5}, "Did you mean steps"),
        ("dqn", {"gamma": 1.5}, "1.5 for gamma"),
        ("dqn", {"minutes": float("nan")}, "nan for minutes"),
        ("dqn", {"seed": -1}, "-1 for seed"),
        ("dqn", {"preset": "nature"}, "Did you mean nature2015"),
        ("dqn", {"device": "abacus"}, "device 'abacus' is not available"),
        ("dqn", {"until": 1, "evaluate_every": 0}, "until needs periodic evaluation"),
    ],
)
def test_bad_settings_are_named(algorithm, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train(algorithm, Drift, **settings)


def test_settings_objects_and_keywords_combine():
    settings = bm.train(bm.DQN(n_step=2, gamma=0.5), Drift, steps=10, gamma=0.7).settings
    assert (settings.n_step, settings.gamma) == (2, 0.7)


def test_continuous_actions_name_the_algorithms_that_fit_and_a_mend_that_works():
    with pytest.raises(bm.BellmarkError, match=r"ddpg, td3, sac or ppo.*DiscretizeAction"):
        bm.train("dqn", "Pendulum-v1")
    agent = bm.train("dqn", lambda: gym.wrappers.DiscretizeAction(gym.make("Pendulum-v1"), bins=5), steps=100)
    assert agent.act(np.zeros(3)) in range(5)


@pytest.mark.skipif(not execution.can_compile(), reason="needs a C++ compiler")
def test_a_compiled_convolutional_network_learns(capfd):
    env = Choice(Lamp(0, 255, (44, 44), np.uint8), TWO, bright)
    agent = bm.train("dqn", env, steps=1000, batch_size=16, epsilon_end=0.5, execution="compiled")
    assert agent.settings.execution == "compiled"
    assert "torch" not in capfd.readouterr().err
    assert agent.action_values(np.full((44, 44), 230, np.uint8)) == pytest.approx([0, 1], abs=0.2)
