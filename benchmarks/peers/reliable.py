"""rliable's statistics of two score matrices, each (seeds, environments): reliable.py FILE"""

import json
import sys
import time

import numpy as np
from rliable import library, metrics

stored = np.load(sys.argv[1])
ours, theirs, thresholds = stored["ours"], stored["theirs"], stored["thresholds"]
began, found = time.perf_counter(), {}
for name, (values, intervals) in {
    "iqm": library.get_interval_estimates({"": ours}, lambda x: np.array([metrics.aggregate_iqm(x)]), reps=10_000),
    "profile": library.create_performance_profile({"": ours}, thresholds, reps=2_000),
    "improvement": library.get_interval_estimates({"": (ours, theirs)}, metrics.probability_of_improvement, reps=2_000),
}.items():
    found[name] = [np.ravel(part).tolist() for part in (values[""], *intervals[""])]
print(json.dumps(found | {"seconds": time.perf_counter() - began}))
