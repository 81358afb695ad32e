"""Batch TD and batch Monte Carlo: the values at which each would come to rest on the same episodes, in any order.

For TD those are the exact values of the counted model (Sutton and Barto, section 6.3). For Monte Carlo they are the
mean returns, which hang together only where an episode was cut short; so they too are counted, and solved.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step
from bellmark.classic.rules.counting import Counting, Model, count, count_step, model_from
from bellmark.classic.rules.n_step import Recent, keep
from bellmark.classic.settings import Options
from bellmark.classic.values import Values
from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.native import jitted
from bellmark.mdp.listing import ENDS


class Counted(NamedTuple):
    model: Model


@jitted
def batch_td(_: Actor, counted: Counted, step: Step) -> None:
    count_step(counted.model, step)


class Visits(NamedTuple):
    model: Model
    recent: Recent
    # For each state its first step in the episode; or empty, if every visit counts.
    firsts: np.ndarray


@jitted
def batch_monte_carlo(actor: Actor, visits: Visits, step: Step) -> None:
    """A visit earns its return at once. Then it leads to where the episode was cut, with the discount as its chance."""
    recent, steps = visits.recent, keep(visits.recent, step) + 1
    if not step.ended and steps < len(recent.states):
        return
    for t in range(steps - 1 if visits.firsts.size else -1, -1, -1):
        visits.firsts[recent.states[t]] = t
    total, discount = 0.0, 0.0 if step.terminated else 1.0
    for t in range(steps - 1, -1, -1):
        total, discount = recent.rewards[t] + actor.habits.gamma * total, actor.habits.gamma * discount
        if not visits.firsts.size or visits.firsts[recent.states[t]] == t:
            for successor, share in ((step.next_state, discount), (ENDS, 1 - discount)):
                if share > 0:
                    count(visits.model, recent.states[t], 0, successor, total, share)


class BatchTD(Counting):
    learn, solves = staticmethod(batch_td), True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory, self._gamma = Counted(self.new_model()), options.gamma

    def learned(self) -> np.ndarray:
        """At gamma 1 there are none until every state has been seen to lead to an ending, and zeros stand in."""
        try:
            return self._solved(())
        except BellmarkError:
            return np.zeros_like(self.values.weights)

    def conclude(self, names: Sequence[Any]) -> None:
        self._solved(names)

    def _solved(self, names: Sequence[Any]) -> np.ndarray:
        from bellmark.mdp.solving import solve

        if not self.memory.model.sizes["outcomes"].item():
            return self.values.weights
        mdp = model_from(Counting.tensors(self), names or range(len(self.values.weights)), range(1))
        with warnings.catch_warnings(action="ignore", category=Notice):
            return solve(mdp, self._gamma, tolerance=1e-9).values.reshape(-1, 1).copy()


class BatchMonteCarlo(BatchTD):
    learn = staticmethod(batch_monte_carlo)  # type: ignore[assignment]

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        firsts = np.zeros(len(values.weights) if options.visits == "first" else 0, np.int32)
        self.memory, self._gamma = Visits(self.memory.model, Recent.blank(options.longest_episode), firsts), 1.0

    def most_outcomes(self, steps: int) -> int:
        return 2 * (steps + self.options.longest_episode)

    def tensors(self) -> dict[str, np.ndarray]:
        return {}
