import functools
import json
import threading
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest
from gymnasium import spaces
from probes import Drift, weights_of

import bellmark as bm
from bellmark.envs.actions import Choices
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.source import open_source
from bellmark.envs.spaces import space_from_json, space_to_json

SPACES = [
    spaces.Box(np.float32([-np.inf, 0.1]), np.float32([1e-7, np.inf])),
    spaces.Box(0, 255, (3, 8, 9), np.uint8),
    spaces.Box(-1, 1, ()),
    spaces.Discrete(19, start=2),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, -1], [1, 0]]),
    spaces.MultiBinary([2, 3]),
    spaces.Tuple([spaces.Discrete(2), spaces.Dict(b=spaces.Box(0, 1, (2, 2)), a=spaces.MultiBinary([2]))]),
]


def encoded(space, value):
    codec = ObservationCodec(space)
    row = np.zeros(codec.size, codec.dtype)
    codec.encode(value, row)
    return row.tolist()


@pytest.mark.parametrize("space", SPACES)
def test_a_space_and_its_encoding_survive_strict_json(space):
    again = space_from_json(json.loads(json.dumps(space_to_json(space), allow_nan=False)))
    assert again == space
    space.seed(0)
    sample = space.sample()
    assert encoded(again, sample) == encoded(space, sample)


def test_the_order_of_dict_keys_does_not_matter():
    a, b = spaces.Discrete(3), spaces.Discrete(5, start=1)
    one, other = spaces.Dict([("a", a), ("b", b)]), spaces.Dict([("b", b), ("a", a)])
    assert space_to_json(one) == space_to_json(other)
    assert encoded(one, {"a": 2, "b": 1}) == encoded(other, {"b": 1, "a": 2}) == [2, 0]


def test_images_are_stored_with_channels_last_whichever_way_they_come():
    image = np.random.default_rng(0).integers(256, size=(8, 10, 3), dtype=np.uint8)
    first = encoded(spaces.Box(0, 255, (3, 8, 10), np.uint8), image.transpose(2, 0, 1))
    assert first == encoded(spaces.Box(0, 255, (8, 10, 3), np.uint8), image) == image.ravel().tolist()


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Discrete(3), 3, "is 3, outside its space"),
        (spaces.Discrete(3), 0.5, "outside its space"),
        (spaces.Box(0, 1, (3,)), 0.5, r"has shape \(\)"),
        (spaces.Box(0, 1, (1,)), None, "not numeric"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 1}, r"observation\['a'\] is missing"),
        (spaces.Box(0, 255, (8, 8), np.uint8), np.full((8, 8), 0.5), "do not fit its uint8 space"),
        (spaces.Text(5), "hello", "not supported"),
    ],
)
def test_an_observation_that_does_not_fit_its_space_is_named(space, value, message):
    with pytest.raises(bm.BellmarkError, match=message):
        encoded(space, value)


def test_joint_actions_cover_their_space():
    space = spaces.MultiDiscrete([2, 3], start=[-1, 5])
    codec = Choices(space)
    assert {tuple(codec.decode(i)) for i in range(codec.count)} == {(a, b) for a in (-1, 0) for b in (5, 6, 7)}


def test_every_way_of_naming_an_environment_learns_the_same():
    gym.register("probes/Drift-v0", Drift)
    ways = [
        Drift,
        Drift(),
        lambda: Drift(),
        functools.partial(Drift, length=37),
        f"{probes.FILE}:Drift",
        "probes/Drift-v0",
    ]
    first, *others = (weights_of(bm.train("dqn", env, steps=200)) for env in ways)
    assert all(other == first for other in others)


def test_an_environment_that_reuses_its_array_learns_as_its_copying_twin():
    twins = [weights_of(bm.train("dqn", Drift(reuse=reuse), steps=600)) for reuse in (False, True)]
    assert twins[0] == twins[1]


