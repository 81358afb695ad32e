"""Exact solving, beside QuantEcon's DiscreteDP and mdpsolver; and `bellmark solve` on tables."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.harness import PEERS, ROOT, cost_of, row, timed
from benchmarks.peers.models import build

PEER_METHODS = [
    *(("quantecon", method) for method in ("mpi-20", "mpi-100", "pi")),
    *(("mdpsolver", method) for method in ("mpi-standard", "mpi-gs", "pi-standard")),
]
# Pairs of size and seed. The peers' methods race on the first, and the winner goes on.
SPARSE_CASES = ((100_000, 0), (100_000, 1), (100_000, 2), (1_000_000, 0))
PATIENCE = 1.5


def solved(library, method, kind, size, seed, limit=0):
    python = sys.executable if library == "bellmark" else PEERS / "bin/python"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "values.npy")
        result = timed([python, ROOT / "benchmarks/peers/solvers.py", library, method, kind, size, seed, limit, file])
        return result and result | {"values": np.load(file)}


def race(kind, size, seed):
    times = {}
    for entrant in PEER_METHODS:
        result = solved(*entrant, kind, size, seed, PATIENCE * min(times.values(), default=0))
        print(f"  {kind}, {' '.join(entrant)}: " + (f"{result['again']:.2f} s" if result else "stopped"), flush=True)
        if result:
            times[entrant] = result["again"]
    return min(times, key=times.get)


def compare(kind, cases):
    """How many times faster we are than the best peer, for each size: on the first call, and on a repeat."""
    best, ratios = race(kind, *cases[0]), {}
    for size, seed in cases:
        ours, theirs = solved("bellmark", "", kind, size, seed), solved(*best, kind, size, seed)
        ratios.setdefault(size, []).append([theirs[call] / ours[call] for call in ("first", "again")])
        print(
            f"  {kind} {size:,}, seed {seed}: bellmark {ours['first']:.3f} s ({ours['again']:.3f} again), "
            f"{' '.join(best)} {theirs['first']:.3f} s ({theirs['again']:.3f}); "
            f"values differ by {abs(ours['values'] - theirs['values']).max():.0e}",
            flush=True,
        )
    medians = {size: np.median(values, axis=0) for size, values in ratios.items()}
    for size, (first, again) in medians.items():
        print(f"  {kind} {size:,}: {first:.1f}x ({again:.1f}x again)", flush=True)
    return list(medians.values())


def sparse():
    """Sparse models, built and solved. Target: 3x the faster peer as a geometric mean, and 1.5x on each."""
    ratios = [ratio for kind in ("random", "grid", "inventory", "queue") for ratio in compare(kind, SPARSE_CASES)]
    first, again = map(statistics.geometric_mean, np.transpose(ratios))
    print(f"  geometric mean {first:.1f}x ({again:.1f}x again)")


def dense():
    """A dense model of 2,000 states. Target: no slower than the faster peer."""
    compare("dense", [(2_000, seed) for seed in range(3)])


def write_table(path, rows, seed):
    states, actions, matrix, rewards, _ = build("random", max(1, rows // 80), seed)
    pairs = np.repeat(np.arange(len(states)), np.diff(matrix.indptr))
    columns = {"s": states[pairs], "a": actions[pairs], "t": matrix.indices, "p": matrix.data, "r": rewards[pairs]}
    query = """select 'state ' || s as state, 'action ' || a as action, 'state ' || t as next_state, p as probability,
        round(r, 4) as reward from columns"""
    with duckdb.connect() as database:
        database.execute("set enable_progress_bar = false")
        database.register("columns", columns)
        database.sql(query).write_csv(str(path))


def cost_of_solving(path):
    return cost_of("solve", path, "--gamma", 0.99)


def tables():
    """`bellmark solve` on a CSV. Targets: 50 rows in under 2 s; 10M rows within 12x the time and memory of 1M."""
    with tempfile.TemporaryDirectory() as folder:
        path, costs = Path(folder, "model.csv"), {}
        lines = (f"{state},{step},{(state + step) % 25},1,{state % 7}\n" for state in range(25) for step in (1, 2))
        path.write_text("state,action,next_state,probability,reward\n" + "".join(lines))
        row("50 rows", [1000 * cost_of_solving(path)[0] for _ in range(3)], " ms")
        for rows in (1_000_000, 10_000_000):
            # In a process of its own, since a child's peak memory starts from its parent's.
            script = f"from benchmarks.exact import write_table; write_table({str(path)!r}, {rows}, 0)"
            subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
            seconds, megabytes = zip(*(cost_of_solving(path) for _ in range(3)), strict=True)
            costs[rows] = np.array([row(f"{rows:,} rows", seconds, " s"), row(f"{rows:,} rows", megabytes, " MB")])
        print("  ratios: time {:.1f}, memory {:.1f}".format(*costs[10_000_000] / costs[1_000_000]))
