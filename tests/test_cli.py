import importlib.util
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import imageio_ffmpeg
import matplotlib.image
import probes
import pytest

import bellmark as bm
from bellmark.core.pairs import parse_env_args
from bellmark.runs.bars import spinner
from bellmark.runs.budget import Budget
from bellmark.runs.options import EvaluationSettings, RunOptions

DRIFT = f"{probes.FILE}:Drift"
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("cli") / "$run$"
    bm.train("dqn", DRIFT, env_args={"length": 12}, steps=1000, evaluate_every=300, out=out)
    return out


@pytest.mark.parametrize(
    ("words", "classes"),
    [
        (["train"], [Budget, RunOptions]),
        (["train", "dqn"], [Budget, RunOptions, bm.DQN]),
        (["train", "linear-sarsa"], [Budget, RunOptions, bm.LinearSarsa]),
        (["train", "td-lambda"], [bm.TDLambda]),
        (["eval"], [EvaluationSettings]),
    ],
)
def test_help_explains_every_setting(words, classes, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    text = command(*words, "--help").out
    for settings in classes:
        for name, field in settings.model_fields.items():
            assert f"--{name.replace('_', '-')}" in text
            assert field.description[:25] in text


@pytest.mark.parametrize("name", ["train", "eval", "watch", "plot", "list", "check"])
def test_every_command_takes_json(name, command):
    assert "--json" in command(name, "--help").out


@pytest.mark.parametrize("words", [["--help"], ["train", "dqn", "sarsa", "--help"], ["list"], ["check", "CartPole-v1"]])
def test_light_commands_import_neither_torch_nor_numba(words):
    script = f"import sys, bellmark.cli as c; c.run({words}); sys.exit(bool({{'torch', 'numba'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "before",
    [
        "import gymnasium, bellmark",
        "import bellmark.cli as c, sys; c.run(['--help']); assert not {'numpy', 'pydantic'} & set(sys.modules)",
        "import bellmark, importlib.util as u; u.find_spec('gymnasium'); import gymnasium.spaces",
    ],
)
def test_gymnasium_knows_our_worlds_in_any_order_of_imports(before):
    script = f"{before}; import gymnasium; gymnasium.make('bellmark/CliffGrid-v0')"
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)


def test_a_command_that_imported_triton_ends_quietly():
    if importlib.util.find_spec("triton") is None:
        pytest.skip("This build of PyTorch comes without Triton.")
    script = "import triton, bellmark.cli as c; c.main()"
    assert subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, check=True).stderr == b""


def test_json_is_alone_on_stdout_whatever_the_environment_prints(command):
    printed = command("train", "dqn", f"{probes.FILE}:Chatty", "--steps", 50, "--json")
    assert {"out", "steps", "seconds", "resumed_from"} <= printed.json.keys()
    assert "from Python" in printed.err
    assert "from native code" in printed.err


def test_flags_reach_the_settings(command):
    flags = ["--hidden", "8,4", "--double", "--no-dueling", "--n-step=2", "--until", "-1e9", "--replay-size", "1e3"]
    settings = bm.load(command("train", "dqn", DRIFT, "--steps", "1e2", *flags, "--json").json["out"]).settings
    found = (settings.hidden, settings.double, settings.dueling, settings.n_step, settings.replay_size)
    assert found == ((8, 4), True, False, 2, 1000)


def test_env_args_are_literals_or_text():
    pairs = ["a=1", "b=False", "c=false", "d=8x8", "e=[1, 2.5]", "f=x=y", "g=__import__('os')", "h=007"]
    values = [1, False, False, "8x8", [1, 2.5], "x=y", "__import__('os')", "007"]
    assert list(parse_env_args(pairs).values()) == values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "dqm", "CartPole-v1", "--gamma", "0.9"], "Did you mean dqn"),
        (["train", "dqn", "CartPol-v1"], "CartPole-v1"),
        (["train", "dqn", "CartPole-v1", "--gama", "0.9"], "--gamma"),
        (["train", "dqn", "CartPole-v1", "--steps", "-3"], "for steps"),
        (["train", "dqn", "CartPole-v1", "--env-arg", "x"], "KEY=VALUE"),
        (["train", "dqn", "CartPole-v1", "--env-arg", "x=1"], "unexpected keyword argument 'x'"),
        (["train", "dqn", "CartPole-v1", "--out", "/dev/null/run"], "Cannot write"),
        (["train", "dqn", "ALE/Pong-v5", "--env-arg", "frameskip=1"], "frame_skip"),
        (["train", "dqn"], "ENV"),
        (["train"], "Name an algorithm"),
        (["trian"], "train"),
        (["eval", "nowhere"], "no run folder or agent file nowhere"),
        (["eval", "."], "holds no agent.safetensors"),
        (["plot", "."], "not a run folder"),
        (["check", "Nothing-v0"], "Unknown environment"),
        (["check", "highway-v0"], "give package:highway-v0"),
        (["check", "highway-env:highway-v0"], "perhaps highway_env:highway-v0"),
    ],
)
def test_bad_input_gets_one_line_and_status_two(words, message, command):
    printed = command(*words)
    assert message in printed.complaint
    assert printed.err.count("\n") == 1


