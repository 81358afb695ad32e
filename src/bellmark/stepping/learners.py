"""A learner with a table or linear values, a step or an episode at a time."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark import training
from bellmark.classic.learner import ClassicLearner
from bellmark.classic.plan import plan
from bellmark.classic.settings import Ascending, Classic
from bellmark.core.errors import BellmarkError
from bellmark.core.pairs import user_dict
from bellmark.core.protocols import Leg
from bellmark.registry import find_algorithm
from bellmark.runs.budget import Budget
from bellmark.runs.options import RunOptions
from bellmark.runs.progress import Display
from bellmark.stepping.view import View, checked_count, known_world_of


class LearnerStepper:
    """It learns just what `train` would with the same settings and `steps=horizon`.

    Args:
        algorithm: One that learns values in a table or with features, such as "sarsa-lambda".
        env: A finite world.
        horizon: The steps over which exploration and step sizes fall, if they do.
        settings: The algorithm's own.
    """

    def __init__(
        self,
        algorithm: str,
        env: Any,
        *,
        horizon: int = 100_000,
        seed: int = 0,
        env_args: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        typed = find_algorithm(algorithm).settings_class(**settings)
        if not isinstance(typed, Classic) or isinstance(typed, Ascending):
            raise BellmarkError(f"{algorithm} keeps no table of values to step through. Use one such as sarsa or td.")
        self._horizon = Budget(steps=horizon)
        request = training.Request(typed, env, self._horizon, RunOptions(seed=seed), user_dict(env_args, "env_args"))
        setup = training.prepare(request, Display(progress=False).notice)
        known_world_of(setup.source)
        settled: Any = plan(typed.updated(compiled=True, check=True), None, self._horizon, setup).settings
        self.settings, self._learner = settled, ClassicLearner(settled, setup)

    def step(self, steps: int = 1) -> View:
        return self._advance(self._learner.steps + checked_count(steps), sys.maxsize)

    def play(self, episodes: int = 1, max_steps: int = 1_000_000) -> View:
        """Until that many more episodes have ended, or for `max_steps`."""
        learner = self._learner
        return self._advance(learner.steps + checked_count(max_steps), learner.episodes + checked_count(episodes))

    @property
    def view(self) -> View:
        learner = self._learner
        world, state, estimates, traces, truth = learner.insides()

        def by_state(playable: Any) -> np.ndarray:
            spread = np.zeros(len(world.rows))
            spread[world.playable] = playable
            return spread

        action_values = np.full(world.legal.shape, np.nan)
        if not self.settings.options.predicts:
            action_values[world.playable] = estimates = np.where(world.legal[world.playable], estimates, np.nan)
        values = by_state(np.nanmax(estimates, axis=1))
        return View(
            *(world, self.settings.gamma, learner.steps, values, truth and by_state(truth.values)),
            *(action_values, action_values == values[:, None]),
            episodes=learner.episodes,
            traces=None if traces is None else by_state(traces.max(axis=1)),
            state=state,
        )

    def _advance(self, last_step: int, last_episode: int) -> View:
        learner, horizon = self._learner, self._horizon.steps or 0
        while learner.steps < last_step and learner.episodes < last_episode:
            learner.advance(Leg(min(1, learner.steps / horizon), last_step, last_episode, horizon))
        learner.check_bounded()
        return self.view
