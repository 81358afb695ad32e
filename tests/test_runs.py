import errno
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import probes
import pytest
from probes import Drift, Forbidden, OneState, weights, weights_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bellmark as bm
from bellmark.core import machine
from bellmark.core.agent_file import AgentRecord
from bellmark.core.fingerprints import code_digest, data_digest
from bellmark.core.protocols import Ring, Trial
from bellmark.reports import clips
from bellmark.runs import checkpoint
from bellmark.runs.metrics import read_metrics
from bellmark.runs.selection import Selection

RUN = Path("run")
FROZEN = Path(__file__).with_name("formats") / "v1"
DRIFT = f"{probes.FILE}:Drift"
PLANT = "import probes\n\ndef Plant():\n    from parts import LENGTH\n    return probes.Drift(length=1 * LENGTH)\n"


def test_a_run_folder_holds_what_the_manual_says():
    agent = bm.train("dqn", Drift, steps=1500, evaluate_every=500, evaluation_episodes=2, out=RUN)
    names = {path.name for path in RUN.iterdir()} - {".lock"}
    assert names == {"settings.json", "metrics.jsonl", "agent.safetensors", "last.safetensors", "checkpoint"}
    settings = json.loads((RUN / "settings.json").read_text())
    assert settings["versions"]["bellmark"] == bm.__version__
    assert not {"auto", None} & {settings["resolved"]["settings"][key] for key in ("execution", "workers", "threads")}
    lines = read_metrics(RUN)
    assert all({"steps", "seconds"} <= line.keys() for line in lines)
    best = max((line["evaluation_return"], line["steps"]) for line in lines if "evaluation_return" in line)
    assert (agent.steps, bm.load(RUN / "last.safetensors").steps) == (best[1], 1500)
    assert weights_of(agent) == weights(RUN / "agent.safetensors")


def test_repeating_a_command_continues_and_a_larger_budget_extends(command):
    first, again, longer = (command("train", "dqn", DRIFT, "--steps", n, "--json").json for n in (300, 300, 500))
    assert [(run["resumed_from"], run["steps"]) for run in (first, again, longer)] == [(0, 300), (300, 300), (300, 500)]
    assert first["out"] == again["out"] == longer["out"]
    assert first["seconds"] == again["seconds"] < longer["seconds"]
    rates = [line["learning_rate"] for line in read_metrics(Path(first["out"])) if line["steps"] > 300]
    assert rates == pytest.approx([bm.DQN().learning_rate * bm.DQN().final_rate_share] * 2)


def test_each_budget_stops_the_run():
    assert bm.train("dqn", OneState, episodes=20, steps=10_000).steps == 200
    bm.train("dqn", Drift, minutes=0.02, out=RUN, evaluate_every=0)
    totals = AgentRecord.read(RUN / "last.safetensors").description["run"]["totals"]
    assert totals["seconds"] >= 1.2
    assert bm.train("dqn", Drift, minutes=0.02, out=RUN, evaluate_every=0).steps == totals["steps"]


def test_until_stops_with_the_weights_that_passed(command):
    words = (
        "train",
        "dqn",
        f"{probes.FILE}:Forbidden",
        "--until",
        11,
        "--steps",
        9000,
        "--evaluate-every",
        200,
        "--json",
    )
    result = command(*words).json
    last = read_metrics(Path(result["out"]))[-1]
    assert (result["stopped_by"], last["confirming_return"]) == ("until", 11)
    assert result["agent_steps"] == result["steps"] == last["steps"] < 9000
    assert bm.evaluate(result["out"], Forbidden).mean == 11
    assert command(*words).json["steps"] == result["steps"]


class Scripted:
    """A learner whose evaluations score as told."""

    steps = 0

    def evaluate(self, episodes, seed, full_length, abandon):
        return Trial([self.confirmed if full_length else self.score] * episodes, cost=30, longest=1, cut_short=False)

    def record(self):
        return AgentRecord({"steps": self.steps}, {})


