"""Values that change over a run: `first` until `share` is 0, and `last` from when it is 1."""

from bellmark.core.native import jitted

# A curve that multiplies never reaches 0, so it aims for this share of its first value and then drops.
NEARLY_NOTHING = 1e-3


@jitted
def linear(first: float, last: float, share: float) -> float:
    return first + (last - first) * min(max(share, 0.0), 1.0)


@jitted
def exponential(first: float, last: float, share: float) -> float:
    if share >= 1 or first == last:
        return last
    return first * (last / first if last > 0 and first > 0 else NEARLY_NOTHING) ** max(share, 0.0)
