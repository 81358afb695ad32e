import csv
from pathlib import Path

import numpy as np
import onnxruntime
import probes
import pytest
import torch
from gymnasium import spaces

import bellmark as bm
from bellmark.core.agent_file import AgentRecord
from bellmark.registry import make_agent

VECTOR = spaces.Box(900, 1100, (3,), np.float64)
MIXED = spaces.Dict(
    count=spaces.Box(0, np.inf, (1,), np.int64),
    eye=spaces.Box(0, 255, (3, 16, 12), np.uint8),
    rest=spaces.Tuple([spaces.Discrete(4, start=-1), spaces.MultiDiscrete([2, 3], start=[5, 0]), VECTOR]),
)
PARTS = spaces.MultiDiscrete([2, 3], start=[1, -4])
LEVERS = spaces.Box(np.float32([0, -800]), np.float32([5, 100]))


class Masked(probes.Choice):
    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": np.ones(5, bool)}


def shaken(algorithm, observed, done, env=probes.Choice, **settings):
    """Barely trained, with weights so large that its actions vary."""
    settings |= {"env_args": {"observation_space": observed, "action_space": done, "answer": lambda _: 0}}
    settings |= {"warmup_steps": 16} if algorithm in ("dqn", "deep-td", "ddpg", "td3", "sac") else {}
    settings |= {"rollout_steps": 4} if algorithm in ("ppo", "a2c") else {}
    record, rng = bm.train(algorithm, env, steps=80, hidden=(16,), **settings).record(), np.random.default_rng(0)
    heads = {
        name: rng.normal(0, 0.3, t.shape).astype(np.float32) for name, t in record.tensors.items() if "head" in name
    }
    return make_agent(AgentRecord(record.description, record.tensors | heads))


def run(path, **inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)


