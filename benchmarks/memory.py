"""Whether a long run's memory grows."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil

import bellmark as bm

JOBS = {"dqn": "PongNoFrameskip-v4", "alphazero": "gomoku:8x8x5"}
MINUTES, SAMPLES_A_MINUTE = 60, 6


def megabytes(process):
    """Of it and its workers, with shared pages counted once; NaN once it has ended."""
    with suppress(psutil.Error):
        if process.poll() is None:
            return sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))) / 1e6
    return np.nan


def memory():
    """Megabytes in each ten minutes of an hour's DQN and AlphaZero, run at once. Target: flat once replay is full."""
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "-m", "bellmark", "train"
        flags = "--minutes", str(MINUTES), "--threads", "1", "--out"
        processes = [
            psutil.Popen([*command, name, env, *flags, f"{folder}/{name}"], stdout=subprocess.DEVNULL)
            for name, env in JOBS.items()
        ]
        began, held = time.monotonic(), []
        for sample in range(MINUTES * SAMPLES_A_MINUTE):
            time.sleep(max(0, began + sample * 60 / SAMPLES_A_MINUTE - time.monotonic()))
            held.append([megabytes(process) for process in processes])
            if len(held) == 10 * SAMPLES_A_MINUTE:
                for name, own in zip(JOBS, np.transpose(held), strict=True):
                    print(f"  {name}: median {np.nanmedian(own):,.0f}, most {np.nanmax(own):,.0f}", flush=True)
                held.clear()
        for name, process in zip(JOBS, processes, strict=True):
            assert process.wait() == 0
            run = bm.Run(f"{folder}/{name}")
            seconds, steps = run.curve("steps", against="seconds")
            full = np.interp(run.settings["replay_size"], steps, seconds) / 60
            print(f"  {name}: {steps[-1]:,.0f} steps; replay is full after {full:.0f} minutes")
