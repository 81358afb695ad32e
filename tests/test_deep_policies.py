"""What holds for every deep policy learner, and for each kind of action that it takes."""

import functools
import signal
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from probes import Aim, Choice, Dial, Drift, Forbidden, OneState, weights_of
from test_dqn import TASKS, small_network
from test_resume import assert_same_run

import bellmark as bm
from bellmark import training
from bellmark.core.protocols import Leg
from bellmark.deep import execution
from bellmark.deep.policy_plan import plan
from bellmark.deep.ppo import PPOLearner
from bellmark.registry import ALGORITHMS, GROUPS
from bellmark.runs.budget import Budget
from bellmark.runs.metrics import read_metrics
from bellmark.runs.options import RunOptions

NAMES = list(GROUPS["Deep policies"])
ON_POLICY, OFF_POLICY = NAMES[:3], NAMES[3:]
NOTHING = np.zeros(1, np.float32)
# Settings under which each learns a probe in about a second, and the steps that this takes.
QUICK = {
    "reinforce": ({"envs": 16, "learning_rate": 0.01}, 3_000),
    "a2c": ({"rollout_steps": 2, "learning_rate": 0.01}, 5_000),
    "ppo": ({"rollout_steps": 8, "epochs": 4, "learning_rate": 0.005}, 4_000),
    **dict.fromkeys(OFF_POLICY, ({"batch_size": 64, "target_rate": 0.3, "learning_rate": 0.005}, 1_500)),
}


def train(algorithm, env, length=1.0, **settings):
    quick, steps = QUICK[algorithm]
    return bm.train(algorithm, env, **{"steps": int(length * steps), "hidden": (32, 32), **quick, **settings})


def suited(algorithm, make, *arguments, **keywords):
    """The probe, with a continuous action for the learners that need one."""
    return lambda: (Dial if algorithm in OFF_POLICY else lambda env: env)(make(*arguments, **keywords))


@pytest.mark.parametrize("algorithm", NAMES)
def test_truncation_bootstraps_and_termination_does_not(algorithm):
    """With raw rewards, since their centring would give this answer before any learning."""
    agent = train(algorithm, suited(algorithm, OneState, limit=3), 2, gamma=0.9, rewards="raw", learning_rate=0.02)
    assert agent.value(NOTHING) == pytest.approx(10, abs=0.6)
    agent = train(algorithm, suited(algorithm, OneState, 1, also_terminate=True), 0.5, gamma=0.9, rewards="raw")
    assert agent.value(NOTHING) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("algorithm", NAMES)
@pytest.mark.parametrize("reward", [1e-4, 1e4])
def test_values_are_in_the_environments_units(algorithm, reward):
    agent = train(algorithm, suited(algorithm, OneState, reward=reward), 0.5, gamma=0.9)
    assert agent.value(NOTHING) == pytest.approx(10 * reward, rel=0.05)


@pytest.mark.parametrize("algorithm", NAMES)
@pytest.mark.parametrize(("scale", "offset"), [(1e-5, 0), (1e3, -1e6)])
def test_reaches_the_optimum_in_awkward_units_and_still_does_after_reloading(algorithm, scale, offset):
    train(algorithm, Aim(scale, offset), 1.5).save("agent.safetensors")
    agent = bm.load("agent.safetensors")
    np.testing.assert_allclose(([agent.act([999]), agent.act([1001])] - Aim.BEST) / (2.5, 0.8), 0, atol=0.15)
    assert (agent.value([999]) - offset) / scale == pytest.approx(0, abs=0.25)
    drawn = np.array([agent.act([999], deterministic=False) for _ in range(50)])
    assert all(map(Aim.action_space.contains, drawn))
    assert drawn.std(axis=0).min() > 0


@pytest.mark.parametrize("algorithm", NAMES)
def test_credit_reaches_an_earlier_action(algorithm):
    env = suited(algorithm, probes.Later)
    agent = train(algorithm, env, gamma=0.5, **({"n_step": 1} if algorithm in OFF_POLICY else {}))
    assert bm.evaluate(agent, env, episodes=3).mean == 1
    assert [agent.value([seen]) for seen in (0, 2)] == pytest.approx([0.5, 1], abs=0.15)