def test_selection_keeps_the_latest_best_and_a_lucky_screen_does_not_pass():
    learner, selection = Scripted(), Selection(bm.DQN(evaluate_every=100), seed=0)
    chosen = []
    for learner.steps, learner.score, learner.confirmed in [(1, 5, 0), (2, 9, 0), (3, 9, 0), (4, 3, 0), (5, 8, 8.5)]:
        selection.evaluate(learner, 8, lambda: False, lambda: False)
        chosen.append((selection.best.description["steps"], selection.passed))
    assert chosen == [(1, None), (2, None), (3, None), (3, None), (5, 8.5)]
    assert selection.due_at == 5 + 10 * 30


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"gamma": 0.5}, "gamma was not given and is now 0.5"),
        ({"preset": "image"}, "preset was not given"),
        ({"env": OneState()}, "environment name"),
        ({"env": Drift(length=5)}, "length was 37 and is now 5"),
    ],
)
def test_another_run_in_the_same_folder_is_refused(change, message):
    bm.train("dqn", Drift(), steps=50, out=RUN)
    before = weights(RUN / "last.safetensors")
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("dqn", **({"env": Drift(), "steps": 100, "out": RUN} | change))
    assert weights(RUN / "last.safetensors") == before


@pytest.mark.parametrize("edited", ["plant.py", "parts.py"])
def test_an_edit_refuses_the_old_folder_and_runs_in_a_new_one(command, edited, monkeypatch):
    monkeypatch.delitem(sys.modules, "parts", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("plant.py").write_text(PLANT)
    Path("parts.py").write_text("LENGTH = 1\n")
    words = ("train", "dqn", "plant.py:Plant", "--steps", 60, "--json")
    old = command(*words).json
    Path(edited).write_text(Path(edited).read_text().replace("1", "2"))
    assert "has been edited" in command(*words, "--out", old["out"]).complaint
    new = command(*words).json
    assert (new["out"] != old["out"], old["episodes"], new["episodes"]) == (True, 60, 30)


NOTEBOOK = """
def pay():
    return 1.0
class Base(OneState):
    def step(self, action):
        return self.observation_space.low, pay() * 3, False, True, {}
class Mine(Base):
    pass
"""


@pytest.mark.parametrize("edit", [("1.0", "2.0"), ("* 3", "* 4")])
def test_a_class_with_no_file_is_known_by_its_code_its_bases_and_its_helpers(edit):
    def typed(text):
        names = {"OneState": OneState, "__name__": "notebook"}
        exec(text, names)
        return names["Mine"]

    for steps in (10, 20):
        assert bm.train("dqn", typed(NOTEBOOK), steps=steps, out=RUN).steps == steps
    with pytest.raises(bm.BellmarkError, match="has been edited"):
        bm.train("dqn", typed(NOTEBOOK.replace(*edit)), steps=30, out=RUN)


@pytest.mark.parametrize(
    ("module", "edit", "same"),
    [
        ("__main__", ("steps = 10", "steps = 20"), True),
        ("__main__", ("GRAVITY = 9", "GRAVITY = 1"), False),
        ("__main__", ("mass = 2", "mass = 3"), False),
        ("plant", ("steps = 10", "steps = 20"), False),
        ("plant", ("\nsteps", "\n# A comment.\nsteps"), True),
    ],
)
def test_a_script_may_change_its_budget_but_not_its_constants(module, edit, same):
    text = "GRAVITY = 9\nclass Plant:\n  mass = 2\n  def step(self):\n    return GRAVITY * self.steps\nsteps = 10\n"
    digests = []
    for file, source in (("old.py", text), ("new.py", text.replace(*edit))):
        Path(file).write_text(source)
        digests.append(code_digest(runpy.run_path(str(Path(file).resolve()), run_name=module)["Plant"]))
    assert (digests[0] == digests[1]) == same


SENT = """
import subprocess, sys
from dataclasses import dataclass
from typing import NamedTuple
from bellmark.core.by_value import pickled
from bellmark.core.fingerprints import code_digest

GRAVITY = 9
@dataclass
class Limits:
    top: float = 1.0
class Place(NamedTuple):
    x: int
class Plant:
    mass: int = 2
    def step(self):
        return GRAVITY, Limits(), Place(1)

print(code_digest(Plant), flush=True)
worker = "import pickle, sys, bellmark.core.fingerprints as f; print(f.code_digest(pickle.load(sys.stdin.buffer)))"
subprocess.run([sys.executable, "-c", worker], input=pickled(Plant))
"""
AS_A_CELL = f"""
import linecache
linecache.cache["cell.py"] = 0, None, {SENT!r}.splitlines(True), "cell.py"
exec(compile({SENT!r}, "cell.py", "exec"))
"""


@pytest.mark.parametrize("words", [["script.py"], ["-c", SENT], ["-c", AS_A_CELL]], ids=["script", "typed", "cell"])
def test_code_has_the_same_digest_in_a_worker(words):
    Path("script.py").write_text(SENT)
    here, there = subprocess.check_output([sys.executable, *words]).split()
    assert here == there


def test_a_lambda_is_not_known_by_the_budget_on_its_line():
    bm.train("dqn", lambda: Drift(length=4), steps=10, out=RUN)
    assert bm.train("dqn", lambda: Drift(length=4), steps=20, out=RUN).steps == 20
    with pytest.raises(bm.BellmarkError, match="another run"):
        bm.train("dqn", lambda: Drift(length=5), steps=30, out=RUN)


def test_a_lambda_is_known_by_its_slices():
    assert (
        code_digest(lambda seen: seen[:2]) == code_digest(lambda seen: seen[:2]) != code_digest(lambda seen: seen[:3])
    )


class Configured(Drift):
    def __init__(self, config=0, goal=None):
        super().__init__()
        self.goal = np.random.default_rng().random() if goal is None else goal


@pytest.mark.parametrize(
    ("make", "other"),
    [
        (lambda: {"config": SimpleNamespace(rate=1)}, {"config": SimpleNamespace(rate=-5)}),
        (lambda: {"config": np.array([np.nan, 1])}, {"config": np.array([np.nan, 2])}),
        (lambda: {"config": {Path("a")}}, {"config": {Path("b")}}),
        (dict, {"config": None}),
    ],
)
def test_arguments_of_any_kind_identify_a_run_and_random_attributes_do_not(make, other):
    for steps in (10, 20):
        assert bm.train("dqn", Configured, env_args=make(), steps=steps, out=RUN).steps == steps
    with pytest.raises(bm.BellmarkError, match="arguments config"):
        bm.train("dqn", Configured, env_args=other, steps=30, out=RUN)


def test_a_run_that_failed_before_saving_does_not_hold_its_folder():
    with pytest.raises(bm.BellmarkError, match="NaN"):
        bm.train("dqn", OneState(reward=np.nan), steps=50, out=RUN)
    assert bm.train("dqn", OneState(), steps=50, out=RUN).steps == 50


def test_a_score_from_cut_episodes_never_beats_one_from_whole_episodes():
    agent = bm.train("dqn", OneState(limit=1200, reward=-1), steps=12_500, until=0, update_every=500, out=RUN)
    scores = [line["evaluation_return"] for line in read_metrics(RUN) if "evaluation_return" in line]
    assert (scores, agent.steps) == ([-1000, -1200], 12_500)


def test_a_short_run_of_long_episodes_spends_nothing_on_evaluation():
    bm.train("dqn", OneState(limit=400), steps=5000, update_every=500, out=RUN)
    assert not any("evaluation_return" in line for line in read_metrics(RUN))


def test_a_short_budget_of_any_kind_leaves_time_to_learn(capfd):
    bm.train("dqn", OneState, episodes=50, out=RUN)
    last = read_metrics(RUN)[-1]
    assert last["updates"] > 0
    assert last["epsilon"] == pytest.approx(bm.DQN().epsilon_end)
    bm.train("dqn", OneState, episodes=50, warmup_steps=1000)
    assert "ran out before the first update" in capfd.readouterr().err


def test_a_new_run_starts_from_anothers_weights():
    source = bm.train("dqn", Drift, steps=500, hidden=8, out=RUN)
    follower = bm.train("dqn", Drift, steps=10, warmup_steps=100, seed=3, start_from=RUN)
    assert weights_of(follower) == weights_of(source)
    with pytest.raises(bm.BellmarkError, match="do not fit"):
        bm.train("dqn", Drift, steps=10, hidden=9, start_from=RUN)
    with pytest.raises(bm.BellmarkError, match="observation_space"):
        bm.train("dqn", OneState, steps=10, start_from=RUN)


def test_a_run_without_its_checkpoint_is_never_trained_over():
    agent = bm.train("dqn", Drift, steps=100, out=RUN, discard_checkpoint=True)
    assert not (RUN / "checkpoint").exists()
    assert weights_of(bm.train("dqn", Drift, steps=100, out=RUN)) == weights_of(agent)
    with pytest.raises(bm.BellmarkError, match="no checkpoint"):
        bm.train("dqn", Drift, steps=200, out=RUN)
    (RUN / "last.safetensors").unlink()
    with pytest.raises(bm.BellmarkError, match="no checkpoint"):
        bm.train("dqn", Drift, steps=200, out=RUN)
    assert weights(RUN / "agent.safetensors") == weights_of(agent)


@pytest.mark.parametrize("name", ["settings.json", "metrics.jsonl", "agent.safetensors"])
def test_someone_elses_files_are_left_alone(name):
    RUN.mkdir()
    (RUN / name).write_text('{"mine": 1}')
    with pytest.raises(bm.BellmarkError, match=name):
        bm.train("dqn", Drift, steps=10, out=RUN)
    assert (RUN / name).read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    "pattern", ["settings.json", "checkpoint/manifest.json", "checkpoint/state*", "checkpoint/replay*"]
)
def test_a_damaged_file_is_named_and_nothing_is_overwritten(pattern):
    bm.train("dqn", Drift, steps=100, out=RUN)
    (path,) = RUN.glob(pattern)
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    with pytest.raises(bm.BellmarkError, match=f"{path.name} is damaged"):
        bm.train("dqn", Drift, steps=200, out=RUN)
    path.write_bytes(whole)
    assert bm.train("dqn", Drift, steps=200, out=RUN).steps == 200


