import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import probes
import pytest
from probes import weights, weights_of
from test_dqn import small_network

import bellmark as bm
from bellmark.deep.dqn import DQNLearner
from bellmark.runs.metrics import read_metrics
from bellmark.runs.signals import HeldSignals

WORDS = ["train", "dqn", "CartPole-v1", "--steps", "6000", "--evaluate-every", "1000", "--evaluation-episodes", "2"]
WORDS += ["--checkpoint-seconds", "0.2", "--json"]


def assert_same_run(one, other):
    for name in ("last.safetensors", "agent.safetensors"):
        assert weights(Path(one, name)) == weights(Path(other, name))
    timeless = [[line | {"seconds": 0} for line in read_metrics(Path(run))] for run in (one, other)]
    assert timeless[0] == timeless[1]


def launch(out, **options):
    command = [sys.executable, "-m", "bellmark", *WORDS, "--out", str(out)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for_step(process, out, step):
    deadline = time.monotonic() + 120
    while not (
        Path(out, "last.safetensors").exists() and any(line["steps"] >= step for line in read_metrics(Path(out)))
    ):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_real_signals_and_kills_end_in_the_unbroken_run(command):
    command(*WORDS, "--out", "unbroken")
    for number, step in [(signal.SIGINT, 500), (signal.SIGKILL, 2000), (signal.SIGTERM, 3500)]:
        process = launch("broken")
        wait_for_step(process, "broken", step)
        if number == signal.SIGKILL:
            process.send_signal(signal.SIGSTOP)
            assert "Another process is training" in command(*WORDS, "--out", "broken").complaint
        process.send_signal(number)
        out, err = process.communicate()
        assert "Traceback" not in err
        if number != signal.SIGKILL:
            assert (process.returncode, json.loads(out)["stopped_by"]) == (128 + number, "interrupted")
    assert command(*WORDS, "--out", "broken").json["resumed_from"] == json.loads(out)["steps"] >= 3500
    assert_same_run("broken", "unbroken")


def test_a_kill_at_every_point_of_a_checkpoint_ends_in_the_unbroken_run():
    script = Path(__file__).with_name("dying.py")
    result = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 40
    assert_same_run("broken", "unbroken")


def test_a_full_disk_keeps_the_last_checkpoint(command):
    disk = Path("disk").resolve()
    disk.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        process = launch(disk / "run")
        wait_for_step(process, disk / "run", 1500)
        with pytest.raises(OSError, match="No space"), (disk / "ballast").open("wb", buffering=0) as ballast:
            while process.poll() is None:
                ballast.write(bytes(4096))
        err = process.communicate()[1]
        assert (process.returncode, "No space left on device" in err, "Traceback" in err) == (2, True, False)
        assert bm.load(disk / "run").steps > 0
        (disk / "ballast").unlink()
        assert command(*WORDS, "--out", disk / "run").json["resumed_from"] > 0
        command(*WORDS, "--out", "unbroken")
        assert_same_run(disk / "run", "unbroken")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_write_that_fails_half_way_keeps_the_last_checkpoint(command):
    """A limit on file sizes stands in for a full disk, for those who may not mount one."""
    words = ["train", "dqn", "CartPole-v1", "--out", "run", "--json", "--steps"]
    command(*words, 200)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        failed = command(*words, 400)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "Cannot write" in failed.complaint
    assert command(*words, 400).json["resumed_from"] == 200


def interrupt_at(monkeypatch, *steps):
    advance = DQNLearner.advance

    def advance_then_signal(learner, progress):
        advance(learner, progress)
        if learner.steps in steps:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(DQNLearner, "advance", advance_then_signal)


CASES = {
    "masks": ("Taxi", {"prioritised": True, "replay_size": 400}),
    "saved state": (lambda: gym.wrappers.TimeLimit(probes.Wearing(), 29), {}),
    "dropout and batch norm": (probes.Drift, {"network": small_network}),
    "in mid-evaluation": (probes.Drift, {"evaluate_every": 330, "evaluation_episodes": 1}),
    "atari": ("ALE/Breakout-v5", {"envs": 2, "batch_size": 4, "replay_size": 400}),
}


@pytest.mark.parametrize("case", CASES)
def test_an_interrupted_run_ends_as_the_unbroken_one(case, monkeypatch, capfd):
    env, settings = CASES[case]
    monkeypatch.setattr("bellmark.envs.atari.STEPS_PER_SEED", 250)
    bm.train("dqn", env, steps=1200, out="unbroken", **settings)
    interrupt_at(monkeypatch, 50, 330, 1000, 1200)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            bm.train("dqn", env, steps=1200, out="broken", **settings)
    bm.train("dqn", env, steps=1200, out="broken", **settings)
    assert_same_run("broken", "unbroken")
    assert "could not be restored" not in capfd.readouterr().err


def test_an_environment_that_cannot_be_restored_starts_anew_and_loses_nothing_else(monkeypatch, capfd):
    interrupt_at(monkeypatch, 250)
    with pytest.raises(bm.Interrupted) as stopped:
        bm.train("dqn", probes.Unseeded, steps=500, out="run")
    load_state, loaded = DQNLearner.load_state, {}

    def load_and_look(learner, state):
        load_state(learner, state)
        loaded.update(saved=state["tensors"], now=learner.state()["tensors"], rows=learner.rings["replay"].end)

    monkeypatch.setattr(DQNLearner, "load_state", load_and_look)
    assert weights(Path("run/last.safetensors")) == weights_of(stopped.value.agent)
    assert bm.train("dqn", probes.Unseeded, steps=500, out="run").steps == 500
    assert "10 of 10 environments could not be restored" in capfd.readouterr().err
    assert all((loaded["now"][name] == saved).all() for name, saved in loaded["saved"].items())
    assert loaded["rows"] == 10 + 250 + 10


def test_a_second_ctrl_c_stops_at_once_though_holds_are_nested(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores Ctrl-C.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with HeldSignals() as seeds, HeldSignals() as run:
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
        assert (run.received, seeds.received) == (signal.SIGINT, signal.SIGTERM)
    with HeldSignals(), HeldSignals():
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
