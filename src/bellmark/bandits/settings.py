"""The rules by name, and their settings."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.core.settings import Rate, Settings, Share


class Rule(NamedTuple):
    summary: str
    # Its own settings. The first may go unnamed, as in epsilon-greedy:0.01.
    settings: tuple[str, ...]


FORGETTING, RANGE, PRIOR = ("discount", "window"), ("low", "high"), ("prior_successes", "prior_failures")
RULES = {
    "greedy": Rule("The best mean so far.", ("initial_value", *FORGETTING)),
    "epsilon-greedy": Rule("Any arm, a fixed share of the time.", ("epsilon", "initial_value", *FORGETTING)),
    "epsilon-decay": Rule("Any arm, less and less often.", ("rate", "gap", "initial_value", *FORGETTING)),
    "optimistic": Rule("Greedy, from means that start high.", ("initial_value", "initial_count", *FORGETTING)),
    "softmax": Rule("Better means more often.", ("temperature", "initial_value", *FORGETTING)),
    "gradient": Rule("Softmax on preferences that follow the reward's gradient.", ("alpha", "baseline")),
    "ucb": Rule("The best mean plus c sqrt(ln t / N).", ("confidence", *FORGETTING)),
    "ucb1": Rule("The same with c = sqrt(2), for rewards in a known range.", (*RANGE, *FORGETTING)),
    "kl-ucb": Rule("A tighter bound, for rewards in a known range.", (*RANGE, *FORGETTING)),
    "gaussian-ucb": Rule("The best mean plus c standard errors.", ("confidence", "noise", *FORGETTING)),
    "thompson": Rule("Each arm as often as it may be best, for clicks.", (*PRIOR, *RANGE, *FORGETTING)),
    "gaussian-thompson": Rule("The same, for rewards of any size.", ("noise", *FORGETTING)),
    "bayes-optimal": Rule("The exact plan for a short horizon, for clicks.", ("horizon", *PRIOR)),
    "gittins": Rule("The best plan under a discount, for clicks.", ("gamma", *PRIOR)),
    "linucb": Rule("gaussian-ucb on a linear fit to the context.", ("confidence", "ridge", "noise", *FORGETTING)),
    "linear-thompson": Rule("gaussian-thompson on a linear fit to the context.", ("ridge", "noise", *FORGETTING)),
}
CONTEXTUAL, PLANNING = ("linucb", "linear-thompson"), ("bayes-optimal", "gittins")
SERVING_FLOOR = 0.05
MOST_ARMS = 100_000
# Squares of anything larger, summed, could overflow.
LARGEST = 1e100


class BanditSettings(Settings):
    rule: str
    floor: Share = 0.0
    """The share of choices made uniformly at random."""
    epsilon: Share = 0.1
    rate: PositiveFloat = 0.15
    """The c of epsilon = min(1, c arms / (d^2 t))."""
    gap: Annotated[float, Field(ge=1e-100, le=LARGEST)] = 0.1
    """Its d: the least difference between means that matters."""
    initial_value: Annotated[float, Field(ge=-LARGEST, le=LARGEST)] | None = None
    """The mean of an untried arm: 0, or for optimistic the highest reward."""
    initial_count: PositiveFloat = 10
    """How many pulls that first mean counts as."""
    temperature: PositiveFloat = 0.1
    alpha: PositiveFloat = 0.1
    baseline: bool = True
    confidence: NonNegativeFloat = 2.0
    noise: PositiveFloat | None = None
    """The standard deviation of rewards. Estimated unless given."""
    ridge: PositiveFloat = 1.0
    low: float = 0.0
    high: float = 1.0
    prior_successes: Annotated[float, Field(ge=0.01)] = 1.0
    prior_failures: Annotated[float, Field(ge=0.01)] = 1.0
    horizon: PositiveInt = 20
    gamma: Annotated[float, Field(gt=0, le=0.995)] = 0.99
    discount: Rate = 1.0
    """Each reward multiplies the weight of all earlier ones by this."""
    window: NonNegativeInt = 0
    """Only this many of the newest rewards count; 0 for all."""

    @property
    def is_contextual(self) -> bool:
        return self.rule in CONTEXTUAL

    @property
    def rewards(self) -> tuple[float, float]:
        """The range that the rule's reasoning needs."""
        if "low" in RULES[self.rule].settings or self.rule in PLANNING:
            return self.low, self.high
        return -LARGEST, 1.0 if self.rule == "optimistic" and self.initial_value is None else LARGEST

    def in_force(self) -> dict[str, Any]:
        """Its defaults too, so that a saved bandit keeps them."""
        return self.model_dump(include={"rule", "floor", *RULES[self.rule].settings})

    def takes(self, rewards: Any) -> Any:
        """For one reward, or each of an array."""
        if self.rule in PLANNING:
            return (rewards == 0) | (rewards == 1)
        low, high = self.rewards
        return (rewards >= low) & (rewards <= high)

    def refusal(self, reward: Any) -> str:
        if not abs(reward) <= LARGEST:
            return f"a reward must be a finite number, at most {LARGEST:g} in size, not {reward}"
        if self.rule in PLANNING:
            return f"{self.rule} takes rewards of 0 or 1, not {reward:g}"
        if self.rule == "optimistic":
            return f"optimistic starts from 1, and a reward of {reward:g} is above that. Give it an initial_value"
        return (
            f"{self.rule} takes rewards from {self.low:g} to {self.high:g}, not {reward:g}. Set its low and high, or "
            f"use gaussian-{'thompson' if self.rule == 'thompson' else 'ucb'}"
        )


