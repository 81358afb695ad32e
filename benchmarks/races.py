"""The two races against Stable-Baselines3, SBX and Rejax: to a score, and through a number of steps."""

import math

from benchmarks.harness import peer, rate_after, row, trained

SEEDS = range(3)
LIBRARIES = {"sb3": "Stable-Baselines3", "sbx": "SBX", "rejax": "Rejax"}
# A peer is stopped at this multiple of our median, or after this many seconds if that is later.
PATIENCE, LEAST_WAIT = 4, 45


def warm_up(algorithm, env, *flags):
    """A first run may spend all its time on PyTorch's build, and a second on Numba's."""
    for _ in range(3):
        with trained(env, *flags, "--steps", 10_000_000, "--minutes", 0.1, algorithm=algorithm) as run:
            if run["metrics"].get("updates", 0) > 1:
                return


def race_to(algorithm, env, goal, peers, patience=PATIENCE, least_wait=LEAST_WAIT):
    """Each of `peers` is a library and its algorithm, as in "sb3 ppo"."""
    warm_up(algorithm, env)
    times = []
    for seed in SEEDS:
        with trained(env, "--until", goal, "--seed", seed, algorithm=algorithm) as run:
            times.append(run["wall"])
    limit = max(least_wait, patience * row(f"{env} {goal}, bellmark {algorithm}", times, " s"))
    for library, theirs in map(str.split, peers):
        command = ("rejax_until.py", theirs) if library == "rejax" else ("zoo.py", library, theirs, "until")
        if library != "sb3":
            peer(*command, env, -1e9, 0)  # Warms its caches.
        results = [peer(*command, env, goal, seed, limit=limit) for seed in SEEDS]
        times = [result["wall"] if result and result["passed"] else math.inf for result in results]
        row(f"{env} {goal}, {LIBRARIES[library]} {theirs}, stopped at {limit:.0f} s", times, " s")


def race_of_steps(algorithm, env, steps, ours):
    """`ours` has the flags of each way to run rl-zoo's settings."""
    for flags in ours.values():
        warm_up(algorithm, env, *flags.split())
    peer("zoo.py", "sbx", algorithm, "until", env, -1e9, 0)
    runs = {name: [] for name in (*ours, "Stable-Baselines3", "SBX")}
    for seed in SEEDS:
        for name, flags in ours.items():
            with trained(env, *flags.split(), "--steps", steps, "--seed", seed, algorithm=algorithm) as run:
                runs[name].append(run | {"rate": rate_after(run, 2_000)})
        for library in ("sb3", "sbx"):
            runs[LIBRARIES[library]].append(peer("zoo.py", library, algorithm, "rate", env, steps, seed))
    for name, results in runs.items():
        row(f"{algorithm}, {name}, whole process", [steps / result["wall"] for result in results])
        row(f"{algorithm}, {name}, after warm-up", [result["rate"] for result in results])
