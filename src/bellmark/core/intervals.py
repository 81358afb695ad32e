"""The 95% interval of a mean."""

from statistics import NormalDist
from typing import Any

import numpy as np

MANY, NORMAL = 6_000, NormalDist().inv_cdf(0.975)


def half_interval(deviation: Any, count: Any) -> Any:
    """Half the width of Student's interval."""
    if np.min(count, initial=MANY) >= MANY:  # Fisher's expansion, good to 1e-7 here, spares a slow import.
        quantile = NORMAL + (NORMAL**3 + NORMAL) / (4 * (count - 1))
    else:
        from scipy.special import stdtrit

        quantile = stdtrit(np.maximum(count - 1, 1), 0.975)
    return quantile * deviation / np.sqrt(np.maximum(count, 1))