def parse_rule(text: Any, **values: Any) -> BanditSettings:
    """From a name such as ucb1, epsilon-greedy:0.01 or thompson:window=500,floor=0.1, and any further settings."""
    if not isinstance(text, str):
        raise BellmarkError(f"Give a rule's name, such as 'thompson', not {text!r:.60}.")
    name, _, rest = text.partition(":")
    if (name := name.strip().lower()) not in RULES:
        raise unknown_name("bandit rule", name, RULES)
    own, typed = (*RULES[name].settings, "floor"), {}
    for part in filter(str.strip, rest.split(",")):
        key, equals, value = part.rpartition("=")
        if (key := key.strip().replace("-", "_") if equals else own[0]) in typed:
            raise BellmarkError(f"{text!r} gives {key} twice. Name each setting, and use a point for decimals.")
        typed[key] = value.strip()
    values = typed | values
    for key in values.keys() - own:
        raise BellmarkError(f"{name} has no setting {key!r}. Its settings are {', '.join(own)}.")
    settings = BanditSettings(rule=name, **values)
    if settings.window and settings.discount < 1:
        raise BellmarkError("Give a discount or a window, not both.")
    if not 0 < settings.high - settings.low < math.inf or max(-settings.low, settings.high) > LARGEST:
        raise BellmarkError(f"low must be below high, and both at most {LARGEST:g} in size.")
    return settings


def one_or_several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise BellmarkError(f"A seed is a whole number from 0 up, not {seed!r:.60}.")


class SimulationSettings(Settings):
    arms: str = "gaussian"
    """bernoulli, gaussian, drifting or contextual. The first three take means, as in bernoulli:0.9,0.8,0.5; without
    them, each run draws its own."""
    count: Annotated[int, Field(ge=2, le=MOST_ARMS)] = 10
    """How many arms, where their means are drawn."""
    steps: Annotated[int, Field(ge=1, le=100_000_000)] = 1_000
    """Pulls in each run."""
    runs: PositiveInt = 1_000
    """Independent runs of each policy."""
    seed: NonNegativeInt = 0
    """Fixes everything random. In each run, every policy meets the same means."""
    noise: Annotated[float, Field(ge=0, le=1e90)] = 1.0
    """The standard deviation of rewards that are not Bernoulli."""
    drift: Annotated[float, Field(ge=0, le=1e90)] | None = None
    """The standard deviation of each mean's random walk, per step: 0.01 for drifting arms, and otherwise 0."""
    features: Annotated[int, Field(ge=1, le=256)] = 5
    """The numbers in a context, for contextual arms."""
