"""Sweeps on this machine and through Ray, and the statistics of a comparison beside rliable."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bellmark.experiments import statistics
from benchmarks.harness import ROOT, peer, row, timed
from benchmarks.races import warm_up

sys.path.append(str(ROOT / "tests"))
from ray_cluster import two_nodes

REPEATS = range(3)
STEPS, SECONDS_ON_RAY = 60_000, 30


def swept(steps, *flags, one_core=False):
    """The seconds that 8 runs of DQN on CartPole take, the mean of one's, and their scores."""
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))] * one_core
    with tempfile.TemporaryDirectory() as out:
        grid = ["--algorithms", "dqn", "--envs", "CartPole-v1", "--set", "execution=compiled", "--seeds", 8]
        done = timed(
            [
                *pinned,
                sys.executable,
                "-m",
                "bellmark",
                "sweep",
                *grid,
                "--steps",
                steps,
                *flags,
                "--out",
                out,
                "--json",
            ]
        )
    return done["wall"], np.mean([run["seconds"] for run in done["runs"]]), [run["score"] for run in done["runs"]]


def sweeps():
    """8 equal runs, whole process. Targets: 1.8x their speed in turn on one core; through Ray, within 15% of that."""
    warm_up("dqn", "CartPole-v1")
    (alone, each, _), (shared, side_by_side, _) = swept(STEPS, one_core=True), swept(STEPS)
    print(f"  runs of {each:.1f} s, or {side_by_side:.1f} s side by side:", end=" ")
    print(f"{alone:.1f} s in turn, {shared:.1f} s at once, {alone / shared:.2f}x", flush=True)
    steps = round(STEPS * SECONDS_ON_RAY / side_by_side)
    local, each, scores = swept(steps)
    with two_nodes() as cluster:
        spread, _, theirs = swept(steps, "--ray", cluster.address)
    print(
        f"  runs of {each:.1f} s: {local:.1f} s here, {spread:.1f} s through Ray, {spread / local - 1:+.1%}", end="; "
    )
    print(f"the same scores: {theirs == scores}", flush=True)


def intervals():
    """The IQM, a profile and a probability of improvement, with intervals, from 10 seeds of 26 environments."""
    ours, theirs, thresholds = [], [], np.linspace(0, 3, 50)
    for seed in REPEATS:
        first, second = np.random.default_rng(seed).lognormal([[[0]], [[-0.2]]], size=(2, 26, 10))
        began = time.perf_counter()
        found = {
            "iqm": statistics.interquartile_mean(first),
            "profile": statistics.profile(first, thresholds),
            "improvement": statistics.improvement(first, second),
        }
        ours.append(1e3 * (time.perf_counter() - began))
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "scores.npz"), ours=first.T, theirs=second.T, thresholds=thresholds)
            reference = peer("reliable.py", file)
        theirs.append(1e3 * reference["seconds"])
        gaps = np.hstack([abs(np.reshape(one, (3, -1)) - reference[name]) for name, one in found.items()])
        print(
            f"  seed {seed}: values differ by {gaps[0].max():.1g} at most, and ends by {gaps[1:].max():.2g}", flush=True
        )
    row("bellmark", ours, " ms")
    row("rliable", theirs, " ms")