@pytest.mark.parametrize(
    ("algorithm", "done", "env"),
    [
        ("dqn", PARTS, Masked),
        ("reinforce", spaces.Discrete(5, start=3), Masked),
        ("a2c", spaces.Box(-3, 9, (2, 2), np.int32), probes.Choice),
        ("ppo", PARTS, Masked),
        ("ddpg", LEVERS, probes.Choice),
        ("td3", spaces.Box(1e6, 1e6 + 1, (1,), np.float64), probes.Choice),
        ("sac", LEVERS, probes.Choice),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_graph_acts_as_the_agent_does_at_any_batch_size(algorithm, done, env):
    agent, rng = shaken(algorithm, VECTOR, done, env), np.random.default_rng(1)
    ports = bm.export(agent, "a.onnx")
    assert ports["inputs"]["observation"] == {"shape": ["batch", 3], "type": "double"}
    for count in (1, 50):
        observations = rng.uniform(900, 1100, (count, 3))
        masks = [None] * count if env is not Masked else (rng.random((count, 5)) < 0.5) | np.bool_([1, 0, 0, 1, 0])
        (actions,) = run("a.onnx", observation=observations, **({"mask": masks} if env is Masked else {}))
        expected = np.array([agent.act(*seen) for seen in zip(observations, masks, strict=True)])
        assert (actions.dtype, actions.shape) == (done.dtype, expected.shape)
        assert actions == pytest.approx(expected, rel=0, abs=1e-2 if done is LEVERS else 1e-5)
    assert len(np.unique(actions, axis=0)) > 2
    assert b"bellmark/deep" not in Path("a.onnx").read_bytes()


def test_each_part_of_an_observation_is_an_input():
    observed = spaces.Dict(action_mask=spaces.Box(1, 1, (4,), np.int8), **MIXED)
    agent = shaken("dqn", observed, spaces.Discrete(4), convolutions="4:4/2")
    names = ["action_mask", "count", "eye", "rest.0", "rest.1", "rest.2"]
    assert list(bm.export(agent, "a.onnx")["inputs"]) == [f"observation.{name}" for name in names]
    observed.seed(3)
    seen = [observed.sample() | {"action_mask": np.int8([1, 0, 1, number % 2])} for number in range(30)]
    columns = zip(*[(one["action_mask"], one["count"], one["eye"], *one["rest"]) for one in seen], strict=True)
    (actions,) = run("a.onnx", **{f"observation.{n}": np.array(c) for n, c in zip(names, columns, strict=True)})
    assert actions.tolist() == [agent.act(one) for one in seen]


def test_atari_takes_the_stack_of_frames():
    agent = bm.train("dqn", "PongNoFrameskip-v4", steps=40, envs=2, warmup_steps=20, replay_size=200)
    assert bm.export(agent, "a.onnx")["inputs"] == {"observation": {"shape": ["batch", 4, 44, 44], "type": "uint8"}}
    observation, _ = agent.make_env().reset(seed=0)
    assert run("a.onnx", observation=observation[None])[0].tolist() == [agent.act(observation)]


def test_a_predictor_gives_values():
    agent = shaken("deep-td", VECTOR, spaces.Discrete(2))
    bm.export(agent, "a.onnx")
    seen = np.array([[950.0, 1000, 1090]])
    assert run("a.onnx", observation=seen)[0] == pytest.approx([agent.value(seen[0])], rel=1e-4)


def test_a_graph_that_disagrees_is_not_saved():
    class Fickle(torch.nn.Linear):
        def __init__(self, shape, outputs):
            super().__init__(shape[0], outputs)

        def forward(self, batch):
            return super().forward(batch) * (-1 if torch.onnx.is_in_onnx_export() else 1)

    with pytest.raises(bm.BellmarkError, match="differs from the agent"):
        bm.export(bm.train("dqn", probes.Drift, steps=10, network=Fickle), "a.onnx")
    assert not Path("a.onnx").exists()


def test_alphazero_gives_a_policy_and_a_value_on_any_board(command):
    file = Path(bm.__file__).with_name("agents") / "gomoku-8x8x5.safetensors"
    ports = command("export", file, "--out", "a.onnx", "--game", "gomoku:9x7x5", "--json").json
    assert ports["outputs"]["policy"]["shape"] == ["batch", 63]
    game = bm.game("gomoku:9x7x5")
    four = game.start().play(28, 27, 29, 0, 30, 8, 31, 62)
    seen, mask = game.definition.observe(four.state)[None], np.isin(range(63), four.legal_moves)[None]
    (policy,), (value,) = run("a.onnx", observation=seen, mask=mask)
    assert (policy.argmax(), policy.sum(), policy[~mask[0]].sum()) == (32, pytest.approx(1), 0)
    assert value > 0.5


@pytest.mark.parametrize(
    ("algorithm", "env", "gamma"),
    [("q-learning", "Taxi", 0.99), ("sarsa", "bellmark/StudentMDP-v0", 1), ("linear-reinforce", "FrozenLake-v1", 0.99)],
)
def test_a_table_reads_back_as_the_same_policy(command, algorithm, env, gamma):
    metrics = command("train", algorithm, env, "--steps", 20_000, "--gamma", gamma, "--out", "run", "--json").json[
        "metrics"
    ]
    assert command("export", "run", "--out", "policy.csv").status == 0
    value = bm.objectives(env, "policy.csv", gamma).start_value
    assert value == pytest.approx(metrics.get("policy_value", metrics.get("greedy_value")), abs=1e-5)
    assert "no network" in command("export", "run", "--out", "a.onnx").complaint


def test_a_table_over_ranges_lists_them(command):
    agent = bm.train("q-learning", probes.Drift, steps=2_000, bins=(4, 2), low=(-2, -1), high=(2, 1), out="run")
    bm.export(agent, "policy.csv")
    rows = list(csv.DictReader(Path("policy.csv").read_text().splitlines()))
    assert [rows[3][name] for name in ("from_0", "to_0", "from_1", "to_1")] == ["-1.0", "0.0", "0.0", "1.0"]
    for row in rows:
        inside = np.float32([row["from_0"], row["from_1"]]) + 0.1
        assert (int(row["action"]), float(row["value"])) == (agent.act(inside), agent.value(inside))
    assert "must end in" in command("export", "run", "--out", "policy.txt").complaint
