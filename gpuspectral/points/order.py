"""Putting points that are near each other together, which makes every later stage's memory access local."""

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.points import CROWD, first_bits
from .cells import TRAINING, cell_centres, nearest_cells

LATER_BITS = 32  # the bits of position in each later key, which follow the rank of the cell being divided
RESOLVED_BITS = 52  # of each axis; float64 has no more
CACHED_POINTS = 1 << 17  # with fewer, a block of eigenvectors stays in the cache in any order
ORDER_CELLS = 32  # few, so that most of a point's neighbours are in its own


def spatial_order(backend: Backend, points: Array) -> Array:
    """Morton order, int32. Cells are divided until none is crowded, so no range of scales defeats it."""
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


def projected_order(backend: Backend, points: Array) -> Array:
    """An order of points of many dimensions that depends on neither their unit nor the order they came in.

    They are sorted along a fixed direction. A Morton curve would keep no neighbours together here, so a large
    set is then also grouped by k-means cell.
    """
    xp, random = backend.xp, np.random.default_rng(0)
    direction = backend.from_host(random.standard_normal(points.shape[1]).astype(points.dtype))
    order = xp.argsort(points @ direction, kind="stable").astype(np.int32)
    if len(points) <= CACHED_POINTS:
        return order
    sample = backend.take_rows(points, order[:: max(len(points) // (TRAINING * ORDER_CELLS), 1)].copy())
    cells = nearest_cells(backend, cell_centres(backend, sample, ORDER_CELLS, random)[0], points).labels
    return backend.take_rows(order, backend.group(backend.take_rows(cells, order), ORDER_CELLS).members)


def inverse(backend: Backend, permutation: Array) -> Array:
    """Where each node stands in an order of them all, int32."""
    places = backend.xp.empty(len(permutation), np.int32)
    places[permutation] = backend.xp.arange(len(permutation), dtype=np.int32)
    return places