def test_seeds_and_environments_all_have_streams_of_their_own():
    starts = [open_source(Drift).pool(4, seed).start().observations for seed in (0, 1, 0)]
    assert len({row.tobytes() for row in np.concatenate(starts[:2])}) == 8
    assert np.array_equal(starts[0], starts[2])


def test_a_seed_repeats_exactly_and_another_does_not():
    first, again, other = (weights_of(bm.train("dqn", Drift, steps=400, seed=seed)) for seed in (0, 0, 1))
    assert first == again != other


def test_slow_environments_get_workers_and_fast_ones_do_not():
    assert open_source(Drift(delay=0.01)).suitable_workers(4) > 0
    assert open_source(Drift).suitable_workers(4) == 0


def test_workers_change_nothing_that_is_learned_even_across_a_stop():
    env = f"{probes.FILE}:Drift"
    for steps in (200, 400):
        with_workers = bm.train("dqn", env, steps=steps, workers=3, out="three")
        without = bm.train("dqn", env, steps=steps, workers=0, out="none")
    assert weights_of(with_workers) == weights_of(without)


@pytest.mark.parametrize(("fault", "message"), [("raise", "step 50 .*valve is stuck"), ("exit", "died with status 7")])
def test_a_fault_in_a_worker_is_reported(fault, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("dqn", probes.Breaking(fault), steps=200, envs=2, workers=1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("observation", r"observation\[0\] is NaN"),
        ("reward", "the reward is NaN"),
        ("text", "the reward is 'much'"),
        ("shape", r"observation has shape \(2,\)"),
        ("raise", r"step raised RuntimeError: the valve is stuck \(probes.py, line \d+\)"),
        ("empty mask", "allows no action"),
        ("lost mask", "mask is missing"),
    ],
)
def test_a_fault_names_its_step_and_field_and_keeps_the_checkpoint(fault, message, command):
    words = ("train", "dqn", f"{probes.FILE}:Breaking", "--env-arg", f"fault={fault}", "--envs", 1, "--out", "run")
    assert command(*words, "--steps", 40).status == 0
    complaint = command(*words, "--steps", 100).complaint
    assert "step 50 of an episode (step 50 of the run)" in complaint
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("dqn", probes.Breaking(fault), steps=1000)
    Path("mended").touch()
    assert 40 <= command(*words, "--steps", 100, "--json").json["resumed_from"] < 50


