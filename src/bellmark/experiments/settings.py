"""What sweeps, tuning and comparisons take."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.settings import Settings
from bellmark.runs.budget import Budget

MOST_RUNS = 100_000


class Measure(Settings):
    metric: str | None = None
    """Score a run by this name in metrics.jsonl. Unless given, by its agent's mean return in fresh episodes; or, if it
    evaluated a policy, by rms_error."""
    minimise: bool | None = None
    """Whether a lower score is better. Unless given, only for errors and losses."""
    score_episodes: PositiveInt | None = None
    """Fresh episodes in a score: 100 unless given, or 30 games of Atari."""
    protocol: str | None = None
    """For Atari: default, nature or nips2013."""


class Resources(Settings):
    jobs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The most runs at once. Unless given, as many as there are cores for."""
    cores: PositiveInt = 1
    """Cores for each run."""
    gigabytes: PositiveFloat | None = None
    """Memory that one run needs. No more run at once than fit."""
    device: str = "cpu"
    """Where networks run: cpu, cuda, cuda:1, or auto for CUDA if it is there."""
    ray: str | None = None
    """Run on the Ray cluster at this address, such as 10.0.0.5:6379."""
    gpus: PositiveFloat = 1.0
    """With ray and a GPU: the share of one that each run takes."""
    send: tuple[str, ...] = ()
    """With ray: data files or folders that the environment reads. Its code travels by itself."""


class Experiment(Resources, Measure, Budget):
    seeds: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 5
    """Runs of each combination, with seeds from 0. A larger number adds more."""
    network: str | None = None
    """Your own network, as path/file.py:Name."""
    checkpoint_seconds: NonNegativeFloat | None = None
    """Time between checkpoints. Unless given, 100 times as long as one takes, from 2 seconds to 2 minutes."""
    discard_checkpoint: bool = False
    """Drop each run's checkpoint when it finishes. It then cannot be extended."""

    def part[Part: Settings](self, kind: type[Part], **more: Any) -> Part:
        return kind(**{name: getattr(self, name) for name in self.model_fields_set & kind.model_fields.keys()} | more)


class Tuning(Experiment):
    trials: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 30
    """Settings to try, pruned ones included. A larger number adds more."""
    seeds: Annotated[int, Field(ge=1, le=1_000)] = 5
    """Fresh seeds on which the winner, and the settings that it is to replace, are measured."""
    study_seed: NonNegativeInt = 0
    """Fixes the search's own draws."""
    prune: bool = True
    """Drop a trial whose best score is below the median at a quarter or a half of its budget."""
