"""Array expressions that the steps share, written so that NumPy and CuPy both run them quickly."""

import numpy as np

from ..backends.interface import Array, Backend, Graph


def dot(a: Array, b: Array) -> Array:
    """Along the last axis, of length 3. Both libraries reduce such short rows slowly."""
    terms = a * b
    return terms[..., 0] + terms[..., 1] + terms[..., 2]


def unit(backend: Backend, vectors: Array) -> Array:
    """A vector of zeros stays so."""
    return vectors / backend.xp.sqrt(dot(vectors, vectors) + np.float32(1e-30))[..., None]


def where(backend: Backend, mask: Array) -> Array:
    """The int32 positions of the true items. On a GPU this waits."""
    return backend.xp.flatnonzero(mask).astype(np.int32)


def quantile(backend: Backend, values: Array, share: float) -> Array:
    """One of the values, or of each column, left on the device."""
    return backend.xp.sort(values, axis=0)[int(share * (len(values) - 1))]


def plan(backend: Backend, points: Array) -> Array:
    """The points seen from above."""
    return backend.xp.ascontiguousarray(points[:, :2])


def by_cell(backend: Backend, points: Array, width: float) -> tuple[Array, Array]:
    """The int32 order of the points by square cells on the map, and those cells' sorted Morton keys."""
    keys = backend.to_voxels(points, np.zeros(3), np.diag([1 / width, 1 / width, 0])).keys
    order = backend.xp.argsort(keys, kind="stable").astype(np.int32)
    return order, backend.take_rows(keys, order)


def connected(backend: Backend, first: Array, second: Array, size: int) -> tuple[Array, int]:
    """The components of `size` nodes that are joined in these int32 pairs."""
    xp = backend.xp
    return backend.components(both_ways(backend, first, second, xp.ones(len(first), np.float32), size))


def both_ways(backend: Backend, first: Array, second: Array, weights: Array, size: int) -> Graph:
    """The symmetric graph of these edges."""
    pairs = (first, second), (second, first), (weights, weights)
    rows, columns, twice = (backend.xp.concatenate(pair) for pair in pairs)
    return backend.assemble(rows, columns, twice, size)
