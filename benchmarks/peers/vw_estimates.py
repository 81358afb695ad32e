"""Vowpal Wabbit's IPS, its interval and self-normalised IPS, for the policy in a log's `rule` column.

python vw_estimates.py LOG
"""

import json
import sys
import time

import pandas as pd
from estimators.bandits import gaussian, ips, snips

log = pd.read_csv(sys.argv[1], usecols=["arm", "reward", "propensity", "rule"])
rows = log.propensity.tolist(), log.reward.tolist(), (log.arm == log.rule).astype(float).tolist()
began = time.perf_counter()
plain, normalised, interval = ips.Estimator(), snips.Estimator(), gaussian.Interval()
for logged, reward, target in zip(*rows, strict=True):
    plain.add_example(logged, reward, target)
    normalised.add_example(logged, reward, target)
    interval.add_example(logged, reward, target)
result = {"ips": plain.get(), "snips": normalised.get(), "interval": interval.get()}
print(json.dumps(result | {"seconds": time.perf_counter() - began}))
