import csv
import json
import re
import shutil
from pathlib import Path

import matplotlib.image
import numpy as np
import probes
import pytest

import bellmark as bm
from bellmark.experiments.comparison import Comparison, Panel
from bellmark.reports.comparison_tables import atari_table

LAKE = "FrozenLake-v1"


def train(out, seeds, env=LAKE, **settings):
    for seed in range(seeds):
        bm.train("q-learning", env, seed=seed, out=f"{out}/seed-{seed}", **{"steps": 30_000} | settings)


@pytest.fixture
def lakes():
    train("runs/good", 4)
    train("runs/blind", 4, step_size=0)


def test_it_tells_methods_apart_once_there_are_seeds_enough(command, lakes):
    found = command("compare", "runs", "--score-episodes", 20, "--json").json
    ((title, lake),) = found["environments"].items()
    assert (title, list(lake["methods"])) == (LAKE, ["q-learning", "q-learning step_size=0"])
    scores = [bm.evaluate(f"runs/good/seed-{seed}", episodes=20, seed=seed).mean for seed in range(4)]
    assert lake["methods"]["q-learning"]["scores"] == scores
    assert lake["methods"]["q-learning"]["iqm"] == pytest.approx(sum(sorted(scores)[1:3]) / 2)
    assert [(one["probability"], one["verdict"]) for one in lake["improvements"]] == [(1, "better")]
    assert found["settings"]["step_size"] == {"q-learning": "1", "q-learning step_size=0": "0"}
    assert "gamma" not in found["settings"]
    shutil.rmtree("runs/good/seed-3")
    assert "too few seeds to tell" in command("compare", "runs").out


def test_the_files_are_whole_and_names_stay_text(command, lakes):
    Path("p.py").write_text(f"import gymnasium\ndef make(label):\n    return gymnasium.make('{LAKE}')\n")
    for number, label in enumerate(["<script>$_$</script>", "plain"]):
        train(f"=own/{number}", 1, "p.py:make", steps=200, env_args={"label": label})
    assert "--env" in command("compare", "=own").complaint
    files = [word for suffix in ("html", "png", "csv") for word in ("--out", f"r.{suffix}")]
    assert command("compare", "runs", "=own", "--env", "p.py:make", "--score-episodes", 5, *files).status == 0
    page = Path("r.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3
    assert matplotlib.image.imread("r.png").std() > 0.02
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert (len(rows), rows[-1]["folder"], rows[-1]["iqm_low"]) == (10, "'=own/1/seed-0", "")
    assert "must end in" in command("compare", "runs", "--out", "r.docx").complaint


def test_environments_are_pooled_only_on_a_scale(command):
    for name, reward in (("one", 1), ("many", 100)):
        for steps in (50, 100):
            train(f"runs/{name}-{steps}", 2, probes.OneState, bins=1, steps=steps, env_args={"reward": reward})
    words = ["compare", "runs", "--metric", "return", "--json"]
    apart = command(*words).json
    assert apart["pooled"] is None
    assert "different scales" in apart["notes"][0]
    assert list(apart["environments"]) == ["OneState reward=1", "OneState reward=100"]
    pooled = command(*words, "--scale", "OneState reward=1=0,20", "--scale", "OneState reward=100=0,1000").json[
        "pooled"
    ]
    assert pooled["methods"]["q-learning first_budget=50 steps"]["scores"] == [0.5, 0.5, 1, 1]
    assert "Unknown environment" in command(*words, "--scale", "Other=0,1").complaint
    assert "a better one" in command(*words, "--scale", "OneState reward=1=5,5").complaint


def test_a_score_follows_its_agent_and_a_copy_is_not_a_new_seed(command):
    train("run", 1, steps=100)
    before = bm.compare("run").panels[0].iqm["q-learning"].value
    assert len(json.loads(Path("run/seed-0/score.json").read_text())["returns"]) == 100
    train("better", 1)
    shutil.copy("better/seed-0/agent.safetensors", "run/seed-0")
    assert bm.compare("run", "run/seed-0").panels[0].iqm["q-learning"].value > before + 0.3
    shutil.copytree("run", "copy")
    assert "the same settings and seed" in command("compare", "run", "copy").complaint
    assert "no folder" in command("compare", "nowhere").complaint


def test_predictions_are_scored_by_their_error():
    for size in (0.001, 0.1):
        bm.train("td", "bellmark/RandomWalk-v0", episodes=100, step_size=size, out=f"runs/{size}")
    (panel,) = bm.compare("runs").panels
    assert (panel.kind, panel.minimise, next(iter(panel.iqm))) == ("rms_error", True, "td step_size=0.1")


def test_the_human_normalised_table():
    games = {"pong": 9.3, "breakout": 1.7, "boxing": 2.2}
    panels = [Panel(rom, "return", False, {"dqn": [np.array([score])]}, rom=rom) for rom, score in games.items()]
    table = atari_table(Comparison(panels, None, {}, []))
    assert table[1] == ["pong", "-20.7", "9.3", "18.9", "132.0%", "9.3", "100.0%"]
    assert [row[-1] for row in table[2:]] == ["0.0%", "50.0%", "50.0%", "50.0%"]


def test_runs_are_scored_alike_and_in_the_code_that_they_ran_in(command):
    for reward in (1, 7):
        Path("p.py").write_text(f"import probes\ndef make():\n    return probes.OneState(reward={reward})\n")
        train(f"runs/{reward}", 2, "p.py:make", steps=20, bins=1)
    assert "edited since" in command("compare", "runs", "--env", "p.py:make").complaint
    assert command("compare", "runs/7/seed-0", "--env", "p.py:make", "--score-episodes", 1).status == 0
    Path("links").mkdir()
    for seed in range(2):
        Path(f"links/{seed}").symlink_to(Path(f"runs/7/seed-{seed}").resolve())
    (panel,) = bm.compare("links", envs="p.py:make").panels
    assert (panel.kind, panel.scores["q-learning"][0].tolist()) == ("return in 100 fresh episodes", [70, 70])
    assert len(json.loads(Path("runs/7/seed-0/score.json").read_text())["returns"]) == 100
    settings = json.loads((path := Path("runs/7/seed-0/settings.json")).read_text())
    path.write_text(json.dumps(settings | {"resolved": {}}))
    assert "damaged" in command("compare", "runs/7").complaint
