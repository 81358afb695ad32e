import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import probes
import psutil
import pytest
from probes import weights, weights_of

import bellmark as bm
from bellmark.experiments import sweep
from bellmark.experiments.grid import combinations
from bellmark.experiments.settings import Experiment

LAKE = "FrozenLake-v1"
FRAIL = """
import os, time, gymnasium as gym

class Frail(gym.Wrapper):
    def __init__(self, fault=None):
        super().__init__(gym.make("FrozenLake-v1"))
        self.fault = fault

    def step(self, action):
        if self.fault == "crash":
            os._exit(7)
        time.sleep(0.01 * os.path.exists("slow"))
        return super().step(1 // (self.fault != "raise") * action)
"""


def folders(**description):
    described = sweep.described(description.pop("plan", None), description)
    found = combinations(described["algorithms"], described["envs"], described["set"], Experiment(), Path())
    return {str(request.out): request for request in found}


def test_a_grid_is_ordinary_runs_and_repeating_it_adds_what_is_missing(command):
    words = ["sweep", "--algorithms", "sarsa", "q-learning", "--envs", LAKE, "--steps", 2_000, "--out", "grid"]
    first = command(*words, "--set", "sarsa.epsilon=0.1", "--seeds", 1, "--json").json
    assert [run["out"] for run in first["runs"]] == [
        f"grid/{LAKE}/{m}/seed-0" for m in ("sarsa-epsilon=0.1", "q-learning")
    ]
    more = command(*words, "--set", "sarsa.epsilon=0.1,0.2", "--seeds", 2, "--json").json
    assert [run["resumed_from"] for run in more["runs"]] == [2_000, 0, 0, 0, 2_000, 0]
    alone = bm.train("sarsa", LAKE, steps=2_000, seed=1, epsilon=0.2)
    assert weights(f"{more['runs'][3]['out']}/agent.safetensors") == weights_of(alone)
    assert more["runs"][3]["score"] == bm.evaluate(alone, seed=1).mean
    assert len(Path("grid/results.csv").read_text().splitlines()) == 7


