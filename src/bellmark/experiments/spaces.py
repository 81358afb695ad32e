"""What tuning searches: the user's ranges and choices, or the settings that usually matter, around the preset's."""

import json
import math
from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bellmark.core.errors import BellmarkError
from bellmark.core.settings import AlgorithmSettings

# Each is searched from the preset's value divided by a factor to that value times it, and no further than a limit.
AROUND = {
    "learning_rate": (10, 1),
    "step_size": (10, 1),
    "policy_step_size": (10, 1),
    "patience": (10, math.inf),
    "target_rate": (4, 1),
    "entropy_bonus": (10, 1),
    "noise_scale": (3, 1),
    "clip": (2, 1),
    "n_step": (3, 20),
    "epochs": (3, 30),
    "reuse": (3, 30),
    "value_scale": (3, 10),
}
TRACE_DECAYS = (0.5, 1.0)
# A range as wide as this is searched by its logarithm.
WIDE = 4


def usual_search(settings: AlgorithmSettings, fixed: AlgorithmSettings) -> dict[str, Any]:
    search: dict[str, Any] = {"trace_decay": TRACE_DECAYS} if getattr(settings, "trace_decay", 0) else {}
    for name, (factor, limit) in AROUND.items():
        if value := getattr(settings, name, None):
            low, high = value / factor, min(value * factor, limit)
            search[name] = (max(1, round(low)), high) if isinstance(value, int) else (float(low), float(high))
    if getattr(settings, "planning", 0):  # Its model takes one step at a time.
        search.pop("n_step", None)
    if getattr(settings, "target_every", 1) > 1:  # The target network is a hard copy.
        search.pop("target_rate", None)
    return {name: ends for name, ends in search.items() if name not in fixed.model_fields_set}


def distributions(search: Mapping[str, Any], fixed: AlgorithmSettings) -> dict[str, BaseDistribution]:
    """A tuple is a range and a list is choices. Optuna keeps each choice as JSON, since it takes only plain values."""
    found: dict[str, BaseDistribution] = {}
    for name, given in search.items():
        name = name.replace("-", "_")
        if name in fixed.model_fields_set:
            raise BellmarkError(f"{name} is both fixed and searched.")
        if not isinstance(given, tuple | list) or len(given) < 2 or (isinstance(given, tuple) and len(given) > 2):
            raise BellmarkError(f"To search {name}, give a range or at least two choices, and not {given!r:.80}.")
        values = [fixed.updated(**{name: value}).typed()[name] for value in given]
        if isinstance(given, list):
            found[name] = CategoricalDistribution(list(dict.fromkeys(map(json.dumps, values))))
            continue
        low, high = values
        if not (type(low) in (int, float) and type(high) is type(low) and low < high):
            raise BellmarkError(f"A range of {name} must go from a number to a larger one, unlike {given!r:.80}.")
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        found[name] = kind(low, high, log=0 < WIDE * low <= high)
    return found


def values_of(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.loads(value) if isinstance(value, str) else value for name, value in parameters.items()}
