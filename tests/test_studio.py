"""The studio's server. `test_studio_pages.py` drives it through a browser."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from probes import weights_of
from serving import serving

import bellmark as bm
from bellmark import cli, training
from bellmark.registry import ALGORITHMS
from bellmark.runs.thinning import read_thinned
from bellmark.runs.trainer import trainer_of
from bellmark.studio.folder import Folder
from bellmark.studio.launching import Launch
from bellmark.studio.sittings import heading

CLIFF = "bellmark/CliffGrid-v0"
ENDLESS = {"algorithm": "q-learning", "env": CLIFF, "budget": {"minutes": "2"}}
TRIPWIRE = "open({!r}, 'w').close()\nName = None\n"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    home = tmp_path_factory.mktemp("studio")
    for folder in ("runs/done", "outside"):
        bm.train("q-learning", CLIFF, steps=20_000, out=home / folder)
    for file in ("runs/code.py", "code.py", "numpy.py"):
        (home / file).write_text(TRIPWIRE.format(str(home / "tripped")))
    (home / "maze.txt").write_text("S.G\n")
    with serving(home / "runs", cwd=home) as served:
        yield served
    assert not (home / "tripped").exists()


def wait_for(studio, name, passes):
    deadline = time.monotonic() + 90
    while not passes(run := studio.ask("run", name=name)):
        assert time.monotonic() < deadline, run
        time.sleep(0.1)
    return run


def edited_copy(studio, name, edit):
    run = shutil.copytree(studio.folder / "done", studio.folder / name)
    settings = json.loads((run / "settings.json").read_text())
    edit(settings)
    (run / "settings.json").write_text(json.dumps(settings))


def test_it_listens_on_loopback_and_answers_only_its_own_page(studio):
    listening = [one for one in psutil.Process(studio.process.pid).net_connections() if one.status == "LISTEN"]
    assert [one.laddr.ip for one in listening] == ["127.0.0.1"]
    assert studio.send("api/runs", headers={"Host": "localhost:1", "Origin": "http://localhost:1"})[0] == 200
    for headers in (
        {"Host": "studio.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert studio.send("api/runs", headers=headers)[0] == 403
        assert studio.send("api/start", ENDLESS, headers)[0] == 403


def test_uploads_are_limited_before_they_are_read(studio):
    assert studio.send("api/solve", b"", {"Content-Length": "50000001"}, name="a.csv")[0] == 413
    assert studio.send("api/lab", b"", {"Content-Length": "1000001"})[0] == 413
    assert studio.send("api/solve", b"", {"Transfer-Encoding": "chunked"}, name="a.csv")[0] == 411


def test_it_keeps_to_its_folder(studio):
    outside = studio.folder.with_name("outside")
    (studio.folder / "link").symlink_to(outside)
    leaky = shutil.copytree(outside, studio.folder / "leaky")
    (leaky / "metrics.jsonl").unlink()
    (leaky / "metrics.jsonl").symlink_to(outside / "metrics.jsonl")
    for name in ("../outside", str(outside), "link", "leaky", "done/../../outside", "a\0", "a" * 5_000):
        assert studio.refusal("curves", name=name)
        for path in ("episode", "continue", "stop"):
            assert studio.refusal(path, {"name": name})
        assert studio.refusal("start", ENDLESS | {"name": f"{name}/new" if name != "leaky" else name})
        assert studio.refusal("play/search", {"game": "tictactoe", "player": f"saved:{name}"})
    assert not (outside / "new").exists()
    assert studio.send("../__init__.py")[0] == studio.send("%2e%2e/server.py")[0] == 404
    statuses = {run["name"]: run["status"] for run in studio.ask("runs")["runs"]}
    assert (statuses["done"], statuses["leaky"], "link" in statuses) == ("finished", "unreadable", False)


@pytest.mark.parametrize(
    "asked",
    [
        {"env": "code.py:Name"},
        {"env": "code:CartPole-v1"},
        {"env": "gomoku:code.py:Name"},
        {"env": "maze.txt", "algorithm": "td"},
        {"env": "bellmark/Grid-v0", "env_args": ["map=maze.txt"]},
        {"env": "Hopper-v5", "env_args": ["xml_file=maze.txt"]},
        {"algorithm": "td", "settings": {"policy": "code.py:Name"}},
        {"algorithm": "linear-q", "settings": {"features": "code.py:Name"}},
        {"settings": {"network": "code.py:Name"}},
        {"budget": {"out": "elsewhere"}},
        {"preset": "mine.toml"},
        {"name": "done/inner"},
        {"name": "."},
    ],
)
def test_a_request_names_no_file(studio, asked):
    before = set(studio.folder.iterdir())
    assert studio.refusal("start", ENDLESS | asked)
    assert set(studio.folder.iterdir()) == before


def test_nor_does_a_game_a_lesson_or_a_run_folder(studio):
    assert studio.refusal("play/position", {"game": "code.py:Name"})
    assert studio.refusal("play/search", {"game": "tictactoe", "player": f"pbrain:{sys.executable} code.py"})
    lesson = {"kind": "learner", "method": "td", "world": CLIFF}
    for changed in ({"world": "code.py:Name"}, {"settings": {"policy": "code.py:Name"}}, {"settings": {"seed": "1"}}):
        assert studio.refusal("lab", lesson | changed)
    edited_copy(studio, "named", lambda stored: stored["environment"].update(name="code.py:Name"))
    edited_copy(studio, "typed", lambda stored: stored.update(algorithm="td", typed={"policy": "code.py:Name"}))
    for name in ("named", "typed"):
        assert "command line" in studio.refusal("continue", {"name": name})
    bm.train(
        "q-learning",
        "bellmark/Grid-v0",
        env_args={"map": str(studio.folder.with_name("maze.txt"))},
        steps=9,
        out=studio.folder / "map",
    )
    assert "may name a file" in studio.refusal("episode", {"name": "map"})
    assert "may name a file" in studio.refusal("compare", {"runs": ["map", "done"]})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_command_gives_the_forms_settings(algorithm, monkeypatch):
    def run(request, *_):
        raise SystemExit(request)

    usual = ALGORITHMS[algorithm].settings_class().model_dump(mode="json")
    settings = {name: value for name, value in usual.items() if name != "features"}
    launch = Launch(algorithm=algorithm, env=CLIFF, settings=settings, budget={"until": "-13"}, env_args=["fall=ends"])
    monkeypatch.setattr(training, "run", run)
    with pytest.raises(SystemExit) as stopped:
        cli.run(launch.words(Path("-odd name")))
    request = stopped.value.code
    assert request.typed.typed() == settings
    assert (request.budget.until, request.env_args, request.out) == (-13, {"fall": "ends"}, Path("-odd name"))


def test_a_run_is_the_command_that_the_form_shows(studio, command):
    form = ENDLESS | {"name": "a b/$(c)", "budget": {"steps": "3e4"}, "seed": 2, "settings": {"epsilon": "0.2"}}
    words = shlex.split(studio.ask("command", form)["command"])
    name = studio.ask("start", form)["name"]
    wait_for(studio, name, lambda run: run["status"] == "finished")
    assert words[-1] == str(studio.folder / name)
    assert not studio.ask("continue", {"name": name, "budget": {"steps": "3e4"}})["began"]
    assert studio.ask("continue", {"name": name, "budget": {"steps": "4e4"}})["began"]
    wait_for(studio, name, lambda run: run["status"] == "finished")
    assert command(*words[1:-1], "same").status == command(*words[1:-1], "same", "--episodes", 10**9).status == 0
    expected = bm.train("q-learning", CLIFF, seed=2, epsilon=0.2, steps=40_000, out="same")
    assert weights_of(bm.load(studio.folder / name)) == weights_of(expected)


def test_a_run_remembers_the_budgets_that_it_was_last_given(studio):
    run = shutil.copytree(studio.folder / "done", studio.folder / "seeking")
    assert studio.ask("run", name="seeking")["budget"] == {}
    budgets = [{"minutes": 1}, {"steps": "3e4", "until": -13}]
    commands = [heading(Launch(**ENDLESS | {"budget": budget}).words(Path("a --steps 1"))) for budget in budgets]
    (run / "studio.log").write_bytes(b"".join(commands) + b"progress\n" * 9_000)
    assert studio.ask("run", name="seeking")["budget"] == {"steps": "30000", "until": "-13.0"}


def test_a_refused_run_comes_back_to_the_form_and_leaves_nothing(studio):
    assert "continuous observations" in studio.refusal("start", ENDLESS | {"env": "CartPole-v1", "name": "refused"})
    assert not (studio.folder / "refused").exists()
    assert "already" in studio.refusal("start", ENDLESS | {"name": "done"})


def test_a_run_that_cannot_go_on_is_not_called_failed(studio):
    studio.ask("start", ENDLESS | {"name": "whole", "budget": {"steps": "1000"}})
    wait_for(studio, "whole", lambda run: run["status"] == "finished")
    manifest = studio.folder / "whole/checkpoint/manifest.json"
    manifest.write_text("{")
    assert "damaged" in studio.refusal("continue", {"name": "whole", "budget": {"steps": "2000"}})
    run = wait_for(studio, "whole", lambda run: run["status"] != "running")
    assert run["status"] == "finished" and "Met --steps" in run["log"]
    manifest.unlink()
    assert "no checkpoint" in studio.ask("run", name="whole")["cannot_continue"]


def test_other_programs_files_hide_no_run(tmp_path):
    bm.train("q-learning", CLIFF, steps=100, out="project/run")
    Path("project/run/best").symlink_to("agent.safetensors")
    for file in ("studio.log", "project/settings.json"):
        Path(file).touch()
    assert [Folder(tmp_path).run(name) for name in Folder(tmp_path).runs()] == [tmp_path / "project/run"]


def test_a_run_outlives_the_server_and_another_stops_it(studio):
    with serving(studio.folder) as first:
        first.ask("start", ENDLESS | {"name": "lasting"})
        wait_for(first, "lasting", lambda run: run.get("newest", {}).get("steps"))
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(20) == 0
    try:
        assert studio.ask("run", name="lasting")["status"] == "running"
        assert "training already" in studio.refusal("continue", {"name": "lasting"})
    finally:
        studio.ask("stop", {"name": "lasting"})
    run = wait_for(studio, "lasting", lambda run: run["status"] == "stopped")
    assert bm.load(studio.folder / "lasting").steps >= run["newest"]["steps"] > 0


def test_a_process_that_a_folder_merely_names_is_left_alone():
    Path("run").mkdir()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        for number in (bystander.pid, os.getpid(), -1, 10**30, "x"):
            Path("run/.process").write_text(str(number))
            assert trainer_of(Path("run")) is None
        bystander.communicate(b"\n")


@pytest.mark.parametrize("file", ["settings.json", "metrics.jsonl", "last.safetensors"])
def test_a_damaged_run_does_not_hide_the_others(studio, file):
    run = shutil.copytree(studio.folder / "done", studio.folder / f"damaged-{file}")
    (run / file).write_text("[1]\n")
    runs = {one["name"]: one for one in studio.ask("runs")["runs"]}
    assert (runs[run.name]["status"], runs["done"]["status"]) == ("unreadable", "finished")


def test_a_long_log_keeps_its_ends_and_its_rare_lines():
    Path("run").mkdir()
    lines = [{"steps": step, "return": step / 7} for step in range(100_000)]
    for step in (30_001, 70_123):
        lines[step] = {"steps": step, "evaluation_return": 1.0}
    for step in (10, 50_005):
        lines[step] |= {"rms_error": 2.0}
    Path("run/metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"steps": 1')
    kept, thinned = read_thinned(Path("run"))
    steps = [line["steps"] for line in kept]
    assert thinned and len(kept) < 3_100 and steps == sorted(set(steps))
    assert kept == [lines[step] for step in steps]
    assert {0, 10, 30_001, 50_005, 70_123, 99_999} <= set(steps)


def test_every_world_can_be_drawn(studio):
    kinds = set()
    for world in studio.ask("lab/choices")["worlds"]:
        begun = studio.ask("lab", {"kind": "solver", "method": "value-iteration", "world": world})
        scene = studio.ask(f"lab/{begun['key']}", {"steps": 2_000})
        assert scene["finished"] and scene["error"] < 1e-5
        kinds.add(scene["kind"])
    assert kinds == {"grid", "graph", "blackjack", "line"}


def test_the_search_is_for_the_side_to_move(studio):
    # The first player has a1 and b1, and the second a2 and b2.
    found = studio.ask("play/search", {"game": "tictactoe", "moves": [6, 3, 7, 4], "player": "mcts"})
    assert (found["move"], found["proven"], found["value"], found["line"][0]["name"]) == (8, 1, 1, "c1")
    board = studio.ask("play/position", {"game": "connect4", "moves": [3, 3]})
    assert (board["last"], board["legal"][3]) == (31, {"move": 3, "name": "4", "cell": 24})
    assert "not legal" in studio.refusal("play/position", {"game": "tictactoe", "moves": [0, 0]})


def test_a_tables_fault_comes_with_its_line(studio):
    table = "A title\n\nstate;action;next_state;probability;reward\na;go;b;1;5\n\nb;go;c;one;5\n".encode("utf-16")
    status, content = studio.send("api/solve", table, name="../mine.csv", gamma=1)
    fault = json.loads(content)
    assert (status, fault["rows"]) == (400, [[6, ["b", "go", "c", "one", "5"]]])
    assert fault["error"].startswith("../mine.csv, line 6")
    solved = studio.ask("solve", table.replace("one".encode("utf-16")[2:], b"1\0"), name="mine.csv", gamma=0.5)
    assert solved["columns"]["value"] == [7.5, 5, 0]
