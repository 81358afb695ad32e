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
# The steps of a short run, and of one of about 30 s.
SHORT, LONG = 20_000, 200_000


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
    for steps in (SHORT, LONG):
        (alone, each, _), (shared, _, scores) = swept(steps, one_core=True), swept(steps)
        print(
            f"  runs of {each:.1f} s: {alone:.1f} s in turn, {shared:.1f} s at once, {alone / shared:.2f}x", flush=True
        )
    with two_nodes() as cluster:
        spread, _, theirs = swept(LONG, "--ray", cluster.address)
    print(f"  through Ray: {spread:.1f} s, {spread / shared - 1:+.1%}; the same scores: {theirs == scores}", flush=True)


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
