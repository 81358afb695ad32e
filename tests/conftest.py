import json
import os
from dataclasses import dataclass

import pytest

from bellmark import cli

os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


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
