"""The GPU's path. Those not marked `gpu` take it on the CPU, under the rules that CUDA would enforce."""

import functools
import json
from pathlib import Path

import numpy as np
import probes
import pytest
import torch
from gymnasium import spaces
from probes import weights_of
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import bellmark as bm
from bellmark.deep import cuda_graphs, execution, sampler

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
REPLAY = {"warmup_steps": 40, "replay_size": 200, "batch_size": 16, "update_every": 20, "steps": 400}
PIXELS = functools.partial(probes.Choice, spaces.Box(0, 255, (12, 12), np.uint8), spaces.Discrete(2), lambda _: 0)
CASES = {
    "dqn": ("dqn", probes.Forbidden, REPLAY | {"prioritised": True, "quantiles": 3}),
    "dqn on images": ("dqn", PIXELS, REPLAY),
    "dqn on atari": ("dqn", "PongNoFrameskip-v4", REPLAY | {"envs": 2, "steps": 240, "update_every": 50}),
    "deep-td": ("deep-td", probes.Drift, REPLAY),
    "ddpg": ("ddpg", probes.Aim, REPLAY | {"noise": "parameter"}),
    "td3": ("td3", probes.Aim, REPLAY),
    "sac": ("sac", probes.Aim, REPLAY),
    "reinforce": ("reinforce", probes.Forbidden, {"steps": 100}),
    "a2c": ("a2c", probes.Drift, {"steps": 300}),
    "ppo": ("ppo", probes.Aim, {"steps": 200, "rollout_steps": 4}),
    "alphazero": ("alphazero", "tictactoe", {"steps": 320, "games": 16, "batch_size": 32, "channels": 8}),
}


def train(case, **more):
    algorithm, env, settings = CASES[case]
    return bm.train(algorithm, env, **settings | {"precision": "float32", "threads": 1} | more)


class Capturable(TorchDispatchMode):
    """Fails on what a CUDA graph cannot hold, and notes the operations, which must be the same in every call."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, _, arguments=(), keywords=None):
        assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags), function
        assert function is not torch.ops.aten.lift_fresh.default, "a tensor made from Python's values"
        numbers = [leaf for leaf in pytree.tree_leaves((arguments, keywords)) if isinstance(leaf, int | float)]
        self.operations.append((function, numbers))
        return function(*arguments, **keywords or {})


@pytest.fixture
def like_cuda(monkeypatch):
    replays = []

    def capture(function, arguments):
        own = []

        def replay():
            if len(own) > 2:
                return function(*arguments)
            # A tensor that is made without naming its device lands on another one.
            with Capturable() as watched, torch.device("meta"):
                function(*arguments)
            own.append(watched.operations)
            assert own[0] == own[-1]
            replays.append(function)

        return replay

    def switch(room=1e12):
        monkeypatch.setattr(execution, "is_remote", lambda _: True)
        monkeypatch.setattr(execution, "has_graphs", lambda _: True)
        monkeypatch.setattr(sampler, "room_on", lambda _: room)
        monkeypatch.setattr(cuda_graphs, "capture", capture)
        return replays

    return switch


@pytest.mark.parametrize("case", CASES)
def test_graphs_and_separate_memory_learn_what_the_cpu_does(case, like_cuda):
    expected = train(case).record().tensors
    replays = like_cuda()
    found = train(case).record().tensors
    assert replays
    for name, tensor in expected.items():  # AlphaZero's batches are padded differently, which may round differently.
        np.testing.assert_allclose(found[name], tensor, atol=1e-4 if case == "alphazero" else 0)


@pytest.mark.parametrize("room", [0, 1e12])
def test_a_run_continues_on_another_device_whether_or_not_its_replay_fits(like_cuda, room):
    fixed = {"final_rate_share": 1, "hurry": False}
    expected = train("sac", **fixed)
    train("sac", steps=304, out="run", **fixed)
    like_cuda(room)
    assert weights_of(train("sac", out="run", **fixed)) == weights_of(expected)


def test_auto_takes_what_there_is(command):
    for algorithm in ("sarsa", "auto", "dqn"):
        assert command("train", algorithm, "FrozenLake-v1", "--steps", 10, "--device", "auto").status == 0
    assert execution.find_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@needs_cuda
@pytest.mark.gpu
@pytest.mark.parametrize("case", sorted(CASES.keys() - {"alphazero"}))
def test_cuda_graphs_learn_what_eager_cuda_does(case):
    eager, graphs = (train(case, device="cuda", execution=mode).record().tensors for mode in ("eager", "compiled"))
    for name, tensor in eager.items():
        np.testing.assert_allclose(graphs[name], tensor, atol=5e-3)


@needs_cuda
@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_a_run_moves_from_cuda_to_the_cpu_and_back(case, monkeypatch):
    monkeypatch.setenv("CXX", "absent")  # The CPU's turn is too short to compile for.
    steps = CASES[case][2]["steps"]
    for turn, device in enumerate(("auto", "cpu", "cuda"), 1):
        assert train(case, device=device, steps=turn * steps, out="run", precision="auto").steps >= turn * steps
    assert json.loads(Path("run/settings.json").read_text())["resolved"]["settings"].get("execution") != "eager"


@needs_cuda
@pytest.mark.gpu
def test_it_learns_on_cuda():
    assert bm.evaluate(bm.train("dqn", "CartPole-v1", until=475, steps=60_000, device="cuda")).mean > 400
    agent = bm.train("alphazero", "tictactoe", steps=20_000, device="cuda")
    assert bm.evaluate(agent, episodes=20).mean >= 0.45
