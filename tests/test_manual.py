"""The manual's samples and the course's scripts, on small budgets."""

import functools
import importlib.util
import io
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import bellmark as bm

ROOT = Path(__file__).parents[1]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}
SCRIPTS = sorted(path.name for path in ROOT.glob("examples/*.py"))
SMALL = {"steps": 600, "episodes": 30, "seeds": 2, "trials": 2, "games": 2, "simulations": 20, "runs": 20}
# Given to these whether or not the sample does.
USUAL = {
    "eval": {"episodes": 2},
    "sweep": {"seeds": 1, "jobs": 1, "score_episodes": 2},
    "tune": {"seeds": 1, "trials": 2, "jobs": 1, "score_episodes": 2},
    "arena": {"games": 2, "simulations": 20},
}
SHORT_GAMES = {"max_num_frames_per_episode": 60}
# These wait for a person, or need a cluster, or an extra that `make test` does not install.
NOT_RUN = re.compile(r"bellmark studio|--ray" + "|LunarLander" * (importlib.util.find_spec("Box2D") is None))
matplotlib.use("agg")


def blocks(page):
    return re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text("utf-8"), re.M | re.S)


def shrunk(given, env):
    """The same keywords, with small budgets."""
    small = given | {name: min(int(given[name]), SMALL[name]) for name in given.keys() & SMALL.keys()}
    if env is not None:
        small = {name: value for name, value in small.items() if name not in ("minutes", "until")}
        small |= {} if "episodes" in small else {"steps": SMALL["steps"]}
    return small


@pytest.fixture(autouse=True)
def _on_small_budgets(monkeypatch):
    def small(function, *arguments, **given):
        if "Pong" in str(arguments):
            given["env_args"] = SHORT_GAMES
        given |= USUAL.get(function.__name__, {})
        return function(*arguments, **shrunk(given, None if function.__name__ == "arena" else arguments))

    for name in ("train", "sweep", "tune", "arena"):
        monkeypatch.setattr(bm, name, functools.partial(small, getattr(bm, name)), raising=False)
    monkeypatch.setattr(sys, "stdin", io.StringIO())


def small_command(line):
    words = shlex.split(line, comments=True)[1:]
    counts = {
        name: words[words.index(f"--{name}") + 1] for name in (*SMALL, "minutes", "until") if f"--{name}" in words
    }
    for name in counts:
        del words[words.index(f"--{name}") : words.index(f"--{name}") + 2]
    small = shrunk(counts | USUAL.get(words[0], {}), words if words[0] in ("train", "sweep", "tune") else None)
    games = [f"--env-arg={name}={value}" for name, value in SHORT_GAMES.items() if "Pong" in line]
    return [*words, *games, *(f"--{name.replace('_', '-')}={value}" for name, value in small.items())]


def samples(page):
    return [
        (kind, text) for kind, title, text in blocks(page) if not title and (kind == "python" or "bellmark " in text)
    ]


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if samples(page)])
def test_the_samples_run(name, command):
    for page in PAGES.values():
        for _, title, text in blocks(page):
            if title and not title.startswith("src/"):
                Path(title).write_text(text, "utf-8")
    names = {"bm": bm}
    for kind, text in samples(PAGES[name]):
        if kind == "python":
            exec(compile(text, name, "exec"), names)
        for line in text.splitlines() if kind == "sh" else ():
            if line.startswith("bellmark ") and not NOT_RUN.search(line):
                printed = command(*small_command(line))
                assert printed.status == 0, (line, printed.err)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_draws_its_chapters_figures(script, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script])
    monkeypatch.setitem(SMALL, "steps", 4_096)  # Enough for some episodes to end.
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    (chapter,) = (page.read_text("utf-8") for page in ROOT.glob(f"docs/course/{script[:2]}-*.md"))
    assert f"python examples/{script}" in chapter
    assert {path.name for path in Path("figures").iterdir()} == set(re.findall(r"\(figures/(.*?)\)", chapter))


def test_quoted_code_is_the_sources():
    quoted = [block for page in PAGES.values() for block in blocks(page) if block[1].startswith("src/")]
    assert len(quoted) > 20
    for _, title, text in quoted:
        assert "".join(text.split()) in "".join((ROOT / title).read_text("utf-8").split()), text


def test_the_manual_builds_with_no_broken_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site"], cwd=ROOT, check=True)
    reference = (tmp_path / "site/settings.html").read_text("utf-8")
    assert all(f"<code>{name}</code>" in reference for name in (*bm.DQN.model_fields, *bm.Sarsa.model_fields))
