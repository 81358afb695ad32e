"""Runs that are killed at random, and must end as if they never had been."""

import os
import random
import signal
import tempfile
import time
import traceback
from pathlib import Path

import bellmark as bm
from bellmark.core import machine

KILLS = 100
SMALL = {"hidden": (16,), "execution": "eager", "evaluate_every": 300, "evaluation_episodes": 1}
REPLAY = SMALL | {"steps": 1_000, "warmup_steps": 100, "replay_size": 400, "batch_size": 16}
RUNS = [
    ("q-learning", "Taxi-v4", {"steps": 5_000_000}),
    ("linear-sarsa", "MountainCar-v0", {"steps": 20_000}),
    ("dqn", "CartPole-v1", REPLAY | {"prioritised": True}),
    ("sac", "Pendulum-v1", REPLAY | {"steps": 500}),
    ("ppo", "CartPole-v1", SMALL | {"steps": 2_000}),
    ("alphazero", "tictactoe", {"steps": 1_500, "games": 16, "batch_size": 32, "channels": 8, "blocks": 1}),
]


def content_of(run):
    """Both agents, and the log but for its times."""
    records = [bm.load(run / name).record().tensors for name in ("agent.safetensors", "last.safetensors")]
    lines = [line | {"seconds": 0} for line in bm.Run(run).metrics]
    return [{name: array.tobytes() for name, array in tensors.items()} for tensors in records], lines


def survives(seconds, *arguments, **settings):
    """Trains in a child for at most this long, and says whether it came to its end."""
    if (child := os.fork()) == 0:
        try:
            bm.train(*arguments, **settings, checkpoint_seconds=0.02)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), "the run could not continue"
    return status == 0


def kills():
    """Each kind of run gets SIGKILL at 100 random moments. Target: every one ends as the unbroken run does."""
    rng = random.Random(0)
    for algorithm, env, settings in RUNS:
        with tempfile.TemporaryDirectory() as folder, machine.limited_to(1):
            bm.train(algorithm, env, **settings, out=Path(folder, "unbroken"))
            expected, killed, same = content_of(Path(folder, "unbroken")), 0, []
            while killed < KILLS:
                run, lives = Path(folder, str(len(same))), 0
                # Lives grow longer, so that a run ends even if starting takes most of one.
                while not survives(rng.uniform(0, 0.4 + lives / 100), algorithm, env, **settings, out=run):
                    lives += 1
                killed += lives
                same.append(content_of(run) == expected)
        print(f"  {algorithm}: {killed} kills in {len(same)} runs, of which {sum(same)} ended the same", flush=True)
