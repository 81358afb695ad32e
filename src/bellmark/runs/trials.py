"""Evaluating a learner's agent in mid-run, at a cost that the run can plan for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bellmark.core.protocols import Trial
from bellmark.envs.source import EnvSource
from bellmark.runs.agents import Agent
from bellmark.runs.evaluation import evaluate
from bellmark.runs.options import EvaluationSettings

LEAST_CAP = 1_000
FEW_ENVS = 8
# A step of evaluation as a share of a step of training. They are constants so that evaluations fall on the same
# steps in every run.
FAST_STEP_COST = 0.25
EMULATED_STEP_COST = 0.6
COST_BESIDE_A_MODEL = 20.0


class Training(Protocol):
    """How many environments a learner steps together, and the most steps that it has seen in an episode."""

    count: int

    @property
    def longest_episode(self) -> int: ...


@dataclass(frozen=True)
class Trials:
    source: EnvSource
    training: Training
    workers: int
    protocol: str = "default"
    # Whether training steps a compiled model, and not the environment.
    simulated: bool = False
    # Copies to play in, if not as many as training suggests.
    parallel: int | None = None

    def cost(self, episodes: int) -> int:
        return round(self._step_cost * episodes * self.training.longest_episode)

    def play(
        self, agent: Agent, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]
    ) -> Trial | None:
        """Unless `full_length`, an agent that idles far beyond training's longest episode is cut short."""
        cap = None if full_length or self.source.time_limit else max(LEAST_CAP, 2 * self.training.longest_episode)
        protocol = self.protocol if self.source.game else None
        settings = EvaluationSettings(episodes=episodes, seed=seed, protocol=protocol, max_steps=cap)
        # A user who asks for few copies may be unable to afford more.
        parallel = self.parallel or self.training.count * (1 if self.workers or self.training.count < FEW_ENVS else 5)
        result = evaluate(agent, self.source, settings, parallel, self.workers, abandon)
        if result is None:
            return None
        return Trial(
            result.returns, round(self._step_cost * sum(result.lengths)), int(max(result.lengths)), result.capped > 0
        )

    @property
    def _step_cost(self) -> float:
        if self.simulated:
            return COST_BESIDE_A_MODEL
        if self.source.game is not None:
            return EMULATED_STEP_COST
        return 1.0 if self.workers or self.training.count < FEW_ENVS else FAST_STEP_COST
