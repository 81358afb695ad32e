import json
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from probes import Choice, Drift, OneState, ShortOrLong, weights, weights_of
from safetensors.numpy import save_file

import bellmark as bm
from bellmark.core.agent_file import AgentRecord
from bellmark.registry import make_agent
from bellmark.runs.evaluation import Evaluation

FILE = Path("agent.safetensors")


@pytest.fixture(scope="module")
def pole():
    return bm.train("dqn", "CartPole-v1", steps=100)


@pytest.fixture(scope="module")
def idle():
    return bm.train("dqn", OneState, steps=10)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_observations_near_a_thousand_act_the_same_in_a_new_process():
    env = Choice(spaces.Box(999, 1001, (1,)), spaces.Discrete(2), lambda seen: int(seen[0] > 1000))
    agent = bm.train("dqn", env, steps=1500)
    agent.save(FILE)
    assert bm.evaluate(agent, env).mean > 0.9
    assert weights_of(agent) == weights(FILE)
    script = f"import bellmark; a = bellmark.load('{FILE}'); print([a.act([999 + i / 20]) for i in range(41)])"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == [agent.act([999 + i / 20]) for i in range(41)]


@pytest.mark.parametrize("write", [lambda: FILE.write_bytes(pickle.dumps(Trap())), lambda: torch.save(Trap(), FILE)])
def test_a_pickle_is_refused_unopened(write):
    write()
    with pytest.raises(bm.BellmarkError, match=r"agent\.safetensors looks like a pickle"):
        bm.load(FILE)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("share", [0, 0.001, 0.03, 0.5, 0.9999])
def test_a_truncated_file_is_refused(pole, share):
    pole.save(FILE)
    FILE.write_bytes(FILE.read_bytes()[: int(share * FILE.stat().st_size)])
    with pytest.raises(bm.BellmarkError, match=r"agent\.safetensors is truncated"):
        bm.load(FILE)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"format_version": "2", "bellmark": "{}"}, "format version 2.*Upgrade"),
        (None, "not a bellmark agent"),
        ({"format_version": "1", "bellmark": "{"}, "damaged"),
        ({"format_version": "1", "bellmark": '{"algorithm": "dqn"}'}, "damaged"),
    ],
)
def test_other_safetensors_files_are_refused(metadata, message):
    save_file({"w": np.zeros(1)}, FILE, metadata)
    with pytest.raises(bm.BellmarkError, match=message):
        bm.load(FILE)


def edited(agent, section, **changes):
    description = agent.record().description
    AgentRecord(description | {section: description[section] | changes}, agent.record().tensors).write(FILE)
    return FILE


def test_a_stored_id_is_never_imported(pole, monkeypatch, tmp_path):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("trap:CartPole-v1", "trap.py:Env"):
        with pytest.raises(bm.BellmarkError, match="Name it again"):
            bm.evaluate(edited(pole, "environment", id=name, name=name))
    assert not Path("sprung").exists()


def test_an_agent_asks_for_the_package_that_registers_its_id(pole):
    with pytest.raises(bm.BellmarkError, match="package:highway-v0"):
        bm.evaluate(edited(pole, "environment", id="highway-v0", name="highway-v0"))


def test_a_file_cannot_ask_for_a_network_larger_than_it_holds(pole):
    with pytest.raises(bm.BellmarkError, match="do not fit"):
        bm.load(edited(pole, "settings", hidden=[10**6, 10**6]))


def test_an_agent_remembers_the_arguments_of_its_environment():
    agent = bm.train("dqn", "FrozenLake-v1", steps=10, env_args={"map_name": "8x8"})
    assert agent.make_env().observation_space == spaces.Discrete(64)
    assert agent.make_env("FrozenLake-v1").observation_space == spaces.Discrete(64)


def test_an_evaluation_prints_its_mean_and_not_each_episode(pole):
    result = bm.evaluate(pole, episodes=50)
    assert f"mean return {result.mean:g} over 50 episodes" in str(result)
    assert len(str(result)) < 100


