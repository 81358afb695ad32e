"""Playing whole episodes with a fixed agent, and what their scores say."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bellmark.core import machine
from bellmark.core.displayed import Displayed
from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.intervals import half_interval
from bellmark.core.seeding import draw_seed, generator
from bellmark.envs.atari_scores import human_normalised, published_scores
from bellmark.envs.atari_settings import NO_OPS, find_protocol
from bellmark.envs.pool import EnvFault, Pool
from bellmark.envs.source import EnvSource
from bellmark.envs.stacks import Stacks
from bellmark.runs.agents import Agent, plays_a_game
from bellmark.runs.options import EvaluationSettings

DEFAULT_EPISODES = 100
STEP_CAP = 10_000
PARALLEL_ENVS = 20
PARALLEL_EMULATORS = 8


class CapWarning(Notice):
    """Some episodes were cut short."""


@dataclass(frozen=True)
class Evaluation(Displayed):
    """Undiscounted returns, in the order in which the episodes began. For several seeds, each seed's mean."""

    returns: list[float]
    lengths: list[float]
    # How many episodes terminated, as opposed to being truncated or cut short.
    terminated: int
    # How many were cut short at `max_steps`.
    capped: int
    max_steps: int | None
    atari: dict[str, Any] | None = None
    runs: list[Evaluation] = field(default_factory=list)

    def __repr__(self) -> str:
        low, high = self.interval
        return f"<Evaluation: mean return {self.mean:g} over {self.episodes:,} episodes, 95% from {low:g} to {high:g}>"

    @classmethod
    def of_seeds(cls, runs: list[Evaluation]) -> Evaluation:
        means, lengths = [run.mean for run in runs], [float(np.mean(run.lengths)) for run in runs]
        terminated, capped = sum(run.terminated for run in runs), sum(run.capped for run in runs)
        return cls(means, lengths, terminated, capped, runs[0].max_steps, runs=runs)

    @property
    def episodes(self) -> int:
        return sum(run.episodes for run in self.runs) or len(self.returns)

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def interval(self) -> tuple[float, float]:
        """Student's 95% interval for the mean. One episode has none, and gives its return twice."""
        half = float(half_interval(np.std(self.returns, ddof=1), len(self.returns))) if len(self.returns) > 1 else 0.0
        return self.mean - half, self.mean + half

    @property
    def cap_notice(self) -> str | None:
        if not self.capped:
            return None
        return (
            f"{self.capped} of {self.episodes} episodes had not ended after {self.max_steps:,} steps and were "
            "cut short at that cap. --max-steps (max_steps= in Python) moves it."
        )


def of_any(agent: Any, env: Any, arguments: Mapping[str, Any] | None, settings: EvaluationSettings) -> Evaluation:
    """For an agent of an environment or of a game. Without `env`, in its own."""
    if plays_a_game(agent):
        return agent.evaluate(agent.open(env, arguments), settings)
    result = evaluate(agent, agent.interface.open(env, arguments), settings)
    assert result is not None
    return result


def evaluate(
    agent: Agent,
    source: EnvSource,
    settings: EvaluationSettings,
    parallel: int | None = None,
    workers: int | None = None,
    abandon: Callable[[], bool] = lambda: False,
) -> Evaluation | None:
    """None if `abandon` turned true on the way."""
    pipeline, rng = agent.interface.pipeline, generator(settings.seed, "evaluation")
    if pipeline is None:
        if settings.protocol is not None:
            raise BellmarkError(f"A protocol is for Atari games, and {source.recipe.name} is not one.")
        episodes, epsilon = settings.episodes or DEFAULT_EPISODES, 0.0
        count = min(episodes, parallel or PARALLEL_ENVS)
        cap = settings.max_steps or (None if source.time_limit else STEP_CAP)
        workers = source.suitable_workers(count) if workers is None else workers
    else:
        protocol = find_protocol(settings.protocol or "default")
        episodes, epsilon = settings.episodes or protocol.episodes, protocol.epsilon
        source, cap = source.limited_to(protocol.frames), settings.max_steps
        count, workers = min(episodes, PARALLEL_EMULATORS), machine.cores()

    def policy(frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
        actions = agent.choose(frames, masks)
        if epsilon:
            return np.where(
                rng.random(len(actions)) < epsilon, rng.integers(masks.shape[1], size=len(actions)), actions
            )
        return actions

    with (
        closing(source.pool(count, draw_seed(rng), workers, pipeline, agent.actions)) as pool,
        agent.playing(settings.seed),
    ):
        played = _play(policy, pool, agent.interface.stack, episodes, cap, abandon)
    if played is None:
        return None
    returns, lengths, terminated, capped = played
    report = None
    if pipeline is not None and source.game is not None:
        report = {
            "game": source.game.rom,
            "protocol": protocol.name,
            "epsilon": epsilon,
            "no_ops": NO_OPS,
            "max_frames": source.game.frames,
            "sticky_actions": source.game.sticky,
            "human_normalised": human_normalised(source.game.rom, float(returns.mean())),
            "published": published_scores().get(source.game.rom, {}),
        }
    return Evaluation(returns.tolist(), lengths.tolist(), terminated, capped, cap, report)


def _play(
    policy: Callable[[np.ndarray, np.ndarray], np.ndarray],
    pool: Pool,
    stack: int,
    episodes: int,
    cap: int | None,
    abandon: Callable[[], bool],
) -> tuple[np.ndarray, np.ndarray, int, int] | None:
    """Scores the first episodes to begin. Taking the first to end would favour the short ones."""
    returns, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    terminated = capped = begun = 0
    episode_of = np.full(pool.count, -1)
    try:
        while begun < episodes:
            # Only an episode's own ending resets an environment, so after a cap the whole pool starts again.
            step = pool.start()
            stacks, in_play = Stacks(stack, step), np.ones(pool.count, bool)
            while True:
                for index in np.flatnonzero(step.started & in_play)[: episodes - begun]:
                    episode_of[index], begun = begun, begun + 1
                if begun == episodes:
                    in_play &= episode_of >= 0
                if not in_play.any():
                    break
                if abandon():
                    return None
                pool.send(policy(stacks.frames, step.masks), in_play)
                step = pool.receive()
                stacks.push(step)
                counted = step.acted & in_play
                returns[episode_of[counted]] += step.rewards[counted]
                lengths[episode_of[counted]] += 1
                over = counted & step.ended
                terminated += int((over & step.terminated).sum())
                if cap is not None:
                    cut = counted & ~over & (lengths[episode_of] >= cap)
                    capped += int(cut.sum())
                    in_play &= ~cut
                    over |= cut
                episode_of[over] = -1
    except EnvFault as fault:
        episode = episode_of[fault.index]
        where = (
            f"step {lengths[episode] + 1:,} of evaluation episode {episode + 1}" if episode >= 0 else "an evaluation"
        )
        raise fault.at_step(where) from fault.__cause__
    return returns, lengths, terminated, capped
