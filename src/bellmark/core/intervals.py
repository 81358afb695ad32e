"""The 95% interval of a mean."""

from typing import Any

import numpy as np


def half_interval(deviation: Any, count: Any) -> Any:
    """Half the width of Student's interval."""
    from scipy.special import stdtrit

    return stdtrit(np.maximum(count - 1, 1), 0.975) * deviation / np.sqrt(np.maximum(count, 1))