@pytest.mark.parametrize("name", ["agent.safetensors", "last.safetensors"])
def test_the_checkpoint_restores_a_damaged_agent_file(name):
    bm.train("dqn", Drift, steps=100, out=RUN)
    before = weights(RUN / name)
    (RUN / name).write_bytes(b"")
    bm.train("dqn", Drift, steps=100, out=RUN)
    assert weights(RUN / name) == before


def test_tensorboard_gets_every_point_once():
    bm.train("dqn", Drift, steps=200, out=RUN)
    for steps in (400, 600):
        bm.train("dqn", Drift, steps=steps, out=RUN, tensorboard=True)
    events = EventAccumulator(str(RUN / "tensorboard"), size_guidance={"tensors": 0}).Reload()
    assert [event.step for event in events.Tensors("epsilon")] == [100, 200, 300, 400, 500, 600]


def test_a_checkpoint_gives_back_what_it_was_given():
    state = {"a": [1, 2**100, (0.1, None)], "keys": {1: "x", (2, 3): True}, "$array": "text", "n": np.float32(0.1)}
    checkpoint.Checkpoint(RUN).save(state | {"strided": np.arange(6).reshape(2, 3).T}, {})
    loaded = checkpoint.Checkpoint(RUN).state()
    assert loaded.pop("strided").tolist() == [[0, 3], [1, 4], [2, 5]]
    assert repr(loaded) == repr(state)
    with pytest.raises(bm.BellmarkError, match="cannot hold a set"):
        checkpoint.Checkpoint(RUN).save({"bad": set()}, {})


