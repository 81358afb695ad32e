"""A bandit rule on arms that pay 0 or 1, a pull at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import special

from bellmark.bandits.serving import Bandit
from bellmark.bandits.settings import parse_rule
from bellmark.core.errors import BellmarkError
from bellmark.core.seeding import generator
from bellmark.stepping.view import checked_count

Array = np.ndarray


@dataclass(frozen=True)
class BanditView:
    """Arrays have one entry for each arm."""

    means: Array
    pulls: Array
    successes: Array

    @property
    def steps(self) -> int:
        return int(self.pulls.sum())

    @property
    def regret(self) -> float:
        return float(self.pulls @ (self.means.max() - self.means))

    def posteriors(self, means: Array) -> Array:
        """(arms, means): the density of each arm's mean, from a uniform prior."""
        won, lost = self.successes[:, None], (self.pulls - self.successes)[:, None]
        return np.exp(special.xlogy(won, means) + special.xlog1py(lost, -means) - special.betaln(won + 1, lost + 1))


class BanditStepper:
    """`means` is each arm's chance of paying 1."""

    def __init__(self, rule: str, means: Sequence[float], *, seed: int = 0) -> None:
        means = list(means) if np.iterable(means) else []
        if len(means) < 2 or not all(isinstance(m, Real) and 0 <= float(m) <= 1 for m in means):
            raise BellmarkError("Give two or more means from 0 to 1, as in 0.9, 0.8, 0.5.")
        self._means = np.array(means, float)
        self._bandit = Bandit(rule, len(means), seed=seed, floor=parse_rule(rule).floor)
        self._rng, self._tallies = generator(seed, "rewards"), np.zeros((2, len(means)), int)

    def step(self, steps: int = 1) -> BanditView:
        for _ in range(checked_count(steps)):
            choice = self._bandit.choose()
            reward = int(self._rng.random() < self._means[int(choice.arm)])
            self._bandit.update(choice, reward)
            self._tallies[:, int(choice.arm)] += 1, reward
        return self.view

    @property
    def view(self) -> BanditView:
        return BanditView(self._means, *self._tallies.copy())
