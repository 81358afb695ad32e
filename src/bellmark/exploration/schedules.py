"""Values that change over a run."""


def linear(first: float, last: float, share: float) -> float:
    """`first` until `share` is 0, `last` from when it is 1, and a straight line between."""
    return first + (last - first) * min(max(share, 0.0), 1.0)