def test_full_chunks_are_written_once_and_dropped_when_overwritten(monkeypatch):
    monkeypatch.setattr(checkpoint, "CHUNK_BYTES", 80)
    ring, store, rng, files = Ring({"x": np.zeros(35)}), checkpoint.Checkpoint(RUN), np.random.default_rng(0), {}
    for _ in range(30):
        for _ in range(rng.integers(25)):
            ring.columns["x"][ring.end % 35], ring.end = ring.end, ring.end + 1
        store.save({}, {"ring": ring})
        present = {path.name: path.stat().st_mtime_ns for path in RUN.glob("ring-*")}
        assert len(present) <= 5
        assert all(files.setdefault(name, written) == written for name, written in present.items())
        copy = Ring({"x": np.zeros(35)})
        checkpoint.Checkpoint(RUN).fill({"ring": copy})
        assert (copy.end, copy.columns["x"].tolist()) == (ring.end, ring.columns["x"].tolist())


def test_a_file_that_goes_while_it_trains_does_not_lose_the_agent():
    class Tidy(OneState):
        def step(self, action):
            self.taken = getattr(self, "taken", 0) + 1
            if self.taken == 150:
                Path("net.py").unlink(missing_ok=True)
            return super().step(action)

    Path("net.py").write_text("import torch\ndef Net(shape, outputs):\n    return torch.nn.Linear(*shape, outputs)\n")
    assert bm.train("dqn", Tidy, network="net.py:Net", steps=200, envs=1).steps == 200
    assert not Path("net.py").exists()


