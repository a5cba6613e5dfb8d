"""Array expressions that the steps share, written so that NumPy and CuPy both run them quickly."""

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.terrain import Cells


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


def cells_of(backend: Backend, points: Array, width: float, values: Array) -> Cells:
    """The squares of the map that hold points, each with its point of the least value."""
    keys = backend.to_voxels(points, np.zeros(3), np.diag([1 / width, 1 / width, 0])).keys
    cells = backend.group_keys(keys)
    chosen = backend.least_of_groups(cells.labels, cells.count, values)
    return Cells(cells.labels, chosen, backend.take_rows(keys, chosen))
