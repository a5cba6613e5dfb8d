"""Running sums that give the same bits each time. A GPU's scan of floats adds in an order that varies."""

from typing import Any

import numpy as np

from ..backends.interface import Array


def running_sums(xp: Any, values: Array, most: float = 64.0) -> Array:
    """Of float64 values that are not negative and sum to at most `most`.

    Each is split into whole ticks of two sizes, whose sums are exact. The finer keep faint values.
    """
    coarse = most * 2.0**-62
    fine = coarse * 2.0 ** (len(values).bit_length() - 62)
    ticks = xp.floor(values / coarse)
    rest = ((values - ticks * coarse) / fine).astype(np.int64)
    return xp.cumsum(ticks.astype(np.int64)) * coarse + xp.cumsum(rest) * fine