@pytest.mark.parametrize("use", [bm.evaluate, bm.watch, lambda agent: bm.export(agent, "policy.csv")])
def test_what_is_no_agent_is_refused(use):
    for given in (None, [3], object()):
        with pytest.raises(bm.BellmarkError, match="Give an agent"):
            use(given)


def test_a_list_in_place_of_a_dict_is_named():
    with pytest.raises(bm.BellmarkError, match="env_args must be a dict"):
        bm.train("sarsa", "FrozenLake-v1", env_args=["is_slippery=False"])
    with pytest.raises(bm.BellmarkError, match="grid must be a dict"):
        bm.sweep(algorithms="sarsa", envs="FrozenLake-v1", grid=["epsilon=0.1,0.2"], out=RUN)


def test_a_seed_fixes_the_clip_of_an_agent_that_draws_its_actions(monkeypatch):
    monkeypatch.setattr(clips, "show", lambda performance, _: list(performance))
    monkeypatch.setattr(clips.Performance, "_picture", lambda _: None)
    first, again = (bm.watch(FROZEN / "linear-policy.safetensors", episodes=9) for _ in range(2))
    assert first.returns == again.returns and len(set(first.returns)) > 1


@pytest.mark.parametrize(
    "words",
    [
        "eval {}",
        "plot {}",
        "watch {}",
        "compare {}",
        "export {} --out policy.csv",
        "train sarsa FrozenLake-v1 --from {}",
        "train td FrozenLake-v1 --policy {}",
        "train sarsa {}.py:Plant",
        "sweep --algorithms sarsa --envs FrozenLake-v1 --out {}",
    ],
)
def test_a_place_that_cannot_be_looked_at_gets_one_line(command, words):
    assert "Cannot read" in command(*words.format("long" * 99).split()).complaint


def test_a_read_only_run_is_used_and_left_whole(command, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    shutil.copytree(FROZEN / "dyna", RUN)
    before, make = {path: path.read_bytes() for path in RUN.rglob("*.*")}, Path.mkdir
    monkeypatch.setattr(Path, "mkdir", lambda path, **how: refuse() if path == RUN else make(path, **how))
    assert command("compare", RUN, "--score-episodes", 1).status == 0
    assert command("export", RUN, "--out", "policy.csv").status == 0
    for words in (["plot", RUN], ["train", "dyna-q", "bellmark/CliffGrid-v0", "--steps", 3_000, "--out", RUN]):
        assert "Read-only file system" in command(*words).complaint
    assert {path: path.read_bytes() for path in RUN.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("cpu", "memory", "limited"), [("150000 100000", "1000000", True), ("max 100000", "max", False)]
)
def test_a_container_keeps_to_its_share(cpu, memory, limited, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(f"{cpu}\n")
    (tmp_path / "memory.max").write_text(f"{memory}\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine.psutil, "cpu_count", lambda logical: 32)
    assert machine._cores.__wrapped__() == (1 if limited else 32)
    assert (machine.memory() == 1_000_000) == limited


def test_an_edit_at_any_depth_of_an_argument_changes_its_digest():
    def nested(core):
        ring = [{"outcomes": [[({"reward": [core]},)]]}]
        ring.append(ring)
        return ring

    assert data_digest(nested(1)) == data_digest(nested(1)) != data_digest(nested(2))
    assert data_digest([[0]] * 2) == data_digest([[0], [0]])
    assert data_digest({"a": 1, "b": 2}) == data_digest({"b": 2, "a": 1}) != data_digest({"a": 2, "b": 1})


def test_a_subclass_with_only_attributes_is_known_by_them():
    def digest_with(**attributes):
        return code_digest(type("Heavy", (Drift,), attributes))

    assert digest_with(mass=5) == digest_with(mass=5) != digest_with(mass=6)
