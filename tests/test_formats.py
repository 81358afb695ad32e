"""Files that earlier releases wrote still load, act the same, and continue."""

import json
import pickle
import shutil

import pytest
from frozen import SETS, behaviour

import bellmark as bm

EXPECTED = {folder.name: json.loads((folder / "expected.json").read_text()) for folder in sorted(SETS.iterdir())}


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in EXPECTED for name in EXPECTED[v]["behaviour"]])
def test_an_agent_file_acts_the_same(version, name):
    agent = bm.load(SETS / version / f"{name}.safetensors")
    assert behaviour(agent) == pytest.approx(EXPECTED[version]["behaviour"][name], rel=1e-3, abs=1e-5)
    # As multiprocessing would send it, once it has acted.
    assert behaviour(pickle.loads(pickle.dumps(agent))) == pytest.approx(behaviour(agent))


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in EXPECTED for name in EXPECTED[v]["runs"]])
def test_a_run_folder_continues(version, name, capfd):
    algorithm, env, settings = EXPECTED[version]["runs"][name]
    run = shutil.copytree(SETS / version / name, "run")
    before, steps = bm.Run(run).metrics, bm.load(run).steps
    assert bm.train(algorithm, env, **settings | {"steps": 2 * steps}, out=run, progress=True).steps >= 2 * steps
    assert f"Continuing from step {steps:,}." in capfd.readouterr().err
    assert bm.Run(run).metrics[: len(before)] == before
