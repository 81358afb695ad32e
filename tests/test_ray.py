import ipaddress
import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import own_games
import probes
import psutil
import pytest
from probes import weights
from ray_cluster import two_nodes

import bellmark as bm
from bellmark.core.parcel import Parcel
from bellmark.experiments.mirror import Shelf, copy_run

PLANT = """
import os, time
from pathlib import Path
from parts.walk import Corridor

class Plant(Corridor):
    def __init__(self):
        super().__init__()
        self.cost = float(Path("data/cost.txt").read_text())

    def step(self, action):
        time.sleep(0.02 * os.path.exists({slow!r}))
        observation, reward, *rest = super().step(action)
        return observation, reward - self.cost * self.np_random.random(), *rest
"""
SWEEP = ["sweep", "--algorithms", "q-learning", "--envs", "code/plant.py:Plant", "--steps", 2_000, "--seeds", 3]
SWEEP += ["--score-episodes", 3, "--checkpoint-seconds", 0.5]


def start(*words):
    command = [sys.executable, "-m", "bellmark", *map(str, words), "--json"]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def answer(process):
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return json.loads(out) | {"said": err}


def listening(*processes):
    family = [member for process in processes for member in (process, *process.children(recursive=True))]
    return {c.laddr.ip for member in family for c in member.net_connections() if c.status == psutil.CONN_LISTEN}


@pytest.fixture
def slow(tmp_path):
    """The user's files. While the file that it gives exists, the plant's steps are slow."""
    slow = tmp_path / "slow"
    for folder in ("code/parts", "data"):
        Path(folder).mkdir(parents=True)
    shutil.copy(probes.__file__, "code/parts/walk.py")
    shutil.copy(own_games.__file__, "code/games.py")
    Path("code/plant.py").write_text(PLANT.format(slow=str(slow)))
    Path("data/cost.txt").write_text("0.25")
    return slow


def test_a_cluster_tunes_and_spreads_self_play(slow):
    with two_nodes() as cluster:
        spread = ["--ray", cluster.address]
        tuning = ["tune", "q-learning", "code/plant.py:Plant", "--steps", 200, "--trials", 2, "--seeds", 1]
        tuned = answer(start(*tuning, "--score-episodes", 2, "--send", "data", *spread))
        assert [trial["state"] for trial in tuned["trials"]] == ["complete"] * 2

        playing = ["train", "alphazero", "code/games.py:PlainNim", "--games", 100, "--simulations", 4, "--steps", 1500]
        played = answer(start(*playing, "--channels", 8, "--out", "nim", *spread))
        assert played["metrics"]["updates"] > 10


def test_a_cluster_sweeps_as_this_machine_does_though_a_node_dies(command, slow):
    local = command(*SWEEP, "--out", "local", "--json").json
    with two_nodes() as cluster:
        spread = ["--ray", cluster.address]
        slow.touch()
        sweep, deadline = start(*SWEEP, "--out", "far", "--send", "data", *spread), time.monotonic() + 100
        while len(list(Path("far").rglob("manifest.json"))) < 2:
            assert sweep.poll() is None, sweep.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        addresses = [ipaddress.ip_address(one) for one in listening(sweep, psutil.Process(cluster.process.pid))]
        assert addresses
        assert all((getattr(one, "ipv4_mapped", None) or one).is_loopback for one in addresses)
        cluster.kill_second_node()
        slow.unlink()
        far = answer(sweep)
    assert "A node was lost" in far["said"]
    assert [run["resumed_from"] > 0 for run in far["runs"]].count(True) == 1
    for here, there in zip(local["runs"], far["runs"], strict=True):
        assert there["score"] == here["score"]
        assert weights(f"{there['out']}/agent.safetensors") == weights(f"{here['out']}/agent.safetensors")
    # The checkpoints came back too.
    longer = command(*SWEEP, "--out", "far", "--json", "--episodes", 10**6).json
    assert [run["resumed_from"] for run in longer["runs"]] == [2_000] * 3
    assert len(list(Path("far").rglob("state-*"))) == 3


def test_an_address_with_no_cluster_is_refused_at_once(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        process = start(*SWEEP, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
        assert "Cannot join a Ray cluster" in process.communicate(timeout=60)[1]
    assert "HOST:PORT" in command(*SWEEP, "--ray", "local").complaint
    assert "Only alphazero" in command("train", "sarsa", "Taxi", "--ray", "127.0.0.1:1").complaint


def test_a_parcel_keeps_relative_names_even_above_the_working_folder(tmp_path, monkeypatch):
    Path("work").mkdir()
    Path("plant.py").write_text("import part\n")
    Path("part.py").write_text("SIZE = 3\n")
    monkeypatch.chdir("work")
    parcel = Parcel()
    assert parcel.add_named(f"{tmp_path}/plant.py:Plant") == "../plant.py:Plant"
    assert parcel.add_named("CartPole-v1") == "CartPole-v1"
    assert (parcel.unpack(tmp_path / "node") / "../part.py").read_text() == "SIZE = 3\n"
    with pytest.raises(bm.BellmarkError, match="must be named as"):
        parcel.add_named(probes.Drift)


def test_a_copy_cut_short_at_any_point_can_still_continue():
    def train(out, steps):
        return bm.train("dyna-q", probes.Corridor, steps=steps, out=out).weights

    class Failing(Shelf):
        def write(self, files):
            for name, content in files.items():
                if not (left := self.left):
                    raise InterruptedError
                self.left = left - 1
                super().write({name: content})

    train("old", 100)
    shutil.copytree("old", "new")
    train("new", 200)
    shutil.copytree("new", "whole")
    expected = train("whole", 300)
    for writes in range(8):
        target = Failing(Path(shutil.copytree("old", f"copy-{writes}")))
        target.left = writes
        try:
            assert copy_run(Shelf(Path("new")), target)
            finished = True
        except InterruptedError:
            finished = False
        assert np.array_equal(train(target.folder, 300), expected)
    assert finished
