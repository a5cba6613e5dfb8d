"""Cutting points of many dimensions into cells, by a few steps of k-means on a sample."""

import numpy as np

from ..backends.interface import Array, Backend, Groups

TRAINING = 64  # points for each centre
LEAST_TRAINING = 8  # a centre that draws fewer is dropped: its cell would leave tiles nearly empty
LLOYD_STEPS = 4  # later steps hardly change how many neighbours a cell keeps together


def draw(backend: Backend, n: int, count: int, rng: np.random.Generator) -> Array:
    """Distinct rows out of n, int32."""
    return backend.from_host(rng.choice(n, min(n, count), replace=False).astype(np.int32))


def cell_centres(
    backend: Backend, points: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most `count` centres, and the points that they were trained on."""
    training = backend.take_rows(points, draw(backend, len(points), TRAINING * count, rng))
    centres = training[:count]
    for _ in range(LLOYD_STEPS):
        cells = nearest_cells(backend, centres, training)
        sizes = np.diff(backend.to_host(cells.starts))
        kept = np.flatnonzero(sizes >= LEAST_TRAINING).astype(np.int32)
        sums = backend.take_rows(backend.group_sums(cells, training), backend.from_host(kept))
        centres = sums / backend.from_host(sizes[kept, None].astype(points.dtype))
    return centres, training


def nearest_cells(backend: Backend, centres: Array, points: Array) -> Groups:
    return backend.group(backend.tile_neighbours(centres, 1, points).indices.ravel(), len(centres))
