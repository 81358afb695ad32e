"""When a run stops, and how far along its schedules are."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveFloat

from bellmark.core.settings import Settings

Count = Annotated[int, Field(gt=0, le=10**18)]


@dataclass(frozen=True)
class Totals:
    """What a run has used, over all its sittings."""

    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0


class Budget(Settings):
    steps: Count | None = None
    """Stop after this many steps, each one decision in one environment. Environments step together, so it is
    rounded up to a multiple of their number."""
    episodes: Count | None = None
    """Stop after this many episodes."""
    minutes: PositiveFloat | None = None
    """Stop after this long, start-up included. Fractions are fine."""
    until: float | None = None
    """Stop when 100 fresh episodes average this score. The weights that passed become the run's agent."""

    @property
    def is_empty(self) -> bool:
        return self.until is None and self.horizon() is None

    def horizon(self) -> Budget | None:
        """The one budget for schedules to run over. Counts come before the clock, because they repeat exactly."""
        for name in ("steps", "episodes", "minutes"):
            if (value := getattr(self, name)) is not None:
                return Budget(**{name: value})
        return None

    def times(self, share: float) -> Budget:
        counts = {name: math.ceil(share * count) for name in ("steps", "episodes") if (count := getattr(self, name))}
        return self if share == 1 else self.updated(**counts, minutes=self.minutes and share * self.minutes)

    def shares(self, totals: Totals) -> dict[str, float]:
        """How much of each budget is used."""
        shares = {}
        if self.steps:
            shares["steps"] = totals.steps / self.steps
        if self.episodes:
            shares["episodes"] = totals.episodes / self.episodes
        if self.minutes:
            shares["minutes"] = totals.seconds / (60 * self.minutes)
        return shares

    def share(self, totals: Totals) -> float:
        return min(1.0, max(self.shares(totals).values(), default=0.0))

    def met(self, totals: Totals, passed: float | None = None) -> str | None:
        """The name of a budget that is used up. `passed` is the best score confirmed for `until`."""
        if self.until is not None and passed is not None and passed >= self.until:
            return "until"
        return next((name for name, share in self.shares(totals).items() if share >= 1), None)
