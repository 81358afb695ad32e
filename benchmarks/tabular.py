"""Tables and linear weights, beside a plain loop and MushroomRL."""

import math
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import bellmark as bm
from benchmarks.harness import bellmark, peer, row, trained

SEEDS = range(5)
EPSILON, STEP_SIZE, GAMMA = 0.1, 0.1, 0.99
WORLDS = [
    f"bellmark/{name}-v0" for name in ("SimpleGrid", "WindyGrid", "GustyGrid", "CliffGrid", "LargeGrid", "DynaMaze")
]


def plain_loop(steps, seed):
    env, rng, table = gym.make("Taxi-v4"), np.random.default_rng(seed), np.zeros((500, 6))
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = int(rng.integers(6) if rng.random() < EPSILON else table[state].argmax())
        following, reward, terminated, truncated, _ = env.step(action)
        target = reward if terminated else reward + GAMMA * table[following].max()
        table[state, action] += STEP_SIZE * (target - table[state, action])
        state = env.reset()[0] if terminated or truncated else following


def rate(function, steps, *arguments, **settings):
    began = time.perf_counter()
    function(*arguments, steps=steps, **settings)
    return steps / (time.perf_counter() - began)


def taxi():
    """Steps a second of Q-learning on Taxi. Targets: compiled 200x a plain loop, and the Python path no slower."""
    ours = ("q-learning", "Taxi-v4")
    same = {"epsilon": EPSILON, "step_size": STEP_SIZE}
    ways = {
        "plain loop": lambda steps, seed: rate(plain_loop, steps, seed=seed),
        "Python path": lambda steps, seed: rate(bm.train, steps, *ours, seed=seed, compiled=False, **same),
        "compiled": lambda steps, seed: rate(bm.train, 100 * steps, *ours, seed=seed, **same),
        "compiled, default settings": lambda steps, seed: rate(bm.train, 100 * steps, *ours, seed=seed),
    }
    for way in ways.values():
        way(100_000, 99)
    rates = np.array([[way(500_000, seed) for way in ways.values()] for seed in SEEDS]).T
    for name, values in zip(ways, rates, strict=True):
        row(name, values)
    for name, values in list(zip(ways, rates, strict=True))[1:]:
        row(f"{name}, in % of the plain loop just before it", 100 * values / rates[0])


def traces():
    """Nanoseconds for a step of a trace learner, after set-up. Target: it follows the live traces, not the table."""
    for algorithm in ("td-lambda", "sarsa-lambda"):
        for size in (1_000, 1_000_000):
            costs, settings = [], {"env_args": {"size": size}, "check": False, "initial_value": 0.5}
            bm.train(algorithm, "bellmark/RandomWalk-v0", steps=1, **settings)
            for seed in SEEDS:
                few, many = (
                    steps / rate(bm.train, steps, algorithm, "bellmark/RandomWalk-v0", seed=seed, **settings)
                    for steps in (1, 10_000_000)
                )
                costs.append(100 * (many - few))
            row(f"{algorithm}, {size:,} states", costs, " ns")


def car():
    """Seconds until linear Sarsa(lambda) averages -110 on mountain car. Target: a fifth of MushroomRL's."""
    with trained("MountainCar-v0", "--steps", 1_000, "--until", 0, algorithm="linear-sarsa"):
        peer("mushroom.py", "example", -1e9, 0)
    times = {"bellmark": [], "example": [], "ours": []}
    for seed in SEEDS:
        with trained("MountainCar-v0", "--until", -110, "--seed", seed, algorithm="linear-sarsa") as run:
            times["bellmark"].append(run["wall"])
        for settings in ("example", "ours"):
            result = peer("mushroom.py", settings, -110, seed, limit=40)
            times[settings].append(result["wall"] if result else math.inf)
    row("bellmark", times["bellmark"], " s")
    row("MushroomRL with its example's settings, stopped at 40 s", times["example"], " s")
    row("MushroomRL with our tiles and step size, stopped at 40 s", times["ours"], " s")


def cliff():
    """Seconds for 100 seeds of Sarsa on the cliff, 500 episodes each, with the plot. Target: under 5."""
    times = []
    for _ in range(1 + len(SEEDS)):
        with tempfile.TemporaryDirectory() as folder:
            words = ["--epsilon", 0.1, "--step-size", 0.5, "--episodes", 500, "--seeds", 100, "--out", folder]
            run = bellmark("train", "sarsa", "bellmark/CliffGrid-v0", *words, "--plot", Path(folder, "cliff.png"))
            times.append(run["wall"])
    row("whole process", times[1:], " s")


def defaults(algorithms=("sarsa", "sarsa-lambda", "q-learning", "dyna-q")):
    """Of 100 seeds on default settings, those whose greedy policy is within 1% of the optimum. Target: 95."""
    for algorithm in algorithms:
        for env in (*WORLDS, "FrozenLake-v1", "Taxi-v4"):
            with trained(env, "--seeds", 100, algorithm=algorithm) as group:
                runs = group["runs"]
            gaps = [
                abs(run["metrics"].get("greedy_value", math.inf) / run["metrics"]["optimal_value"] - 1) for run in runs
            ]
            missed = [seed for seed, gap in enumerate(gaps) if gap > 0.01]
            seconds = [run["seconds"] for run in runs]
            print(
                f"  {algorithm} on {env}: {100 - len(missed)}, missing seeds {missed}; "
                f"median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s",
                flush=True,
            )
