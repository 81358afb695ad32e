"""Seeded nonsense for each parser of ours. It must be taken, or refused with a clear error."""

import copy
import random
import resource
import shutil
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import gymnasium as gym
import psutil
import pytest
from frozen import RUNS, SETS, behaviour

import bellmark as bm
from bellmark.core.agent_file import AgentRecord
from bellmark.matches.brain import Brain

ODD_TEXT = [
    "",
    " ",
    "\t",
    "\r\n",
    "\0",
    "-",
    "+",
    ".",
    ",",
    "−",
    "٣",
    "²",
    "é",
    "\ufeff",
    "nan",
    "1e999",
    "9" * 30,
    "9" * 5_000,
]
ODD_VALUES = [None, True, -1, 0, 0.5, 10**12, 1e308, "", "x", [], [[]], [10**9, 10**9], {}, {"x": 1}]
FROZEN = SETS / "v1"


@contextmanager
def capped(case):
    """At 30 seconds, which allows for compiling, and 2 GB more memory."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31, limits[1]))
    handler = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"{case!r:.300} took too long"))
    signal.alarm(30)
    try:
        with suppress(bm.BellmarkError):
            yield
    except Exception as error:
        error.add_note(f"{case!r:.300}")
        raise
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def nonsense(rng, words, most):
    return "".join(rng.choice(ODD_TEXT if rng.random() < 0.08 else words) for _ in range(rng.randint(1, most)))


def places(tree, path=()):
    yield path
    for key in tree if isinstance(tree, dict) else range(min(len(tree), 2)) if isinstance(tree, list) else ():
        yield from places(tree[key], (*path, key))


def test_text_maps():
    rng, taken = random.Random(0), 0
    for _ in range(1_000):
        rows = [nonsense(rng, ["S ", ". ", "# ", "G ", "X ", "C ", "-5 ", "G+1 ", "s "], 3) for _ in range(2)]
        with capped(rows):
            env = gym.make("bellmark/Grid-v0", map=rows, disable_env_checker=True)
            assert env.reset(seed=0)[0] in env.observation_space and env.step(1)[0] in env.observation_space
            taken += 1
    assert taken > 50


@pytest.mark.parametrize("name", ["tictactoe", "connect4", "othello"])
def test_moves(name):
    rng, position, taken = random.Random(0), bm.game(name).start(), 0
    for _ in range(2_000):
        move = (
            rng.choice(ODD_VALUES)
            if rng.random() < 0.1
            else rng.choice(["", *"abcdEfgh"]) + nonsense(rng, "12345678", 1)
        )
        with capped(move):
            after = position.play(move)
            assert after.moves[-1] in position.legal_moves
            position, taken = after if after.result is None else position.game.start(), taken + 1
    assert taken > 10


def test_the_gomocup_protocol():
    def open_player(columns, rows, exact):
        player = bm.player("random", game := bm.game(f"gomoku:{columns}x{rows}x5"))
        return type("Quick", (), {"game": game, "choose": lambda _, position, seconds: player.choose(position)})()

    rng = random.Random(0)
    commands = [
        "START ",
        "RECTSTART ",
        "TURN ",
        "TURN ",
        "TAKEBACK ",
        "BEGIN",
        "BOARD",
        "DONE",
        "RESTART",
        "INFO rule ",
        "",
    ]
    lines = [
        rng.choice(commands) + nonsense(rng, ["1,", "2,", "1", "6", "0"], 2) * (rng.random() < 0.7)
        for _ in range(5_000)
    ]
    with capped("the protocol"):
        answers = list(Brain(open_player, lambda: 0).serve(iter(lines)))
    kinds = {answer.split()[0] if answer[0].isalpha() else "move" for answer in answers}
    assert kinds == {"OK", "ERROR", "UNKNOWN", "move"} and not any("\n" in answer for answer in answers)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(path.stem for path in FROZEN.glob("*.safetensors")))
def test_agent_metadata(name):
    record, rng = AgentRecord.read(FROZEN / f"{name}.safetensors"), random.Random(0)
    cases = [(path, value) for path in list(places(record.description))[1:] for value in ODD_VALUES]
    behaviour(bm.load(FROZEN / f"{name}.safetensors"))
    for path, value in rng.sample(cases, 60):
        part = description = copy.deepcopy(record.description)
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = value
        AgentRecord(description, record.tensors).write(Path("odd.safetensors"))
        with capped((path, value)):
            agent = bm.load("odd.safetensors")
            assert repr(agent)


@pytest.mark.parametrize("name", ["dqn", "dyna"])
def test_each_file_of_a_run_cut_short(name):
    algorithm, env, settings = RUNS[name]
    longer = settings | {"steps": settings["steps"] + 200}
    expected = behaviour(bm.train(algorithm, env, **longer, out=shutil.copytree(FROZEN / name, "whole")))
    for file in (path.relative_to(FROZEN / name) for path in (FROZEN / name).rglob("*.*")):
        for share in (0, 0.5):
            run = Path(shutil.copytree(FROZEN / name, f"{file.name}-{share}"))
            content = (run / file).read_bytes()
            (run / file).write_bytes(content[: int(share * len(content))])
            before = {path: path.read_bytes() for path in run.rglob("*.*")}
            try:
                assert behaviour(bm.train(algorithm, env, **longer, out=run)) == expected
            except bm.BellmarkError as error:
                assert file.name in str(error)
                assert all(path.read_bytes() == held for path, held in before.items())
