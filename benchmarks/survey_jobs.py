"""What the survey times. `{size}` is 1 or 10, so `{size}000` is 1,000 or 10,000, and `{out}` is a new path."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import xlsxwriter

import bellmark as bm
from bellmark.registry import GROUPS
from benchmarks.bandits import write_log
from benchmarks.exact import write_table

SIZES = (1, 10)
METHODS = [
    "policy-iteration",
    "modified-policy-iteration",
    "value-iteration",
    "in-place",
    "prioritised-sweeping",
    "real-time",
    "linear-programming",
    "accelerated",
]
# No default was tuned on these.
WORLDS = {"Linear": ("Acrobot-v1", 10_000), "Deep": ("MountainCar-v0", 1_000), "Games": ("othello", 100)}
WORLDS |= {"Linear policies": WORLDS["Linear"], "Deep policies": ("BipedalWalker-v3", 1_000)}
TABULAR = "FrozenLake8x8-v1", 100_000


class Job(NamedTuple):
    command: str
    python: str
    studio: Callable | None = None
    # If so, the server's first time is left out, as Python's is.
    in_the_server: bool = True


def write_inputs():
    for size in SIZES:
        write_table(f"{size}.csv", 8_000 * size, seed=7)
        write_log(f"log-{size}.csv", 100_000 * size, seed=7)
        table = duckdb.read_csv(f"{size}.csv")
        table.write_parquet(f"{size}.parquet")
        duckdb.sql(f"copy (from '{size}.csv') to '{size}.json' (array true)")
        with xlsxwriter.Workbook(f"{size}.xlsx") as book:
            sheet = book.add_worksheet()
            for number, cells in enumerate([table.columns, *table.fetchall()]):
                sheet.write_row(number, 0, cells)
        for method in ("sarsa", "q-learning"):
            bm.train(method, TABULAR[0], steps=20_000, seeds=3 * size, out=f"{method}-{size}")
            bm.compare(f"{method}-{size}")  # Runs keep their scores, so only the first interface would pay for them.
        bm.train("dqn", "MountainCar-v0", steps=3_000 * size, hidden=(16 * size,), out=f"dqn-{size}")


def training(algorithm, env, steps):
    """`steps` is a power of 10."""

    def in_the_studio(studio, size):
        name = studio.ask("start", {"algorithm": algorithm, "env": env, "budget": {"steps": steps * size}})["name"]
        while studio.ask("run", name=name)["status"] in ("starting", "running"):
            time.sleep(0.1)

    return Job(
        f"train {algorithm} {env} --steps {{size}}{str(steps)[1:]} --out {{out}}",
        f"bm.train({algorithm!r}, {env!r}, steps={steps} * {{size}}, out='{{out}}')",
        in_the_studio,
        in_the_server=False,
    )


def reading(suffix):
    def in_the_studio(studio, size):
        studio.ask("solve", Path(f"{size}.{suffix}").read_bytes(), name=f"model.{suffix}", gamma=0.95)

    command, python = f"solve {{size}}.{suffix} --gamma 0.95", f"bm.solve(bm.MDP.read('{{size}}.{suffix}'), gamma=0.95)"
    return Job(command, python, in_the_studio)


def solving(method):
    return Job(
        f"solve {{size}}.csv --gamma 0.95 --method {method}",
        f"bm.solve(bm.MDP.read('{{size}}.csv'), gamma=0.95, method={method!r})",
    )


def comparing(studio, size):
    studio.ask("compare", {"runs": [str(run) for run in Path().glob(f"*-{size}/seed-*")]})


def watching(studio, size):
    for seed in range(size):
        assert studio.send("api/episode", {"name": "dqn-1", "seed": seed})[0] == 200


def searching(studio, size):
    studio.ask("play/search", {"game": "othello", "player": "mcts", "simulations": 2_000 * size})


OTHERS = {
    "eval": Job("eval dqn-1 --episodes {size}00", "bm.evaluate(bm.load('dqn-1'), episodes={size}00)"),
    "plot": Job(
        "plot dqn-{size} --out {out}.png",
        "bm.plot('dqn-{size}', out='{out}.png')",
        lambda studio, size: studio.ask("curves", name=f"dqn-{size}"),
    ),
    "watch": Job(
        "watch dqn-1 --episodes {size} --out {out}.mp4",
        "bm.watch(bm.load('dqn-1'), episodes={size}, out='{out}.mp4')",
        watching,
    ),
    "compare": Job(
        "compare sarsa-{size} q-learning-{size} --out {out}.html",
        "bm.compare(['sarsa-{size}', 'q-learning-{size}'], out='{out}.html')",
        comparing,
    ),
    "export": Job("export dqn-{size} --out {out}.onnx", "bm.export('dqn-{size}', '{out}.onnx')"),
    "sweep": Job(
        "sweep --algorithms sarsa --envs FrozenLake8x8-v1 --seeds {size} --steps 100000 --out {out}",
        "bm.sweep(algorithms=['sarsa'], envs=['FrozenLake8x8-v1'], seeds={size}, steps=100000, out='{out}')",
    ),
    "tune": Job(
        "tune sarsa FrozenLake8x8-v1 --trials {size} --steps 100000 --out {out}",
        "bm.tune('sarsa', 'FrozenLake8x8-v1', trials={size}, steps=100000, out='{out}')",
    ),
    "arena": Job(
        "arena mcts:{size}00 random --game othello --games 10",
        "bm.arena('mcts:{size}00', 'random', game='othello', games=10)",
        searching,
    ),
    "bandit simulate": Job(
        "bandit simulate ucb1 thompson --arms bernoulli:0.3,0.35,0.2 --steps {size}000",
        "bm.simulate_bandits(['ucb1', 'thompson'], arms='bernoulli:0.3,0.35,0.2', steps={size}000)",
    ),
    "bandit evaluate": Job(
        "bandit evaluate log-{size}.csv --policy linucb --context age device",
        "bm.evaluate_log('log-{size}.csv', policy='linucb', context=['age', 'device'])",
    ),
}


def jobs():
    found = {f"read {suffix}": reading(suffix) for suffix in ("csv", "xlsx", "parquet", "json")}
    found |= {f"solve {method}": solving(method) for method in METHODS} | OTHERS
    for group, names in GROUPS.items():
        found |= {f"train {name}": training(name, *WORLDS.get(group, TABULAR)) for name in names}
    return found
