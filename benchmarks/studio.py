"""The studio, as a browser sees it."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bellmark as bm
from benchmarks.harness import ROOT, row

LINES = 1_000_000


def write_long_run(folder):
    """A real run of DQN, whose log is made long with lines like its own."""
    bm.train("dqn", "CartPole-v1", steps=3_000, out=folder)
    model = next(line for line in reversed(bm.Run(folder).metrics) if "loss" in line and "return" in line)
    noise = np.random.default_rng(0).normal(size=LINES).cumsum().tolist()
    with (folder / "metrics.jsonl").open("w") as log:
        for count, gain in enumerate(noise, 1):
            totals = {"steps": 2_000 * count, "episodes": 9 * count, "seconds": count / 8}
            line = {"evaluation_return": gain} if count % 25_000 == 0 else model | {"return": gain}
            log.write(json.dumps(totals | line | totals) + "\n")


def pages():
    """Milliseconds from a new server's printing its address to a drawn page, in a new tab. Target: 1,000 for each."""
    sys.path.insert(0, str(ROOT / "tests"))
    from serving import chromium, serving

    signs = {"lab": ".cell", "runs/open/long": "canvas[data-points]", "play": ".board button", "solve": ".drop"}
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        write_long_run(Path(folder, "long"))
        print(f"  the long log has {LINES:,} lines in {Path(folder, 'long/metrics.jsonl').stat().st_size / 1e6:.0f} MB")
        starts = []
        for place, sign in signs.items():
            times = []
            for _ in range(3):
                page, began = browser.new_page(), time.perf_counter()
                with serving(folder) as studio:
                    starts.append(1e3 * (time.perf_counter() - began))
                    began = time.perf_counter()
                    page.goto(f"{studio.address}#/{place}", wait_until="commit")
                    while not page.locator(sign).count():
                        time.sleep(0.02)
                    times.append(1e3 * (time.perf_counter() - began))
                page.close()
            row(place, times, " ms")
        row("the command, until it prints its address", starts[:3], " ms")
