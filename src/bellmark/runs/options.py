"""What a run takes besides its algorithm's settings and its budget, and what an evaluation takes."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from bellmark.core.settings import Settings


class RunOptions(Settings):
    seed: NonNegativeInt = 0
    """Fixes everything random in the run."""
    seeds: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Make this many runs in parallel, with seeds from 0, in OUT/seed-0 and so on. A larger number adds more."""
    preset: str | None = None
    """Where unset settings come from: a name, or a .toml file as tune saves. Unless given, the
    one that suits the environment's spaces."""
    device: str = "cpu"
    """Where the network runs: cpu, cuda, cuda:1, or auto for CUDA if it is there."""
    ray: str | None = None
    """alphazero: spread self-play over the Ray cluster at this address, such as 10.0.0.5:6379."""
    checkpoint_seconds: NonNegativeFloat | None = None
    """Time between checkpoints. Unless given, 100 times as long as one takes, from 2 seconds to 2 minutes."""
    discard_checkpoint: bool = False
    """Drop the checkpoint when the run finishes. The run then cannot be extended."""
    tensorboard: bool = False
    """Also write the metrics for TensorBoard (needs the tensorboard extra)."""


class EvaluationSettings(Settings):
    episodes: PositiveInt | None = None
    """Episodes to play: 100 unless given, or 30 games of Atari."""
    seed: NonNegativeInt = 0
    """Fixes the episodes. They differ from those of training, whatever its seed."""
    protocol: str | None = None
    """For Atari: default (epsilon 0.001, 108,000 frames at most), nature (0.05, 18,000) or nips2013 (0.05, 108,000)."""
    max_steps: PositiveInt | None = None
    """Cut episodes short here. Unless given, 10,000 for an environment that declares no time limit."""
