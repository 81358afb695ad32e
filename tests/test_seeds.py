import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import matplotlib.image
import numpy as np
import probes
import psutil
import pytest
from probes import weights, weights_of

import bellmark as bm
from bellmark.core import machine
from bellmark.reports.curves import _band
from bellmark.runs.driver import Driver
from bellmark.runs.folder import read_settings
from bellmark.runs.trainer import single_out

SARSA = ["train", "sarsa", "bellmark/CliffGrid-v0", "--epsilon", 0.1, "--episodes", 60]


def test_each_seed_is_an_ordinary_run_and_more_can_be_added(command):
    first = command(*SARSA, "--seeds", 3, "--out", "many", "--plot", "band.png", "--json").json
    assert [run["out"] for run in first["runs"]] == [f"many/seed-{seed}" for seed in range(3)]
    assert matplotlib.image.imread("band.png").std() > 0.02
    command(*SARSA, "--seed", 2, "--out", "one")
    assert (
        weights("one/agent.safetensors")
        == weights("many/seed-2/agent.safetensors")
        != weights("many/seed-1/agent.safetensors")
    )
    more = command(*SARSA, "--seeds", 4, "--out", "many", "--json").json
    assert [run["resumed_from"] for run in more["runs"]] == [run["steps"] for run in first["runs"]] + [0]

    scored = command("eval", "many", "--episodes", 2, "--max-steps", 50, "--json").json
    assert scored["returns"] == [run["mean"] for run in scored["runs"]]
    assert (len(scored["returns"]), scored["mean"]) == (4, pytest.approx(np.mean(scored["returns"])))
    assert command("plot", "many", "one", "--metric", "length").status == 0

    assert "holds another run" in command(*SARSA, "--seeds", 9, "--gamma", 0.5, "--out", "many").complaint
    assert not Path("many/seed-4").exists()
    assert "several seeds" in command(*SARSA, "--out", "many").complaint
    assert "a single run" in command(*SARSA, "--seeds", 2, "--out", "one").complaint
    assert "such as many/seed-0" in command("watch", "many").complaint
    assert "not both" in command(*SARSA, "--seeds", 2, "--seed", 1).complaint


def test_the_default_folder_is_the_same_for_any_number(command):
    assert len({command(*SARSA, "--seeds", count, "--json").json["out"] for count in (1, 2)}) == 1


def test_the_band_is_students_interval_for_the_mean():
    x, mean, half = _band([np.array([[1, 2, 9], [y, 2 * y, 0]]) for y in (1.0, 2, 3)] + [np.array([[2], [np.nan]])])
    assert (x[0], x[-1], mean[0], mean[-1]) == (1, 2, 2, 4)
    assert half[0] == pytest.approx(4.302653 / 3**0.5)


def test_seeds_run_in_parallel_with_the_results_of_one_process(monkeypatch):
    monkeypatch.setattr(machine, "_cores", lambda: 2)

    class Meeting(probes.Drift):
        def step(self, action):
            Path(f"process-{psutil.Process().pid}").touch()
            deadline = time.monotonic() + 90
            while len(list(Path().glob("process-*"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            return super().step(action)

    agents = bm.train("dqn", Meeting, seeds=2, steps=300, out="many")
    assert len(list(Path().glob("process-*"))) == 2
    first, second = (read_settings(Path(f"many/seed-{seed}"))["environment"] for seed in range(2))
    assert first == second
    assert weights_of(agents[1]) == weights_of(bm.train("dqn", probes.Drift, seed=1, steps=300))
    assert len(bm.evaluate(agents, probes.Drift, episodes=2).runs) == 2


def test_what_cannot_be_sent_runs_in_turn(capfd):
    lock = threading.Lock()
    assert len(bm.train("sarsa", lambda: lock and probes.Corridor(), seeds=2, steps=9)) == 2
    assert "one after another" in capfd.readouterr().err


def test_a_failing_seed_is_named():
    with pytest.raises(bm.BellmarkError, match=r"Seed \d: .*the valve is stuck"):
        bm.train("sarsa", probes.Breaking, env_args={"fault": "raise"}, bins=1, seeds=3, steps=99)


@pytest.mark.skipif(machine.cores() < 2, reason="one core has no workers")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_saves_every_run_and_leaves_no_process(number):
    words = ["train", "q-learning", "Taxi-v4", "--steps", "1e12", "--seeds", "2", "--out", "many", "--json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "bellmark", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    deadline = time.monotonic() + 150
    while len(list(Path().glob("many/*/last.safetensors"))) < 2:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)
    helpers = psutil.Process(process.pid).children()
    process.send_signal(number)
    out, err = process.communicate(timeout=60)
    assert "Traceback" not in err
    assert all(helper.status() == psutil.STATUS_ZOMBIE for helper in psutil.wait_procs(helpers, timeout=3)[1])
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert [run["steps"] for run in json.loads(out)["runs"]] == [bm.load(f"many/seed-{s}").steps for s in (0, 1)]


@pytest.mark.parametrize(("alone", "finished"), [(True, [False, True, True]), (False, [False])])
def test_stopping_one_seed_alone_leaves_the_others_going(alone, finished, monkeypatch):
    def report_and_stop(driver):
        report(driver)
        if not Path("many/seed-1").exists():
            if alone:
                single_out(Path("many/seed-0"))
            signal.raise_signal(signal.SIGINT)

    report = Driver._report
    monkeypatch.setattr(Driver, "_report", report_and_stop)
    with machine.limited_to(1), pytest.raises(bm.Interrupted) as stopped:
        bm.train("sarsa", "bellmark/CliffGrid-v0", epsilon=0.1, steps=1_000, seeds=3, out="many")
    assert [agent.steps == 1_000 for agent in stopped.value.agent] == finished
    assert not list(Path("many").glob("*/.stop"))
