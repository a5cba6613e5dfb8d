"""Columns that were rounded to steps wider than a neighbourhood.

The points then lie on parallel lines or planes, each has its neighbours on its own, and the graph loses the
shape of the data. A value stands for any within half a step of it, so the points are spread over that range.
"""

import numpy as np

from ..backends.cpu.hashing import mix64
from ..backends.interface import Array, Backend, Neighbours
from ..backends.interface.points import Standardised

SAMPLE = 1024  # points; enough to meet the neighbouring values of a column with a few hundred
FEWEST_VALUES = 6  # fewer, evenly spaced, are more likely categories than measurements
MOST_COLUMNS = 64  # are searched for a common step
WIDEST_STEP = 2.0**64  # keeps the scale within range
EVEN = 1.01  # the values are evenly spaced if their median gap is within this factor of the least


def common_step(sample: np.ndarray) -> float:
    """The step of which all differences within a column are multiples, or 1 if there is none.

    Counts and pixel values have many equal distances. In steps those stay exactly equal, whatever the unit.
    """
    with np.errstate(all="ignore"):
        gaps = np.diff(np.sort(sample[:, :MOST_COLUMNS], axis=0), axis=0)
        if not len(gaps := gaps[gaps > 0]):
            return 1.0
        steps = np.round(gaps / gaps.min())
        step = float(gaps.sum() / steps.sum())  # which has more digits than any one gap
        exact = np.abs(gaps / step - steps).max() < np.finfo(np.float32).eps and steps.max() < SAMPLE
    return step if exact and 1 / WIDEST_STEP < step < WIDEST_STEP else 1.0


def has_ties(sample: np.ndarray) -> bool:
    """Whether distinct rows of a small sample share values in a column that has enough of them."""
    counts = (np.diff(np.sort(sample, axis=0), axis=0) != 0).sum(axis=0) + 1
    return bool(((counts >= FEWEST_VALUES) & (counts < counts.max())).any())


def dithered(placed: Standardised, steps: np.ndarray) -> Standardised:
    """Spread each column over its step, in place. The offsets come from the rows' hashes, so they repeat."""
    for column in np.flatnonzero(steps).tolist():
        # Hashed anew for each column: multiples of one hash would put the offsets on a few lines.
        bits = mix64(placed.hashes + np.uint64(column)) >> np.uint64(40)
        offsets = (bits * 2.0**-24 - 0.5) * float(steps[column])
        placed.points[:, column] += offsets.astype(placed.points.dtype)
    return placed


def rounding_steps(backend: Backend, points: Array, neighbours: Neighbours) -> np.ndarray:
    """The step of each column that is rounded more coarsely than a neighbourhood, and 0 for the others."""
    picks = backend.from_host(np.random.default_rng(0).integers(len(points), size=SAMPLE, dtype=np.int32))
    sample = backend.to_host(backend.take_rows(points, picks)).astype(float)
    reach = np.median(backend.to_host(backend.take_rows(neighbours.squared, picks))[:, -1]) ** 0.5
    steps = np.zeros(sample.shape[1])
    for column, values in enumerate(map(np.unique, sample.T)):
        gaps = np.diff(values)
        if len(values) >= FEWEST_VALUES and reach < np.median(gaps) < EVEN * gaps.min():
            # If each value is one whole component of the graph, the lines may well be the clusters.
            steps[column] = 0 if _component_count(backend, neighbours) == len(values) else gaps.min()
    return steps


def _component_count(backend: Backend, neighbours: Neighbours) -> int:
    ones = backend.xp.ones(neighbours.indices.shape, np.float32)
    return backend.components(backend.symmetrise(neighbours.indices, ones, mutual=False))[1]
