"""What people wait for most often."""

import subprocess
import sys
import tempfile
import time
import timeit
from unittest import mock

import bellmark as bm
from bellmark.runs.driver import Driver
from benchmarks.harness import peer, row

ACTORS = [("dqn", "CartPole-v1"), ("ppo", "CartPole-v1"), ("ppo", "Pendulum-v1"), ("sac", "Pendulum-v1")]


def commands():
    """Milliseconds for the whole process. Target: 500."""
    for word in ("--help", "list"):
        command = [sys.executable, "-m", "bellmark", word]
        times = timeit.repeat(lambda: subprocess.run(command, capture_output=True, check=True), number=1)  # noqa: B023
        row(word, [1e3 * seconds for seconds in times], " ms")


def acting():
    """Microseconds for one observation, the best of 5 thousands. Target: 3x Stable-Baselines3's predict."""
    for algorithm, env in ACTORS:
        for hidden in ((64, 64), (256, 256)):
            agent = bm.train(algorithm, env, steps=2_000, hidden=hidden, execution="eager")
            observation, _ = agent.make_env().reset(seed=0)
            ours = 1e3 * min(timeit.repeat(lambda: agent.act(observation), number=1_000))  # noqa: B023
            theirs = peer("zoo.py", "sb3", algorithm, "predict", env, *hidden)["microseconds"]
            print(
                f"  {algorithm} on {env}, {hidden}: {ours:.0f} us beside {theirs:.0f}, {theirs / ours:.1f}x", flush=True
            )


def stalls():
    """The pauses for checkpoints, as the Nature network's replay fills with 1M frames and turns over. Target: 1 s."""
    pauses, save = [], Driver._save

    def timed_save(*arguments):
        began, saved = time.perf_counter(), save(*arguments)
        pauses.append(time.perf_counter() - began)
        return saved

    # With few updates, frames come as fast as the emulators make them, which is the hardest case.
    settings = {"preset": "nature2015", "envs": 32, "update_every": 5_000, "evaluate_every": 0, "execution": "eager"}
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Driver, "_save", timed_save):
        bm.train("dqn", "PongNoFrameskip-v4", steps=1_050_000, warmup_steps=1_000_000, out=folder, **settings)
    print(f"  {len(pauses)} checkpoints: {sum(pauses) / len(pauses):.2f} s on average, and {max(pauses):.2f} s at most")