def test_a_failure_or_a_crash_stops_no_other_run(command):
    Path("frail.py").write_text(FRAIL)
    words = ["sweep", "--algorithms", "sarsa", "--envs", "frail.py:Frail", "--steps", 50, "--seeds", 1, "--jobs", 1]
    printed = command(*words, "--set", "env.fault=raise,crash,none", "--json")
    raised, crashed, whole = json.loads(printed.out)["runs"]
    assert printed.status == 1
    assert "ZeroDivisionError" in raised["error"]
    assert crashed["error"] == "Its process exited with status 7."
    assert (whole["error"], whole["steps"]) == (None, 50)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_leaves_no_worker_and_ends_as_an_unbroken_one(number):
    Path("frail.py").write_text(FRAIL)
    Path("slow").touch()
    words = "sweep --algorithms sarsa --envs frail.py:Frail --steps 3000 --seeds 3 --checkpoint-seconds 0.1 --out s"
    process = psutil.Popen([sys.executable, "-m", "bellmark", *words.split()], stdout=subprocess.PIPE, text=True)
    while not list(Path("s").rglob("manifest.json")):
        assert process.poll() is None
        time.sleep(0.02)
    workers = process.children()
    process.send_signal(number)
    assert ("repeat the command" in process.communicate(timeout=30)[0]) == (number == signal.SIGINT)
    assert process.returncode in (128 + number, -signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    Path("slow").unlink()
    done = bm.sweep(algorithms="sarsa", envs="frail.py:Frail", steps=3_000, seeds=3, out="s")
    run = max(done.results, key=lambda folder: done.results[folder].resumed_from)
    assert 0 < done.results[run].resumed_from < 3_000
    alone = bm.train("sarsa", "frail.py:Frail", steps=3_000, seed=int(run.name[-1]))
    assert weights(run / "agent.safetensors") == weights_of(alone)


def test_runs_keep_to_their_share_of_the_cores():
    done = bm.sweep(algorithms="dqn", envs=probes.Drift, grid={"hidden": (256,)}, steps=20, seeds=1, out="wide")
    settings = json.loads((next(iter(done.scores)) / "settings.json").read_text())["resolved"]["settings"]
    assert (settings["hidden"], settings["threads"]) == ([256], 1)


def test_a_file_finds_its_names_from_its_own_folder_and_flags_override_it():
    Path("plans").mkdir()
    Path("plans/frail.py").write_text(FRAIL)
    text = 'algorithms = ["dqn", "ppo"]\nenvs = "frail.py:Frail"\n[set]\nhidden = [[8, 8]]\nppo.clip = [0.1, 0.3]\n'
    Path("plans/a.toml").write_text(text + "learning-rate = 1\nenv.fault = 'é/..'\n", "utf-16", newline="\r\n")
    found = folders(plan="plans/a.toml", set={"learning_rate": 0.5})
    assert [Path(name).name for name in found] == [
        "dqn-hidden=8,8-learning_rate=0.5",
        "ppo-clip=0.1-hidden=8,8-learning_rate=0.5",
        "ppo-clip=0.3-hidden=8,8-learning_rate=0.5",
    ]
    assert {(request.env, len(request.out.parts)) for request in found.values()} == {("plans/frail.py:Frail", 2)}


def test_the_nature_suite_is_the_papers_49_games():
    found = folders(plan="atari49")
    assert len(found) == 49
    assert all(request.env in gym.registry and request.options.preset == "nature2015" for request in found.values())
    assert sweep.described("atari49", {})["protocol"] == "nature"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--set epsilom=1", "Did you mean epsilon"),
        ("--set ppo.clip=1", "not among the algorithms"),
        ("--set gamma=0.5,2", "Bad value '2' for gamma"),
        ("--set gamma=0.5,0.50", "Give each value"),
        ("--set gamma=0.5 --set gamma=0.6", "twice"),
        ("--set gamma=0.5,", "empty value"),
        ("--set hidden=64,128", "one value or several"),
        ("--set gamma=0.1,0.2 --seeds 100000", "at most 100,000"),
        ("--protocol natural", "Did you mean nature"),
        ("atari50", "Did you mean atari49"),
        ("missing.toml", "Cannot read"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(command, words, cause):
    assert cause in command("sweep", *words.split(), "--algorithms", "dqn", "--envs", LAKE).complaint
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("seeds = = 3", "line 1"), ("learning_rate = 1", "go under set"), ("[set]\nhidden = [64, 64]", "or several")],
)
def test_a_bad_file_is_refused(command, text, cause):
    Path("a.toml").write_text(text)
    assert cause in command("sweep", "a.toml", "--algorithms", "dqn", "--envs", LAKE).complaint


def test_files_of_one_name_in_two_folders_stay_apart_and_may_fork():
    plant = """
import multiprocessing, parts.size, probes
def make():
    child = multiprocessing.get_context("fork").Process(target=int, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0
    return probes.OneState(limit=1, reward=parts.size.REWARD)
"""
    for reward in (1, 100):
        Path(f"{reward}/parts").mkdir(parents=True)
        Path(f"{reward}/parts/size.py").write_text(f"REWARD = {reward}")
        Path(f"{reward}/plant{reward}.py").write_text(plant)
    Path("queue.py").write_text("raise SystemExit")
    envs = ["1/plant1.py:make", "100/plant100.py:make"]
    done = bm.sweep(
        algorithms="sarsa", envs=envs, grid={"bins": 1}, steps=5, seeds=2, jobs=1, score_episodes=1, out="s"
    )
    assert (list(done.scores.values()), done.failures) == ([1, 1, 100, 100], {})


def test_flags_override_what_a_file_sets_for_one_algorithm():
    text = (
        'algorithms = ["dqn", "ppo"]\nenvs = "Taxi"\npreset = "vector"\n[set]\nppo.clip = 0.1\ndqn.gamma = [0.1, 0.2]'
    )
    Path("a.toml").write_text(text)
    assert list(folders(plan="a.toml", algorithms=["dqn"], set={"gamma": 0.5})) == ["Taxi/dqn-gamma=0.5-preset=vector"]
