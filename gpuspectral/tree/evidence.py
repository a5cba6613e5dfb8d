"""The evidence for each number of clusters.

Walk down the tree's levels, and plot the share of the weight that is cut against the entropy of the clusters'
volumes. While real clusters are being parted the cut hardly grows, and once they are being halved it grows
fast: the right level is at that elbow. Data with no structure has none. Its cut grows evenly, by 2^(1/d) for
each bit in d dimensions, so only growth beyond that is evidence.
"""

import math

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.levels import Curve
from ..backends.interface.merging import Merges

LOOKS = (0.1, 0.5)  # bits ahead: the first places a sharp elbow exactly, and the second sees a blunt one
POWER = 0.25  # of the cut. Near 0 the widest gap wins however few it parts; near 1 the finest level does
# In bits of growth for each root of a bit ahead, what chance gives: in any dimension, then over the
# dimension, and then more over the count too, since the first few cuts of a shape are the most irregular.
MARGIN, BY_DIMENSION, BY_COUNT = 0.2, 2.0, 2.0
BY_NODES = 200.0  # and more over the number of nodes: a few dozen random points have wide gaps among them
POINTS_EACH = 3  # the fewest that clusters are taken to have on average
SPLINTER = 0.3  # of the slope past the elbow; parting real clusters costs less for each bit
NEARBY = 1.5  # `detail` takes the best count within this factor of its aim


def curve_of_merges(backend: Backend, merges: Merges, order: Array) -> Curve:
    """From what the merges recorded, in one pass for all the levels."""
    return backend.level_curve(merges, order[: len(order) // 2 + 2])


def evidence_of(backend: Backend, curve: Curve, dimension: float | np.ndarray, nodes: float) -> Array:
    """For each level of the curve; positive where it stands out, and 0 for one cluster.

    It is weighted by the level's bits, so that of two equally sharp elbows the one that says more wins.
    """
    margin = MARGIN + (BY_DIMENSION + BY_NODES / nodes) / dimension
    return backend.elbows(curve, LOOKS, POWER, margin, BY_COUNT / dimension)


def sharpened(evidence: np.ndarray, bits: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """The evidence with its peak moved back to where the elbow starts. The arrays are on the host.

    In many dimensions the cut soon stops growing faster, so the peak can lie a few splinters too far down.
    A level just above it is better if what follows costs, for each bit, much of what the levels ahead do.
    """
    peak, look = int(evidence.argmax()), LOOKS[-1]
    slope = (np.interp(bits[peak] + look, bits, cut) - cut[peak]) / look
    near = slice(max(int(np.searchsorted(bits, bits[peak] - look)), 1), peak + 1)
    start = near.start + int((SPLINTER * slope * bits[near] - cut[near]).argmax())
    moved = evidence.copy()
    moved[[start, peak]] = evidence[[peak, start]]
    return moved


def evidence_of_gap(share: float, halving: float) -> float:
    """What `evidence_of` would give for parting this share of the points at no cost."""
    bits = -sum(part * math.log2(part) for part in (share, 1 - share) if part > 0)
    return bits * halving**POWER * sum(look**-0.5 for look in LOOKS)


def choose(evidence: np.ndarray, best: int, fewest: int, most: int, detail: float) -> int:
    """The count with the most evidence within the bounds, or with `detail`, near that multiple of it."""

    def strongest(low: float, high: float, otherwise: float) -> int:
        low, high = max(math.ceil(low), fewest), min(math.floor(high), most)
        window = evidence[low - 1 : high]
        found = low + int(window.argmax()) if len(window) and window.max() > 0 else round(otherwise)
        return min(max(found, fewest), most)

    count = best if fewest <= best <= most else strongest(fewest, most, fewest if best < fewest else most)
    aim = count * detail
    return count if detail == 1 else strongest(aim / NEARBY, aim * NEARBY, aim)