def test_only_an_id_stands_for_its_environment():
    changed = gym.make("CartPole-v1")
    changed.unwrapped.gravity = 50
    with pytest.raises(bm.BellmarkError, match="Name it again"):
        bm.train("dqn", changed, steps=10).make_env()


def priced(prices, table=None):
    return OneState(reward=prices[0][0] + (0 if table is None else table.sum()), limit=len(prices))


def test_a_class_or_factory_gets_its_training_arguments_back_unchanged():
    bm.train("dqn", priced, env_args={"prices": {0: (7,), 1: np.inf}}, steps=10).save(FILE)
    assert bm.evaluate(FILE, priced, episodes=2).mean == 14
    assert bm.evaluate(FILE, priced, episodes=2, env_args={"prices": [[3]]}).mean == 3


def test_a_large_argument_is_not_stored_and_is_asked_for():
    table = np.ones(10**6)
    bm.train("dqn", priced, env_args={"prices": [[1]], "table": table}, steps=10).save(FILE)
    assert FILE.stat().st_size < 100_000
    with pytest.raises(bm.BellmarkError, match="argument table"):
        bm.evaluate(FILE, priced)
    assert bm.evaluate(FILE, priced, episodes=1, env_args={"table": table}).mean == 10**6 + 1


def test_another_environments_spaces_are_refused(pole):
    with pytest.raises(bm.BellmarkError, match="observation_space"):
        bm.evaluate(pole, Drift)
    for observation, message in [([0, 0, 0], "shape"), ([0, np.nan, 0, 0], r"observation\[1\] is NaN")]:
        with pytest.raises(bm.BellmarkError, match=message):
            pole.act(observation)


def test_parallel_episodes_do_not_favour_the_short(idle):
    lengths = [n for seed in range(30) for n in bm.evaluate(idle, ShortOrLong, episodes=30, seed=seed).lengths]
    assert np.mean(lengths) == pytest.approx(50.5, abs=5)


def test_an_endless_episode_stops_at_a_cap_and_says_so(idle):
    with pytest.warns(UserWarning, match="1 of 1 episodes .* 10,000 steps"):
        assert bm.evaluate(idle, OneState(limit=None), episodes=1).returns == [10_000]
    with pytest.warns(UserWarning, match="cut short"):
        result = bm.evaluate(idle, ShortOrLong, episodes=90, max_steps=7)
    assert set(result.returns) == {1, 7}
    assert result.capped == result.returns.count(7)


def test_evaluation_repeats_with_its_seed(idle):
    first, again, other = (bm.evaluate(idle, ShortOrLong, episodes=40, seed=seed).returns for seed in (0, 0, 1))
    assert first == again != other


def test_the_interval_is_students():
    # The deviation is 1.5811, and t for 4 degrees of freedom is 2.7764.
    assert Evaluation([1, 2, 3, 4, 5], [], 0, 0, None).interval == pytest.approx((1.0368, 4.9632), abs=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("dqn", "Acrobot-v1", {}),
        ("dqn", "Acrobot-v1", {"quantiles": 3, "dueling": False, "normalise": False, "activation": "tanh"}),
        ("ppo", "Acrobot-v1", {"shared_body": True}),
        ("ppo", "Pendulum-v1", {}),
        ("sac", "Pendulum-v1", {}),
        ("td3", "Pendulum-v1", {"layer_norm": False}),
    ],
)
def test_one_observation_gets_the_action_that_it_would_in_a_batch(algorithm, env, settings):
    record, rng = bm.train(algorithm, env, steps=8, **settings).record(), np.random.default_rng(0)
    for tensor in record.tensors.values():
        tensor += 0.2 * rng.normal(size=tensor.shape)
    agent = make_agent(record)
    frames = (
        rng.normal(size=(60, 1, agent.interface.observations.size)) * np.geomspace(0.1, 50, 60)[:, None, None]
    ).astype("f")
    masks = np.array([rng.permutation(agent.actions.count) != 1 for _ in frames])
    alone = [agent.choose(frames[[row]], masks[[row]])[0] for row in range(len(frames))]
    assert agent._one_row is not None and len(np.unique(alone)) > 2
    np.testing.assert_allclose(alone, agent.choose(frames, masks), atol=1e-4)
