"""The classic algorithms' presets. Each one's defaults are in its settings class."""

from typing import Any

from bellmark.classic.algorithms import ON_POLICY, LinearSarsa
from bellmark.classic.settings import Ascending, Classic, OffPolicy, OnFeatures

BAIRD = "bellmark/Baird-v0"
# The chances of dashed and solid, and the weights to start from.
BAIRD_POLICIES = {"solid": (0.0, 1.0), "mostly-dashed": (6 / 7, 1 / 7)}
BAIRD_WEIGHTS = (1, 1, 1, 1, 1, 1, 10, 1)
# The features' squared length is 5, so this is the book's alpha of 0.005.
BAIRD_PRESET = {
    "features": "baird",
    "policy": "solid",
    "behaviour": "mostly-dashed",
    "step_size": 0.025,
    "correction_ratio": 10.0,
}

# Where states look alike, a critic that bootstraps mixes up their futures, and leads the policy astray.
ALIASED_PRESET = {"trace_decay": 1.0, "step_size": 0.003, "final_step_size": 3e-4, "policy_step_size": 0.003}
# One-hot features are a table, so Sarsa explores as it does there.
ONE_HOT_PRESET = {name: ON_POLICY[name] for name in ("exploration", "temperature", "final_temperature")} | {
    "trace_decay": 0.5,
    "step_size": 0.2,
}


def presets_of(settings_class: type[Classic]) -> dict[str, dict[str, Any]]:
    if issubclass(settings_class, Ascending):
        return {"default": {}} | ({"aliased": ALIASED_PRESET} if "trace_decay" in settings_class.model_fields else {})
    if issubclass(settings_class, LinearSarsa):
        return {"default": {}, "one-hot": ONE_HOT_PRESET}
    fits = issubclass(settings_class, OnFeatures) and issubclass(settings_class, OffPolicy)
    return {"default": {}} | ({"baird": BAIRD_PRESET | {"final_step_size": None}} if fits else {})
