"""An exact solver, a sweep at a time."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark.core.errors import Notice
from bellmark.core.pairs import user_dict
from bellmark.envs.source import open_source
from bellmark.mdp.solution import Solution
from bellmark.mdp.solving import solve
from bellmark.stepping.view import View, checked_count, known_world_of

FIRST_SWEEPS = 32
USUAL_GAMMA = 0.99


class SolverStepper:
    """`step` makes sweeps or improvements, and `view` is how the values then stand.

    Args:
        method: One of `solve`'s, such as "value-iteration".
        env: A finite world.
        gamma: The discount. Unless given, the world's own, or else 0.99.
        policy: A policy to evaluate, in any form that `solve` takes.
    """

    def __init__(
        self,
        method: str,
        env: Any,
        gamma: float | None = None,
        *,
        policy: Any = None,
        env_args: Mapping[str, Any] | None = None,
    ) -> None:
        source = open_source(env, user_dict(env_args, "env_args"))
        self._world, self._method, self._policy, self._steps = known_world_of(source), method, policy, 0
        self._gamma = next(value for value in (gamma, source.gamma, USUAL_GAMMA) if value is not None)
        self._exact = self._solved().values
        self._record(FIRST_SWEEPS)

    def step(self, steps: int = 1) -> View:
        wanted = self._steps + checked_count(steps)
        while wanted > self._last and self._is_capped:
            self._record(4 * self._last)
        self._steps = min(wanted, self._last)
        return self.view

    @property
    def view(self) -> View:
        now, mdp = self._recorded.after(self._steps), self._world.mdp
        greedy, pairs = np.zeros(self._world.legal.shape, bool), now.tied & (mdp.parts.pair_actions >= 0)
        greedy[mdp.parts.dynamics.owners[pairs], mdp.parts.pair_actions[pairs]] = True
        finished = self._steps == self._last and not self._is_capped
        values = self._recorded.values if finished else now.values
        return View(self._world, self._gamma, self._steps, values, self._exact, now.action_values, greedy, finished)

    def _record(self, sweeps: int) -> None:
        """A solver cannot be paused, so it is run ahead, and run again if the steps catch up with it."""
        self._recorded = self._solved(method=self._method, record=True, max_sweeps=sweeps)
        assert self._recorded.sweeps is not None
        self._last = len(self._recorded.sweeps) - 1
        self._is_capped = self._last >= sweeps

    def _solved(self, **settings: Any) -> Solution:
        with warnings.catch_warnings(action="ignore", category=Notice):
            return solve(self._world.mdp, self._gamma, policy=self._policy, **settings)
