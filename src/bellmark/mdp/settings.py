"""What `solve` can be asked. Light to import, so that `--help` can show it."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.settings import Settings, Share

Method = Literal[
    "policy-iteration",
    "modified-policy-iteration",
    "value-iteration",
    "in-place",
    "prioritised-sweeping",
    "real-time",
    "linear-programming",
    "accelerated",
    "direct",
    "iterative",
]


class SolveSettings(Settings):
    gamma: Share | None = None
    """The discount; 1 gives the total reward. Give this, a horizon, or both; or ask for the average."""
    horizon: PositiveInt | None = None
    """Count only this many steps."""
    average: bool = False
    """Find the best reward a step in the long run."""
    minimize: bool = False
    """Treat the rewards as costs. A table with a cost column is minimised anyway."""
    tolerance: PositiveFloat = 1e-6
    """The largest error to allow in any value."""
    method: Method | None = None
    """Unless given, one that is fast for the model. direct and iterative evaluate a policy or a reward process."""
    max_sweeps: NonNegativeInt | None = None
    """Stop after this many sweeps or improvements, and give the values as they then stand, with their bound."""
    record: bool = False
    """Keep the values of every sweep."""
