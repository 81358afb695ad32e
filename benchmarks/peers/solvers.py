"""python solvers.py LIBRARY METHOD KIND SIZE SEED LIMIT VALUES.npy

Times building a model and solving it to 1e-6, from the input form that the library takes, after a warm-up on a small
one. A quick run is timed again, since the first pays for memory that the system has never handed out.
"""

import itertools
import json
import signal
import sys
import time

import numpy as np
from models import build
from scipy import sparse

TOLERANCE = 1e-6
REPEATED_UNDER = 3


def bellmark(_, states, actions, transitions, rewards, gamma):
    import bellmark as bm

    def run():
        if states is None:
            mdp = bm.MDP.from_arrays(transitions, rewards, order="sas")
        else:
            mdp = bm.MDP.from_pairs(states, actions, transitions, rewards)
        solution = bm.solve(mdp, gamma, tolerance=TOLERANCE)
        assert solution.converged
        return solution.values, solution.policy

    return run


def quantecon(method, states, actions, transitions, rewards, gamma):
    from quantecon.markov import DiscreteDP

    name, _, sweeps = method.partition("-")

    def run():
        # Its values are within half of epsilon.
        result = DiscreteDP(rewards, transitions, gamma, states, actions).solve(
            name, epsilon=2 * TOLERANCE, max_iter=10**7, k=int(sweeps or 20)
        )
        return result.v, result.sigma

    return run


def mdpsolver(method, states, actions, transitions, rewards, gamma):
    import mdpsolver

    size = transitions.shape[-1]
    matrix, count = sparse.csr_matrix(transitions.reshape(-1, size)), rewards.size // size

    def nested(entries):
        rows = [entries[first:stop].tolist() for first, stop in itertools.pairwise(matrix.indptr.tolist())]
        return [rows[first : first + count] for first in range(0, len(rows), count)]

    lists = {"tranMatProbs": nested(matrix.data), "tranMatColumns": nested(matrix.indices)}
    rewards, (name, update) = rewards.reshape(size, count).tolist(), method.split("-")

    def run():
        model = mdpsolver.model()
        model.mdp(discount=gamma, rewards=rewards, **lists)
        model.solve(algorithm=name, update=update, tolerance=TOLERANCE)
        return model.getValueVector(), model.getPolicy()

    return run


library, method, kind, size, seed, limit, out = sys.argv[1:]
prepare = globals()[library]
# We compile only for a model that is large enough, and some of the peers' methods are slow on such a one.
prepare(method, *build(kind, 400 if kind == "dense" or library != "bellmark" else 50_000, 100))()
run, seconds = prepare(method, *build(kind, size, seed)), []
while not seconds or (len(seconds) == 1 and seconds[0] < REPEATED_UNDER):
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    began = time.perf_counter()
    values, _ = run()
    seconds.append(time.perf_counter() - began)
    signal.setitimer(signal.ITIMER_REAL, 0)
np.save(out, values)
print(json.dumps({"first": seconds[0], "again": seconds[-1]}))
