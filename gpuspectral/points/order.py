"""Sorting points along a Morton curve, which makes every later stage's memory access local."""

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.points import CROWD, first_bits

LATER_BITS = 32  # of a key, after the rank of the cell that is being divided
RESOLVED_BITS = 52  # float64 tells nothing more


def spatial_order(backend: Backend, points: Array) -> Array:
    """An int32 permutation. Cells are divided until none is crowded, so no range of scales defeats it."""
    xp, d = backend.xp, points.shape[1]
    skip = first_bits(d)
    keys = backend.morton_keys(points, None, 0, skip)
    order = xp.argsort(keys, kind="stable").astype(np.int32)
    keys = backend.take_rows(keys, order)
    while skip < RESOLVED_BITS and backend.count(keys[CROWD:] == keys[:-CROWD]):
        bits = min(LATER_BITS // d, RESOLVED_BITS - skip)
        keys = backend.morton_keys(backend.take_rows(points, order), xp.searchsorted(keys, keys), skip, bits)
        finer = xp.argsort(keys, kind="stable").astype(np.int32)
        order, keys, skip = backend.take_rows(order, finer), backend.take_rows(keys, finer), skip + bits
    return order


def inverse(backend: Backend, permutation: Array) -> Array:
    places = backend.xp.empty_like(permutation)
    places[permutation] = backend.xp.arange(len(permutation), dtype=permutation.dtype)
    return places
