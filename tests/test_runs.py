import json
import sys
from pathlib import Path

import numpy as np
import probes
import pytest
from probes import Drift, Forbidden, OneState, weights, weights_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bellmark as bm
from bellmark.core.agent_file import AgentRecord
from bellmark.core.protocols import Ring, Trial
from bellmark.runs import checkpoint
from bellmark.runs.metrics import read_metrics
from bellmark.runs.selection import Selection

RUN = Path("run")
DRIFT = f"{probes.FILE}:Drift"
PLANT = "import probes\nfrom parts import LENGTH\n\ndef Plant():\n    return probes.Drift(length=LENGTH)\n"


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
        return Trial([self.confirmed if full_length else self.score] * episodes, cost=30)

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
def test_an_edit_refuses_the_old_folder_and_names_a_new_one(command, edited, monkeypatch):
    monkeypatch.delitem(sys.modules, "parts", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("plant.py").write_text(PLANT)
    Path("parts.py").write_text("LENGTH = 5\n")
    words = ("train", "dqn", "plant.py:Plant", "--steps", 50, "--json")
    old = command(*words).json["out"]
    Path(edited).write_text(Path(edited).read_text() + "UNUSED = 1\n")
    assert "has been edited" in command(*words, "--out", old).complaint
    assert command(*words).json["out"] != old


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
