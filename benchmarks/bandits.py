"""Bandits, beside vectorised NumPy, MABWiser and Vowpal Wabbit's estimators."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

import bellmark as bm
from benchmarks.harness import ROOT, bellmark, cost_of, peer, row

SEEDS = range(3)
RUNS, STEPS, ARMS = 2_000, 1_000, 10
# MABWiser would take minutes for them all, and its time is in proportion to the runs.
MABWISER_RUNS = 40
CONTEXT = ("age", "country", "device")


def seconds_of(function, *arguments, **settings):
    began = time.perf_counter()
    result = function(*arguments, **settings)
    return time.perf_counter() - began, result


def vectorised(rule, seed):
    """The testbed with every run in one array, and the same curves as ours."""
    rng, runs = np.random.default_rng(seed), np.arange(RUNS) * ARMS
    means = rng.normal(size=(RUNS, ARMS))
    values, counts, best = np.zeros((RUNS, ARMS)), np.zeros((RUNS, ARMS)), means.max(1)
    regret, curve, shares = np.zeros(RUNS), [], []
    for step in range(STEPS):
        if rule == "epsilon-greedy":
            arms = np.where(rng.random(RUNS) < 0.1, rng.integers(ARMS, size=RUNS), values.argmax(1))
        else:
            arms = step if step < ARMS else (values + 2 * np.sqrt(np.log(step) / counts)).argmax(1)
        cells = runs + arms
        pulled, old, count = means.ravel()[cells], values.ravel()[cells], counts.ravel()[cells] + 1
        counts.ravel()[cells], values.ravel()[cells] = count, old + (pulled + rng.standard_normal(RUNS) - old) / count
        regret += best - pulled
        shares.append((pulled == best).mean())
        if step % 10 == 9:
            curve.append((regret.mean(), regret.std()))
    return curve[-1][0]


def testbed():
    """2,000 runs of 1,000 steps on 10 arms. Targets: 3x NumPy vectorised over the runs, and 100x MABWiser."""
    for rule in ("epsilon-greedy", "ucb"):
        bm.simulate_bandits(rule, runs=10)
        times, regrets = ({"bellmark": [], "NumPy": [], "MABWiser": []} for _ in range(2))
        for seed in SEEDS:
            ours, result = seconds_of(bm.simulate_bandits, rule, runs=RUNS, steps=STEPS, seed=seed)
            theirs = peer("mab.py", "testbed", rule, MABWISER_RUNS, seed)
            scaled = theirs["seconds"] * RUNS / MABWISER_RUNS, theirs["regret"]
            for name, (seconds, regret) in zip(
                times, [(ours, result[rule].mean), seconds_of(vectorised, rule, seed), scaled], strict=True
            ):
                times[name].append(1_000 * seconds)
                regrets[name].append(regret)
        for name in times:
            row(f"{rule}, {name} (regret {np.mean(regrets[name]):.0f})", times[name], " ms")
        runs = (bellmark("bandit", "simulate", rule, "--runs", RUNS, "--seed", seed) for seed in SEEDS)
        row(f"{rule}, the whole command", [1_000 * run["wall"] for run in runs], " ms")


def live():
    """Microseconds for one choice and its update, with 10 arms. Target: 5x MABWiser."""
    for rule, features in (
        ("epsilon-greedy", 0),
        ("ucb1", 0),
        ("thompson", 0),
        ("linucb", 10),
        ("linear-thompson", 10),
    ):
        ours, theirs = [], []
        for seed in SEEDS:
            rng, bandit = np.random.default_rng(seed), bm.Bandit(rule, ARMS, seed=seed)
            rewards = rng.integers(2, size=20_000).tolist()
            contexts = rng.normal(size=(len(rewards), features)) if features else [None] * len(rewards)
            began = time.perf_counter()
            for reward, context in zip(rewards, contexts, strict=True):
                bandit.update(bandit.choose(context), reward)
            ours.append(1e6 * (time.perf_counter() - began) / len(rewards))
            theirs.append(peer("mab.py", "live", rule, features, seed)["microseconds"])
        print(f"  {rule}: {row('MABWiser', theirs, ' us') / row('bellmark', ours, ' us'):.1f}x", flush=True)


def confounded(rows, seed):
    """Five arms, and a logger that leans by the same age and device as the clicks do."""
    rng = np.random.default_rng(seed)
    age, country, device = rng.integers(18, 80, rows), rng.integers(20, size=rows), rng.integers(3, size=rows)
    favourite = (age // 20 + device) % 5
    arm = np.where(rng.random(rows) < 0.4, rng.integers(5, size=rows), favourite)
    reward = rng.random(rows) < 0.02 + age / 1_000 + 0.05 * (arm == device)
    propensity = np.where(arm == favourite, 0.68, 0.08)
    columns = {"arm": arm, "reward": reward.astype(int), "propensity": propensity, "rule": device}
    return columns | {"age": age, "country": country, "device": device}


def write_log(path, rows, seed):
    query = """select 'banner ' || arm as arm, reward, propensity, 'banner ' || rule as rule, age,
        'land ' || country as country, ['phone', 'tablet', 'desk'][device + 1] as device from columns"""
    with duckdb.connect() as database:
        database.execute("set enable_progress_bar = false")
        database.register("columns", confounded(rows, seed))
        database.sql(query).write_csv(str(path))


def estimates():
    """IPS, its interval and self-normalised IPS on one log. Target: Vowpal Wabbit's figures, in half its time."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for rows in (10_000, 1_000_000):
            times, differences = {}, []
            for seed in SEEDS:
                write_log(path, rows, seed)
                ours, theirs = (
                    bellmark("bandit", "evaluate", path, "--policy", "column:rule"),
                    peer("vw_estimates.py", path),
                )
                columns = confounded(rows, seed)
                bm.evaluate_log(columns, "uniform")  # Its imports.
                measured = {
                    "bellmark, in memory": seconds_of(bm.evaluate_log, columns, "column:rule")[0],
                    "Vowpal Wabbit, in memory": theirs["seconds"],
                    "bellmark, whole process": ours["wall"],
                    "Vowpal Wabbit, whole process": theirs["wall"],
                }
                for name, seconds in measured.items():
                    times.setdefault(name, []).append(1_000 * seconds)
                ips, snips = (ours["estimates"][name] for name in ("ips", "snips"))
                figures = np.array([theirs["ips"], theirs["snips"], *theirs["interval"]])
                differences.append(abs(figures - [ips["value"], snips["value"], *ips["interval"]]))
            for name, values in times.items():
                row(f"{rows:,} rows, {name}", values, " ms")
            print(f"  largest differences in IPS, SNIPS and the interval's ends: {np.max(differences, 0)}", flush=True)


def logs():
    """`bandit evaluate` with three context columns. Targets: 10M rows in 30 s, and within 12x the cost of 1M."""
    with tempfile.TemporaryDirectory() as folder:
        path, costs = Path(folder, "log.csv"), []
        for rows in (1_000_000, 10_000_000):
            # In a process of its own, since a child's peak memory starts from its parent's.
            script = f"from benchmarks.bandits import write_log; write_log({str(path)!r}, {rows}, 0)"
            subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
            words = ("bandit", "evaluate", path, "--policy", "column:rule", "--context", *CONTEXT)
            seconds, megabytes = zip(*(cost_of(*words) for _ in range(3)), strict=True)
            costs.append(np.array([row(f"{rows:,} rows", seconds, " s"), row(f"{rows:,} rows", megabytes, " MB")]))
        print("  ratios: time {:.1f}, memory {:.1f}".format(*costs[1] / costs[0]))
