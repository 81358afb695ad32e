"""MABWiser, one choice and one update at a time. Prints one JSON object.

python mab.py testbed RULE RUNS SEED
python mab.py live RULE FEATURES SEED
"""

import json
import sys
import time

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

ARMS = list(range(10))
POLICIES = {
    "epsilon-greedy": lambda: LearningPolicy.EpsilonGreedy(0.1),
    "ucb": lambda: LearningPolicy.UCB1(2**0.5),
    "ucb1": LearningPolicy.UCB1,
    "thompson": LearningPolicy.ThompsonSampling,
    "linucb": LearningPolicy.LinUCB,
    "linear-thompson": LearningPolicy.LinTS,
}


def testbed(rule, runs, rng):
    began, regret = time.perf_counter(), 0
    for run in range(runs):
        means, bandit = rng.normal(size=10), MAB(ARMS, POLICIES[rule](), seed=run)
        bandit.fit(ARMS, rng.normal(means))  # It cannot choose before a fit.
        best = means.max()
        regret += (best - means).sum()
        for noise in rng.normal(size=990):
            arm = bandit.predict()
            bandit.partial_fit([arm], [means[arm] + noise])
            regret += best - means[arm]
    return {"seconds": time.perf_counter() - began, "regret": regret / runs}


def live(rule, features, rng, steps=2_000):
    bandit, rewards = MAB(ARMS, POLICIES[rule]()), rng.integers(2, size=steps).tolist()
    contexts = rng.normal(size=(steps, 1, features)) if features else [None] * steps
    bandit.fit(ARMS, rewards[:10], rng.normal(size=(10, features)) if features else None)
    began = time.perf_counter()
    for reward, context in zip(rewards, contexts, strict=True):
        bandit.partial_fit([bandit.predict(context)], [reward], context)
    return {"microseconds": 1e6 * (time.perf_counter() - began) / steps}


job, rule, size, seed = sys.argv[1:]
print(json.dumps({"testbed": testbed, "live": live}[job](rule, int(size), np.random.default_rng(int(seed)))))