@pytest.mark.parametrize("algorithm", ["a2c", "reinforce", "ddpg"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_sample_links_a_last_state_to_a_fresh_start(algorithm, mode):
    """The step from cell 2 pays 1 and is cut short in cell 2 again, so v(2) = 1 + v(2) / 2."""

    def make():
        return SyncVectorEnv([suited(algorithm, probes.Corridor, 3, cut_in=2)] * 16, autoreset_mode=mode)

    agent = train(algorithm, make, gamma=0.5, envs=16)
    assert [agent.value(cell) for cell in range(3)] == pytest.approx([0.5, 1, 2], abs=0.12)


@pytest.mark.parametrize("algorithm", ON_POLICY)
@pytest.mark.parametrize("where", ["info", "observation"])
def test_only_legal_actions_are_ever_taken(algorithm, where):
    agent = train(algorithm, Forbidden(where), evaluate_every=500, gamma=0.5)
    assert bm.evaluate(agent, Forbidden(where), episodes=5).mean == 11
    if where == "info":
        assert agent.action_probabilities([1], [0, 1, 1])[0] == 0
        with pytest.raises(bm.BellmarkError, match="trained with action masks"):
            agent.act(NOTHING)


@pytest.mark.parametrize("task", TASKS)
def test_ppo_learns_in_every_kind_of_space(task):
    env = Choice(*TASKS[task])
    train("ppo", env, 1.5 if task == "offsets" else 1, learning_rate=0.001 if "picture" in task else 0.003).save(
        "agent.safetensors"
    )
    assert bm.evaluate("agent.safetensors", env, episodes=60).mean == 1


@pytest.mark.parametrize("algorithm", [name for name in NAMES if name != "ppo"])
@pytest.mark.parametrize("task", ["dict", "float picture"])
def test_the_others_learn_from_structured_observations_too(algorithm, task):
    def make():
        seen, actions, answer = TASKS[task]
        return Choice(seen, spaces.Discrete(int(actions.n)), lambda shown: answer(shown) - actions.start)

    gentle = {"update_every": 4, "learning_rate": 5e-4} if algorithm in OFF_POLICY and "picture" in task else {}
    agent = train(algorithm, suited(algorithm, make), **gentle)
    assert bm.evaluate(agent, suited(algorithm, make), episodes=40).mean == 1


class Switches(gym.Env):
    """A million joint actions. Each switch that is on pays 1, and the first may not be."""

    observation_space, action_space = spaces.Discrete(1), spaces.MultiBinary(20)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.arange(40) != 1}

    def step(self, action):
        assert self.action_space.contains(action)
        assert not action[0]
        return 0, float(action.sum()), True, False, {}


def test_the_parts_of_an_action_are_chosen_separately():
    assert bm.evaluate(train("ppo", Switches), Switches, episodes=2).mean == 19
    with pytest.raises(bm.BellmarkError, match=r"1,048,576 joint actions.*Use ppo"):
        bm.train("dqn", Switches, steps=10)


def test_a_rollout_of_65_in_batches_of_64_stays_finite():
    agent = bm.train("ppo", "CartPole-v1", envs=1, rollout_steps=65, batch_size=64, steps=260, out="run")
    assert all(np.isfinite(tensor).all() for tensor in agent.record().tensors.values())
    assert read_metrics(Path("run"))[-1]["updates"] == 4 * 2 * agent.settings.epochs


class Open(Aim):
    action_space = spaces.Box(np.float32([0, -np.inf]), np.float32([5, np.inf]))


@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_a_squashing_policy_refuses_an_infinite_bound_and_finite_actions(algorithm):
    with pytest.raises(bm.BellmarkError, match=r"action\[1\] lacks one"):
        bm.train(algorithm, Open, out="run")
    with pytest.raises(bm.BellmarkError, match=r"needs continuous actions.*dqn or ppo"):
        bm.train(algorithm, "CartPole-v1")
    with pytest.raises(bm.BellmarkError, match=r"needs [\d,.]+ GB"):
        bm.train(algorithm, Aim, replay_size=10**12)


def test_ppo_takes_an_infinite_bound():
    assert train("ppo", Open, 1.5).act([1001]) == pytest.approx([1, 0.5], abs=0.3)


def test_an_agent_refuses_an_environment_with_other_action_bounds():
    with pytest.raises(bm.BellmarkError, match="The agent acts in"):
        bm.evaluate(bm.train("sac", Aim, steps=8), Open)


@pytest.mark.parametrize("algorithm", NAMES)
@pytest.mark.parametrize(("fault", "message"), [("observation", r"observation\[0\] is NaN"), ("raise", "valve")])
def test_a_fault_names_its_step_and_keeps_the_checkpoint(algorithm, fault, message):
    settings = {"envs": 1, "out": "run", "evaluate_every": 0}
    env = suited(algorithm, probes.Breaking, fault)
    bm.train(algorithm, env, steps=30, **settings)
    with pytest.raises(bm.BellmarkError, match=f"step 50 of an episode.*{message}"):
        bm.train(algorithm, env, steps=80, **settings)
    assert bm.load("run").steps == 30


@pytest.mark.parametrize("algorithm", NAMES)
def test_a_seed_repeats_whether_or_not_the_environment_reuses_its_array(algorithm):
    runs = [(True, 0), (False, 0), (False, 1)]
    first, twin, other = (train(algorithm, suited(algorithm, Drift, reuse), 0.2, seed=seed) for reuse, seed in runs)
    assert weights_of(first) == weights_of(twin) != weights_of(other)


def test_workers_change_nothing_that_is_learned():
    inside, outside = (train("sac", "Pendulum-v1", 0.2, workers=workers) for workers in (0, 2))
    assert weights_of(inside) == weights_of(outside)


def interrupting(monkeypatch, algorithm, every):
    learner = ALGORITHMS[algorithm].part("learner")
    advance, calls = learner.advance, iter(range(1, 10**9))

    def advance_then_signal(self, leg):
        advance(self, leg)
        if next(calls) % every == 0:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(learner, "advance", advance_then_signal)


RESUMED = [
    *((name, "Pendulum-v1", {"env_args": {"max_episode_steps": 13}}) for name in NAMES),
    ("ppo", Switches, {}),
    ("ppo", "Taxi-v4", {"network": small_network}),
    ("ddpg", "Pendulum-v1", {"noise": "parameter", "envs": 2, "replay_size": 200}),
    ("sac", "Pendulum-v1", {"network": small_network}),
    ("a2c", "ALE/Breakout-v5", {"envs": 4, "rollout_steps": 7}),
]


@pytest.mark.parametrize(("algorithm", "env", "settings"), RESUMED)
def test_an_interrupted_run_ends_as_the_unbroken_one(algorithm, env, settings, monkeypatch, capfd):
    run = functools.partial(train, algorithm, env, steps=640, **settings)
    run(out="unbroken")
    assert any(line.get("updates") for line in read_metrics(Path("unbroken")))
    interrupting(
        monkeypatch, algorithm, every=640 // bm.load("unbroken", settings.get("network")).settings.envs // 4 + 1
    )
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            run(out="broken")
    run(out="broken")
    assert_same_run("broken", "unbroken")
    assert "could not be restored" not in capfd.readouterr().err


@pytest.mark.parametrize("algorithm", ["reinforce", "ppo", "td3"])
def test_an_environment_that_cannot_be_restored_starts_anew(algorithm, capfd):
    for steps in (80, 800):
        assert train(algorithm, suited(algorithm, probes.Unseeded), steps=steps, out="run").steps == steps
    assert "could not be restored" in capfd.readouterr().err


@pytest.mark.parametrize("noise", ["gaussian", "pink", "parameter"])
def test_ddpg_explores_with_each_noise(noise):
    agent = train("ddpg", Aim, 1.5, noise=noise, envs=2)
    np.testing.assert_allclose(([agent.act([999]), agent.act([1001])] - Aim.BEST) / (2.5, 0.8), 0, atol=0.2)


@pytest.mark.parametrize("target", [-2.0, 0.0])
def test_sacs_temperature_holds_the_entropy_at_its_target(target):
    train("sac", Aim, 2.5, target_entropy=target, policy_delay=1, learning_rate=0.01, out="run")
    entropies = [line["entropy"] for line in read_metrics(Path("run")) if "entropy" in line]
    assert np.mean(entropies[-5:]) == pytest.approx(2 * target, abs=0.4)


@pytest.mark.parametrize("algorithm", ["ppo", "td3"])
def test_a_run_starts_from_anothers_weights(algorithm):
    first = train(algorithm, Aim, 0.5, out="first")
    second = bm.train(algorithm, Aim, steps=8, start_from="first")
    assert weights_of(second) == weights_of(first)
    with pytest.raises(bm.BellmarkError, match="learned with rewards scale"):
        bm.train(algorithm, Aim, steps=8, start_from="first", rewards="raw")
    if algorithm == "ppo":
        narrow = bm.train("ppo", Aim, steps=8, start_from="first", deviation=0.05)
        assert np.exp(narrow.record().tensors["log_deviation"]) == pytest.approx([0.05] * 2)
    with pytest.raises(bm.BellmarkError, match=f"are {algorithm}'s"):
        bm.train("sac", Aim, steps=8, start_from="first")


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_divergence_is_reported_and_never_blamed_on_the_environment(algorithm):
    with pytest.raises(bm.BellmarkError, match="diverged"):
        train(algorithm, "Pendulum-v1", learning_rate=1e30, layer_norm=False)


class Rewarded(Drift):
    """`reward(time, distance)`. Each episode terminates at its 100th step."""

    def __init__(self, reward):
        super().__init__(length=100)
        self.reward = reward

    def step(self, action):
        observation, distance, _, over, info = super().step(action)
        return observation, self.reward(self.time, -distance), over, False, info


def test_a_reward_that_is_constant_at_first_may_have_any_offset():
    def env(offset):
        return gym.wrappers.TimeLimit(Rewarded(lambda time, distance: offset + (time > 40 and distance < 0.3)), 99)

    agent = bm.train("ppo", lambda: env(1000), steps=12_000, evaluate_every=0)
    assert bm.evaluate(agent, lambda: env(0), episodes=20).mean > 45


def test_the_offset_follows_terminations_that_come_after_the_first_rollout():
    agent = bm.train("ppo", Rewarded(lambda time, distance: -1 - distance**2), steps=4_000, gamma=0.9999)
    assert -300 < agent.value([0, 0]) < -30


@pytest.mark.parametrize("settings", [{}, {"shared_body": True}, {"network": small_network}])
def test_a_new_unit_changes_no_value(settings):
    typed = bm.PPO(shared_body="shared_body" in settings)
    setup = training.prepare(training.Request(typed, Drift, Budget(), RunOptions(), {}, settings.get("network")), print)
    with closing(PPOLearner(plan(typed, None, Budget(steps=10), setup).settings, setup)) as learner:
        while learner.steps < 1_100:
            learner.advance(Leg(0))
        before, unit = learner._agent().value([1, 0]), learner._value_scale.unit
        learner._value_scale.observe(np.array([-1e4]), np.array([False]))
        assert learner._value_scale.unit > 20 * unit
        assert learner._agent().value([1, 0]) == pytest.approx(before, rel=1e-4)


@pytest.mark.parametrize("n_step", [1, 5])
def test_sacs_value_counts_the_entropy_of_every_step(n_step):
    """With no reward, the best policy is as near to uniform as it can be, with an entropy of nearly ln 2."""
    settings = {"temperature": 1, "learn_temperature": False, "rewards": "raw", "gamma": 0.8, "n_step": n_step}
    assert train("sac", Dial(OneState(reward=0)), **settings).value(NOTHING) == pytest.approx(4 * 0.69, abs=0.2)


def test_a_known_world_gives_the_exact_value_of_the_policy(command):
    run = command("train", "ppo", "bellmark/StudentMDP-v0", "--steps", 6000, "--json").json
    assert run["metrics"]["policy_value"] == pytest.approx(6)


@pytest.mark.skipif(not execution.can_compile(), reason="needs a C++ compiler")
@pytest.mark.parametrize(("algorithm", "env", "steps"), [("ppo", Forbidden, 400), ("sac", Aim, 100)])
def test_the_compiled_update_learns_what_the_eager_one_does(algorithm, env, steps):
    settings = {"steps": steps, "optimiser_epsilon": 1e-3, "learning_rate": 1e-3}
    eager, compiled = (train(algorithm, env, execution=mode, **settings) for mode in ("eager", "compiled"))
    assert compiled.settings.execution == "compiled"
    for name, expected in eager.record().tensors.items():
        np.testing.assert_allclose(compiled.record().tensors[name], expected, atol=2e-4, rtol=1e-4)
