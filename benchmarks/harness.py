"""Timing whole processes, ours and the peers', and describing the machine."""

import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = Path(os.environ.get("BELLMARK_PEERS", ROOT / ".venv-peers"))
# JAX keeps what it compiles between processes only when asked, and our own caches are warm too.
PEER_ENVIRONMENT = {
    "JAX_COMPILATION_CACHE_DIR": str(PEERS / "jax-cache"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "GOMP_SPINCOUNT": "300000",  # OpenMP's own default, where importing bellmark has set ours.
}
SGEMM = """
import time, torch
a, times = torch.rand(2048, 2048), []
for _ in range(8):
    began = time.perf_counter(); a @ a; times.append(time.perf_counter() - began)
cpu = torch.cpu.get_capabilities()
bfloat16 = "with" if cpu.get("avx512_bf16") else "without"
print(f"{cpu['cpu_name']} {bfloat16} bfloat16, {torch.get_num_threads()} cores,", end=" ")
print(f"sgemm {2 * 2048**3 / min(times) / 1e9:.0f} GFLOP/s")
"""


def describe_machine():
    return subprocess.run([sys.executable, "-c", SGEMM], capture_output=True, text=True, check=True).stdout.strip()


def timed(command, limit=None, environment=None):
    """The JSON that the command prints, with the process's wall time; None if it ran past `limit` seconds."""
    began = time.perf_counter()
    try:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, capture_output=True, text=True, timeout=limit, env=os.environ | (environment or {})
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode == -signal.SIGALRM:  # It kept a limit of its own.
        return None
    if done.returncode:
        raise RuntimeError(f"{words} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]) | {"wall": time.perf_counter() - began}


def bellmark(*words):
    return timed([sys.executable, "-m", "bellmark", *words, "--json"])


def cost_of(*words):
    """The seconds and peak megabytes of a whole command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "bellmark", *map(str, words), "--json"], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def peer(script, *words, limit=None):
    return timed([PEERS / "bin/python", ROOT / "benchmarks/peers" / script, *words], limit, PEER_ENVIRONMENT)


@contextmanager
def trained(env, *words, algorithm="dqn"):
    with tempfile.TemporaryDirectory() as folder:
        yield bellmark("train", algorithm, env, *words, "--out", folder)
        if kept := os.environ.get("BELLMARK_KEEP"):
            name = re.sub(r"[^\w.]+", "-", " ".join(map(str, (algorithm, env, *words))))
            shutil.copytree(folder, Path(kept, name), dirs_exist_ok=True)


def rate_after(run, step):
    """Steps a second from `step` on, by the run's own log."""
    lines = [json.loads(line) for line in Path(run["out"], "metrics.jsonl").read_text().splitlines()]
    first = next(line for line in lines if line["steps"] >= step)
    return (lines[-1]["steps"] - first["steps"]) / (lines[-1]["seconds"] - first["seconds"])


def row(label, values, unit=""):
    """Prints every seed's figure, and returns their median."""
    shown = [
        "not reached" if math.isinf(value) else f"{value:,.1f}{unit}" for value in (statistics.median(values), *values)
    ]
    print(f"  {label}: median {shown[0]} ({'; '.join(shown[1:])})", flush=True)
    return statistics.median(values)
