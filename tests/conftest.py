import json
import os
import re
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pytest

from bellmark import cli
from bellmark.core import machine

os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
# Tests run side by side, and then threads that wait for each other take ten times as long.
ON_ONE_CORE = ("test_agents", "test_alphazero", "test_deep_policies", "test_dqn", "test_export", "test_resume")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    lines = Path(__file__).with_name("slow.txt").read_text().splitlines()
    slow = re.compile("|".join(line for line in lines if not line.startswith("#")))
    for item in items:
        if slow.search(item.nodeid):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def _with_few_threads(request):
    with machine.limited_to(1) if request.module.__name__ in ON_ONE_CORE else nullcontext():
        yield


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELLMARK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@dataclass
class Printed:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def complaint(self):
        """The one line that bad input gets."""
        assert self.status == 2
        assert self.out == ""
        assert "Traceback" not in self.err
        assert self.err.splitlines()[-1].startswith("bellmark: ")
        return self.err.splitlines()[-1]


@pytest.fixture
def command(capfd):
    def run(*words):
        capfd.readouterr()
        status = cli.run([str(word) for word in words])
        return Printed(status, *capfd.readouterr())

    return run
