"""Every feature through every interface: cold and warm, at its usual size and at ten times that."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import ROOT, timed
from benchmarks.survey_jobs import SIZES, jobs, write_inputs

IN_PYTHON = """
import json, sys, time, warnings, bellmark as bm
warnings.simplefilter("ignore")
times = []
for size in (1, 1, 10):
    began = time.perf_counter()
    eval(sys.argv[1].format(size=size, out=f"out/python-{len(times)}"))
    times.append(time.perf_counter() - began)
print(json.dumps({"times": times[1:]}))
"""
ESCAPES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


def in_a_terminal(words):
    """The seconds that a command takes, those until it first shows something, and its longest silence."""
    ours, theirs = pty.openpty()
    moments, shown = [time.perf_counter()], b""
    command = [sys.executable, "-m", "bellmark", *shlex.split(words)]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    with suppress(OSError):  # Linux's way to say that the other end has closed.
        while chunk := os.read(ours, 1 << 16):
            shown += chunk
            if ESCAPES.sub(b"", chunk).strip():
                moments.append(time.perf_counter())
    os.close(ours)
    assert process.wait() == 0, (words, shown[-500:])
    gaps = np.diff([*moments, time.perf_counter()])
    return {"seconds": gaps.sum(), "first": gaps[0], "silence": gaps.max()}


def measure(job, studio):
    def command(size):
        return in_a_terminal(job.command.format(size=size, out=tempfile.mktemp(dir="out")))

    def page(size):
        began = time.perf_counter()
        job.studio(studio, size)
        return time.perf_counter() - began

    for folder in ("cache", "out"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    cold, small, cached = command(1), command(1), set(Path("cache").rglob("*"))
    large = command(10)
    if set(Path("cache").rglob("*")) != cached:  # It was large enough to compile for.
        large = command(10)
    return {
        "cold": cold,
        "command": [small["seconds"], large["seconds"]],
        "python": timed([sys.executable, "-c", IN_PYTHON, job.python])["times"],
        "studio": [page(size) for size in (1,) * job.in_the_server + SIZES][-2:] if job.studio else [],
    }


def describe(found):
    times = [f"{way} {', '.join(f'{s:.2f}' for s in found[way])}" for way in ("python", "command", "studio")]
    return "cold {seconds:.1f}, first sign {first:.1f}, longest silence {silence:.1f}; ".format(
        **found["cold"]
    ) + "; ".join(times[: 2 + bool(found["studio"])])


GAPS = {
    "Seconds until the first sign, cold": lambda found: found["cold"]["first"],
    "Longest silence, cold": lambda found: found["cold"]["silence"],
    "Seconds that a cold start adds": lambda found: found["cold"]["seconds"] - found["command"][0],
    "Growth in Python, for ten times the size": lambda found: found["python"][1] / found["python"][0],
    "Seconds that the command line adds": lambda found: found["command"][1] - found["python"][1],
    "Seconds that the studio adds": lambda found: (found["studio"] or found["python"])[1] - found["python"][1],
}


def survey():
    """Seconds, at the usual size and at ten times that; then the worst gaps. BELLMARK_ONLY, a pattern, picks jobs."""
    sys.path.insert(0, str(ROOT / "tests"))
    from serving import serving

    results = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        caches = dict.fromkeys(("NUMBA_CACHE_DIR", "BELLMARK_CACHE", "TORCHINDUCTOR_CACHE_DIR"), f"{folder}/cache")
        with mock.patch.dict(os.environ, caches), serving(Path(folder)) as studio:
            for name, job in jobs().items():
                if re.search(os.environ.get("BELLMARK_ONLY", ""), name):
                    results[name] = measure(job, studio)
                    print(f"  {name}: {describe(results[name])}", flush=True)
    for title, gap in GAPS.items():
        worst = sorted(((gap(found), name) for name, found in results.items()), reverse=True)
        listed = ", ".join(f"{name} {value:.1f}" for value, name in worst[:5])
        print(f"  {title}: median {np.median([value for value, _ in worst]):.1f}; {listed}")