@pytest.mark.parametrize(
    "env", [probes.OldGym, probes.FourValues, lambda: gym.wrappers.TimeLimit(probes.FourValues(), 5)]
)
def test_an_old_gym_environment_is_told_how_to_convert(env):
    with pytest.raises(bm.BellmarkError, match=r"old gym package.*terminated, truncated"):
        bm.train("dqn", env, steps=100)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPol-v1", "Did you mean CartPole-v1"),
        ("absent.py:Plant", "no file absent.py"),
        (probes.FILE, "must name a file and a class"),
        (f"{probes.FILE}:Drif", "Did you mean Drift"),
        (42, "not an environment"),
        (dict, "no reset and step"),
        (probes.Breaking, "missing 1 required positional argument"),
    ],
)
def test_what_is_no_environment_is_refused(env, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("dqn", env, steps=10)


def test_an_instance_that_cannot_be_copied_asks_for_a_factory():
    env = Drift()
    env.lock = threading.Lock()
    with pytest.raises(bm.BellmarkError, match="Give a function that makes one"):
        bm.train("dqn", env, steps=10)


def test_a_native_vector_environment_trains_and_evaluates():
    def make():
        return gym.make_vec("CartPole-v1", 4)

    agent = bm.train("dqn", make, steps=400)
    result = bm.evaluate(agent, make, episodes=9)
    assert agent.settings.envs == 4
    assert result.returns == result.lengths


def test_a_replayed_pool_goes_on_as_the_original_does():
    source, rng = open_source("Taxi"), np.random.default_rng(0)
    with closing(source.pool(3, seed=1)) as original, closing(source.pool(3, seed=1)) as restored:
        step = original.start()
        for time in range(500):
            if time == 250:
                assert not restored.start(original.state()).started.any()
            actions = (rng.random((3, 6)) + step.masks).argmax(axis=1)
            original.send(actions)
            step = original.receive()
            if time >= 250:
                restored.send(actions)
                assert np.array_equal(restored.receive().observations, step.observations)


def test_a_factory_that_shares_one_instance_is_refused():
    env = Drift()
    with pytest.raises(bm.BellmarkError, match="same environment every time"):
        bm.train("dqn", lambda: gym.wrappers.TimeLimit(env, 5), steps=10)


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_vector_environments_masks_are_honoured_or_it_is_refused(mode):
    def vector(where):
        return lambda: gym.vector.SyncVectorEnv([lambda: probes.Forbidden(where)] * 2, autoreset_mode=mode)

    assert bm.train("dqn", vector("info"), steps=100).interface.masked
    with pytest.raises(bm.BellmarkError, match="must give masks in info"):
        bm.train("dqn", vector("method"), steps=100)


@pytest.mark.parametrize("mask", [[1, 0, 1, 1], (np.int8([1, 0]), np.int8([1, 1]))])
def test_a_mask_of_joint_actions_is_read_part_by_part(mask):
    codec = Choices(spaces.MultiDiscrete([2, 2]))
    assert [codec.decode(i).tolist() for i in np.flatnonzero(codec.read_mask(mask))] == [[0, 0], [0, 1]]


def test_a_slow_environment_that_only_this_process_knows_stays_here():
    gym.register("probes/Slow-v0", Drift, kwargs={"delay": 0.002})
    assert open_source(lambda: gym.make("probes/Slow-v0")).suitable_workers(4) == 0


def test_a_state_that_cannot_be_saved_is_refused_before_training():
    class Hoarder(probes.Wearing):
        def state_dict(self):
            return {"seen": set()}

    with pytest.raises(bm.BellmarkError, match=r"first reset.*cannot hold a set"):
        bm.train("dqn", Hoarder, steps=10)


def test_a_file_as_windows_saves_it_loads():
    Path("PLANT.PY").write_bytes(b"\xef\xbb\xbffrom probes import Drift as Plant\r\n")
    assert open_source("PLANT.PY:Plant").action_space == Drift.action_space


TYPED = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import probes
if TYPE_CHECKING:
    from catalogue import Part

@dataclass
class Stock:
    part: Part | None = None

class Plant(probes.OneState):
    def __init__(self, limit: int = 3, part: Part | None = None):
        super().__init__(limit)
        self.stock = Stock(part)
"""


def test_annotations_may_name_what_only_a_type_checker_imports():
    Path("typed.py").write_text(TYPED)
    source = open_source("typed.py:Plant")
    assert source.identity["layers"][0]["arguments"] == {"limit": 3}
    assert source.recipe.make("rgb_array").render_mode == "rgb_array"
    with closing(source.pool(1, seed=0, workers=1)) as pool:
        assert pool.start().observations.shape == (1, 1)


SIMULATED = """
import multiprocessing, probes, size

def simulate(pipe):
    pipe.send(size.LIMIT)

def make():
    ours, theirs = multiprocessing.Pipe()
    simulator = multiprocessing.Process(target=simulate, args=(theirs,))
    simulator.start()
    simulator.join()
    assert simulator.exitcode == 0
    return probes.OneState(ours.recv())
"""


def test_a_file_may_run_its_own_function_in_another_process():
    Path("size.py").write_text("LIMIT = 7")
    Path("simulated.py").write_text(SIMULATED)
    source = open_source("simulated.py:make")
    assert source.recipe.make().limit == 7
    with closing(source.pool(1, seed=0, workers=1)) as pool:
        assert pool.start().observations.shape == (1, 1)
