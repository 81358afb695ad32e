"""A metric as a curve: its points, its name, and its smoothed form."""

import numpy as np

from bellmark.runs.metrics import Line

SMOOTHING_POINTS = 30
USUAL = (
    "return",
    "greedy_value",
    "policy_value",
    "start_value",
    "rms_error",
    "elo",
    "policy_loss",
    "value_loss",
    "first_player_score",
)
# The first episodes can be a hundred times worse than the rest, and would flatten them.
PLUNGING = ("return", "greedy_value")
# What each of these would be if learning were perfect.
EXACT = {
    "policy_value": ("optimal_value", "optimum"),
    "greedy_value": ("optimal_value", "optimum"),
    "start_value": ("true_start_value", "true value"),
}
NAMES = {
    "greedy_value": "Exact value of the greedy policy",
    "policy_value": "Exact value of the policy",
    "start_value": "Value at the start",
    "rms_error": "RMS error",
}


def label_of(metric: str) -> str:
    return NAMES.get(metric, metric.replace("_", " ").capitalize())


def series_of(lines: list[Line], against: str, metric: str) -> np.ndarray:
    """A greedy policy that never ends has no value, which shows as a gap."""
    logged = "optimal_value" if metric == "greedy_value" else metric
    points = [(line[against], line.get(metric, np.nan)) for line in lines if logged in line]
    return np.array(points, float).reshape(-1, 2).T


def smoothed(values: np.ndarray, points: int = SMOOTHING_POINTS) -> np.ndarray:
    """A centred moving mean, whose window narrows toward both ends so that it never lags. Gaps stay as they are."""
    if np.isnan(values).any():
        return values
    index = np.arange(len(values))
    reach = np.minimum(len(values) // points, np.minimum(index, index[::-1]))
    sums = np.concatenate([[0], np.cumsum(values)])
    return (sums[index + reach + 1] - sums[index - reach]) / (2 * reach + 1)


def without_the_plunge(heights: list[np.ndarray], bottom: float) -> tuple[float, float] | None:
    """The range to show, if a view down to `bottom` would be mostly empty."""
    heights = [values[np.isfinite(values)] for values in heights if np.isfinite(values).any()]
    if not heights:
        return None
    low, high = min(np.quantile(values, 0.05) for values in heights), max(values.max() for values in heights)
    return (2 * low - high, high + 0.15 * (high - low)) if high > low > bottom + 4 * (high - low) else None
