import json
import subprocess
import sys
import time
from pathlib import Path

import probes
import pytest
from probes import weights, weights_of

import bellmark as bm
from bellmark.experiments import spaces
from bellmark.registry import ALGORITHMS

WALK = "bellmark/RandomWalk-v0"
TUNE = ["tune", "td", WALK, "--episodes", 200, "--search", "step_size=1e-4..1", "--seeds", 3, "--out", "what?100%"]


def test_it_finds_a_step_size_prunes_the_poor_and_measures_the_winner_afresh(command):
    found = command(*TUNE, "--trials", 16, "--json").json
    assert {trial["state"] for trial in found["trials"]} == {"complete", "pruned"}
    winner = found["winner"]
    assert winner["score"] == min(trial["score"] for trial in found["trials"] if trial["state"] == "complete")
    assert 0.01 < winner["settings"]["step_size"] < 0.3
    assert winner["score"] not in found["fresh"]["winner"]
    again = command("train", "td", WALK, "--episodes", 200, "--seed", 2, "--preset", found["preset"], "--json").json
    assert again["metrics"]["rms_error"] == found["fresh"]["winner"][2]
    assert len(command("compare", "what?100%", "--json").json["environments"][WALK]["methods"]) == 2
    assert "holds another study" in command(*TUNE, "--set", "gamma=0.5").complaint


def test_a_killed_study_loses_no_trial():
    words = [sys.executable, "-m", "bellmark", *map(str, TUNE), "--trials", "30", "--json"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while not Path("what?100%/trials/trial-3/settings.json").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    begun = {path.parent.name: json.loads(path.read_text())["typed"] for path in Path().rglob("trials/*/settings.json")}
    assert len(begun) < 30
    done = bm.tune(
        "td", WALK, episodes=200, search={"step_size": (1e-4, 1)}, seeds=1, trials=len(begun) + 4, out="what?100%"
    )
    trials = {f"trial-{trial['number']}": trial["settings"] for trial in done.trials}
    assert begun.items() <= trials.items()
    assert len({one["step_size"] for one in trials.values()}) == len(begun) + 4
    assert {trial["state"] for trial in done.trials} <= {"complete", "pruned"}
    # A trial that was scored on the way learns what an unbroken run does.
    best = done.winner
    alone = bm.train("td", WALK, episodes=200, seed=1_000_000 + best["number"], **best["settings"])
    assert weights(f"what?100%/trials/trial-{best['number']}/agent.safetensors") == weights_of(alone)


def test_a_study_whose_trials_all_fail_says_why_and_binds_nothing():
    settings = {"steps": 50, "seeds": 1, "out": "study", "fixed": {"bins": 1}, "search": {"gamma": [0.5, 0.9]}}
    with pytest.raises(bm.BellmarkError, match=r"No trial has finished.*Unknown metric"):
        bm.tune("sarsa", probes.OneState, metric="retrun", **settings)
    assert len(bm.tune("sarsa", probes.OneState, metric="return", trials=2, **settings).trials) == 2


@pytest.mark.parametrize("name", sorted(ALGORITHMS.keys() - {"auto"}))
def test_the_ends_of_each_usual_range_are_valid_settings(name):
    defaults = ALGORITHMS[name].settings_class()
    search = spaces.usual_search(defaults, defaults)
    assert spaces.distributions(search, defaults).keys() == search.keys()
    assert all(low <= getattr(defaults, key) <= high for key, (low, high) in search.items())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--search gamma=0.9..0.1", "a larger one"),
        ("--search gamma=0.5..2", "Bad value"),
        ("--search gamma=0.5", "two choices"),
        ("--search gama=0..1", "Did you mean gamma"),
        ("--search gamma=0..1 --set gamma=1", "both fixed and searched"),
        ("--until 1", "equal budgets"),
    ],
)
def test_a_bad_search_is_refused(command, words, cause):
    assert cause in command("tune", "td", WALK, *words.split()).complaint


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('algorithm = "ppo"\n[settings]', "It is for 'ppo'"),
        ("gamma = 0.5", "goes under [settings]"),
        ("[settings]\ngamma = 3", "Bad value 3"),
        ('[settings]\npolicy = "code.py:policy"', "cannot name a file"),
    ],
)
def test_a_bad_preset_file_is_refused(command, text, cause):
    Path("mine.toml").write_text(text)
    assert cause in command("train", "td", WALK, "--preset", "mine.toml").complaint


def test_typed_settings_override_a_preset_file():
    Path("mine.toml").write_text('[settings]\ngamma = 0.5\nstep_size = 0.25\npatience = "none"')
    settings = bm.train("td", WALK, episodes=1, preset=Path("mine.toml"), gamma=0.75).settings
    assert (settings.gamma, settings.step_size, settings.patience) == (0.75, 0.25, None)
