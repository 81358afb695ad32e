"""The three numbers by which a policy can be judged as a whole, and whose gradients policy methods follow."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError
from bellmark.mdp import graphs, policies
from bellmark.mdp.chains import END, MarkovChain, MarkovRewardProcess
from bellmark.mdp.model import MDP


class Objectives(NamedTuple):
    """d is the long-run share of steps taken in each state, with a new episode after each ending."""

    # The mean of v(S_0).
    start_value: float
    # The sum of d(s) v(s).
    average_value: float
    # The sum of d(s) r(s), which is the reward of a step.
    average_reward: float


def objectives_of(mdp: MDP, policy: Any, gamma: float, start: Any = None) -> Objectives:
    """Only the states that the policy reaches count."""
    process, _ = policies.process_under(mdp, policy)
    first = MarkovChain.of(mdp, policy).distribution(0, start)
    reached = np.flatnonzero(graphs.reachable(process, np.flatnonzero(first)))
    matrix, rewards, first = process.matrix[reached][:, reached], process.rewards[reached], first[reached]
    ended = process.lengths[reached] == 0
    if ended.all():
        raise BellmarkError("The start is terminal, so the policy never takes a step.")
    names = [mdp.states[state] if state < len(mdp.states) else END for state in reached.tolist()]
    values = MarkovRewardProcess(matrix, rewards, names).values(gamma)
    # Every ending leads to one more state, and that to the starts: their product could be dense.
    endings, beginnings = sparse.csr_array(ended[:, None].astype(float)), sparse.csr_array(first[None])
    endless = MarkovChain(sparse.block_array([[matrix, endings], [beginnings, None]], format="csr"))
    shares = endless.stationary(np.append(first, 0))[:-1] * ~ended
    shares /= shares.sum()
    return Objectives(float(first @ values), float(shares @ values), float(shares @ rewards))
