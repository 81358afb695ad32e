"""Periodic evaluation: when it happens, which weights were best, and whether `until` has been reached."""

import time
from collections.abc import Callable
from statistics import fmean, stdev

from bellmark.core.agent_file import AgentRecord
from bellmark.core.protocols import Learner, State
from bellmark.core.seeding import draw_seed, generator
from bellmark.core.settings import AlgorithmSettings
from bellmark.runs.metrics import Line

TRAINING_PER_EVALUATION = 10
CONFIRMING_EPISODES = 100
FIRST_CONFIRMING_EPISODES = 20
SCALARS = ("best_score", "best_cut_at", "passed", "due_at", "done_at", "seconds")


class Selection:
    def __init__(self, settings: AlgorithmSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self.keeps_best = settings.keeps_best
        self.best: AgentRecord | None = None
        self.best_score = 0.0
        self.best_cut_at: int | None = None
        # The mean of the 100 episodes with which `best` passed `until`, if it did.
        self.passed: float | None = None
        self.due_at = settings.evaluate_every
        self.done_at = 0
        self.seconds = 0.0

    def next_step(self, until: float | None) -> int:
        """When the next evaluation is due, or 0 for never. A run that keeps its last weights needs one only to stop."""
        return self.due_at if self.keeps_best or until is not None else 0

    def passed_by(self, learner: Learner) -> float | None:
        """The score confirmed for the run's agent."""
        return self.passed if self.keeps_best or self.done_at == learner.steps else None

    def is_due(self, learner: Learner, until: float | None) -> bool:
        if not 0 < self.next_step(until) <= learner.steps:
            return False
        if self.best is not None or until is not None:
            return True
        # The first evaluation commits the run to a last one, so it waits until training has paid for both.
        return learner.steps >= 2 * TRAINING_PER_EVALUATION * learner.trial_cost(self._settings.evaluation_episodes)

    def evaluate(
        self, learner: Learner, until: float | None, interrupted: Callable[[], bool], late: Callable[[], bool]
    ) -> Line | None:
        """Returns the metrics; or None, with nothing changed, if it was abandoned."""
        began = time.monotonic()
        # Every evaluation plays from the same starts, so that scores differ by the weights and not by luck.
        seed = draw_seed(generator(self._seed, "periodic"))
        # Once there is a best, the newest weights must be compared with it, even if that overruns the clock.
        trial = learner.evaluate(
            self._settings.evaluation_episodes, seed, False, lambda: interrupted() or (self.best is None and late())
        )
        if trial is None:
            return None
        seconds, score = time.monotonic() - began, fmean(trial.returns)
        line, passed = {"evaluation_return": score}, None
        if until is not None and score >= until:
            returns = self._confirm(learner, until, lambda: interrupted() or late())
            if interrupted():
                return None
            if len(returns) == CONFIRMING_EPISODES:
                line["confirming_return"] = mean = fmean(returns)
                passed = mean if mean >= until else None
        # A score from episodes that were cut short says nothing against one from longer episodes.
        outdated = self.best_cut_at is not None and trial.longest > self.best_cut_at
        if not self.keeps_best:
            self.passed = passed
        elif self.best is None or outdated or score >= self.best_score or passed is not None:
            self.best, self.best_score, self.passed = learner.record(), score, passed
            self.best_cut_at = trial.longest if trial.cut_short else None
        self.done_at, self.seconds = learner.steps, seconds
        self.due_at = learner.steps + max(self._settings.evaluate_every, TRAINING_PER_EVALUATION * trial.cost)
        return line

    def state(self) -> State:
        best = self.best and {"description": self.best.description, "tensors": self.best.tensors}
        scalars = {name: getattr(self, name) for name in SCALARS}
        return {"best": best, "scalars": scalars}

    def load_state(self, state: State) -> None:
        self.best = state["best"] and AgentRecord(**state["best"])
        for name in SCALARS:
            setattr(self, name, state["scalars"][name])

    def _confirm(self, learner: Learner, until: float, abandon: Callable[[], bool]) -> list[float]:
        """Fresh episodes: all 100, unless the first few fall a standard error short."""
        seeds = generator(self._seed, "until", learner.steps)
        returns: list[float] = []
        for episodes in (FIRST_CONFIRMING_EPISODES, CONFIRMING_EPISODES - FIRST_CONFIRMING_EPISODES):
            trial = learner.evaluate(episodes, draw_seed(seeds), True, abandon)
            if trial is None:
                break
            returns += trial.returns
            if fmean(returns) + stdev(returns) / len(returns) ** 0.5 < until:
                break
        return returns