def test_eval_asks_for_a_users_environment_and_remembers_its_arguments(run, command):
    assert "--env" in command("eval", run).complaint
    result = command("eval", run / "agent.safetensors", "--env", DRIFT, "--episodes", 5, "--json").json
    assert result["lengths"] == [12] * 5
    assert result["interval"][0] < result["mean"] == pytest.approx(sum(result["returns"]) / 5)


def test_plot(run, command):
    assert matplotlib.image.imread(command("plot", run, "--json").json["out"]).std() > 0
    assert command("plot", run, run, "--metric", "loss", "--against", "seconds", "--out", "a.svg").status == 0
    assert "$run$" in Path("a.svg").read_text()
    assert "Did you mean loss" in command("plot", run, "--metric", "los").complaint
    assert ".png" in command("plot", run, "--out", "a.doc").complaint


@pytest.mark.parametrize("name", ["clip.gif", "-a b:c.mp4"])
def test_watch_saves_every_frame(run, command, name):
    assert command("watch", run, "--env", DRIFT, f"--out={name}", "--episodes", 2, "--json").json["frames"] == 26
    frames = imageio_ffmpeg.read_frames(Path(name).resolve())
    next(frames)
    assert [frame[0] for frame in frames] == pytest.approx(2 * list(range(0, 78, 6)), abs=4)


def test_watch_in_a_window(run, command, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert command("watch", run, "--env", DRIFT, "--max-steps", 3, "--json").json["frames"] == 4


def test_watch_says_what_an_environment_lacks(command):
    bm.train("dqn", probes.OneState, steps=10, out="run")
    assert "render" in command("watch", "run", "--env", f"{probes.FILE}:OneState", "--out", "a.gif").complaint


def test_list(command):
    listed = command("list", "--json").json
    assert "nature2015" in listed["algorithms"]["dqn"]["presets"]
    assert "bellmark/PuckWorld-v0" in listed["worlds"]
    assert "ALE/Pong-v5" in listed["atari"]


@pytest.mark.parametrize("env", ["CartPole-v1", "Taxi", "Blackjack-v1", "Pendulum-v1", "ALE/Pong-v5", DRIFT])
def test_check_passes_sound_environments(env, command):
    assert command("check", env, "--json").json["findings"] == []


@pytest.mark.parametrize(
    ("name", "arguments", "level", "message"),
    [
        ("Unseeded", [], "warning", "self.np_random"),
        ("OneState", ["limit=None"], "warning", "no time limit"),
        ("OneState", ["also_terminate=True"], "warning", "return truncated=True"),
        ("OneState", ["reward=0"], "warning", "no reward"),
        ("Counter", ["length=1500"], "warning", "observation[0] was 1001, outside its bounds"),
        ("Breaking", ["fault=observation"], "error", "At step 50, observation[0] is NaN"),
        ("Breaking", ["fault=empty mask"], "error", "allows no action"),
        ("FourValues", [], "error", "four values"),
        ("OldGym", [], "error", "old gym"),
    ],
)
def test_check_says_what_to_mend(name, arguments, level, message, command):
    printed = command("check", f"{probes.FILE}:{name}", *(f"--env-arg={a}" for a in arguments), "--json")
    assert printed.status == (2 if level == "error" else 0)
    assert any(f["level"] == level and message in f["text"] for f in json.loads(printed.out)["findings"])


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job_outside_the_checkout(way, tmp_path):
    shutil.copytree(ROOT / "src", "project/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "project")
    pip, offline = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if way == "wheel":
        subprocess.run([*pip, "wheel", *offline, "./project"], check=True)
        (package,) = Path().glob("*.whl")
    else:
        git = ["git", "-C", "project", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
            subprocess.run([*git, *words], check=True)
        package = f"git+{(tmp_path / 'project').as_uri()}"
    subprocess.run([*pip, "install", *offline, "--target", "site", package], check=True)
    shutil.rmtree("project")

    def installed(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run([sys.executable, *words], env=environment, stdout=subprocess.PIPE, check=True).stdout

    assert str(tmp_path / "site") in installed("-c", "import bellmark; print(bellmark.__file__)").decode()
    installed("site/bin/bellmark", "train", "dqn", "PongNoFrameskip-v4", "--steps=64", "--envs=2", "--out=pong")
    assert b"Human-normalised" in installed("site/bin/bellmark", "eval", "pong", "--episodes=1")
    assert Path("site/bellmark/py.typed").exists()


def test_a_spinner_turns_while_stderr_is_silenced(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with spinner("Exporting") as turning, redirect_stderr(io.StringIO()):
        capsys.readouterr()
        turning.refresh()
        assert "Exporting" in capsys.readouterr().err
