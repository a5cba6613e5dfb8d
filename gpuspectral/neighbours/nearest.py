"""Each row's nearest other rows, in the caller's order and unit."""

import numpy as np

from ..backends.interface import Array, Backend, SparseRows
from ..points.cloud import choose_frame, float32_suffices, make_cloud
from ..points.rows import all_zero, take
from .spaces import PointSpace

ORDINARY_SCALE = 2.0**40  # past this or its inverse, undoing the frame's scale might overflow float32


def nearest_rows(
    backend: Backend, rows: Array | SparseRows, k: int, cosine: bool, search: str, seed: int
) -> tuple[Array, Array]:
    """The distances, ascending, and the indices. Under `cosine` a row of zeros is no row's neighbour."""
    xp = backend.xp
    zero = all_zero(backend, rows) if cosine else None
    if zero is None:
        return _nearest(backend, rows, k, cosine, search, seed)
    others = xp.flatnonzero(~zero).astype(np.int32)
    near, indices = _nearest(backend, take(backend, rows, others), k, cosine, search, seed)
    distances = xp.ones((len(rows), k), near.dtype)  # from a row of zeros to any, as in scikit-learn
    named = xp.tile(others[:k], (len(rows), 1))
    distances[others], named[others] = near, others[indices]
    return distances, named


def _nearest(
    backend: Backend, rows: Array | SparseRows, k: int, cosine: bool, search: str, seed: int
) -> tuple[Array, Array]:
    if k >= len(rows):
        raise ValueError(f"n_neighbors must be below the number of points, {len(rows)}; got {k}")
    frame = choose_frame(backend, rows, cosine)
    for dtype in (rows.dtype, np.float64):
        cloud = make_cloud(backend, rows, frame, dtype, None, collapse=False)
        found, _ = PointSpace(backend, cloud.points, search, seed).neighbours(k)
        if cloud.points.dtype == np.float64 or float32_suffices(backend, cloud.reach, found):
            break
    indices, squared = (backend.take_rows(part, cloud.node_of_row) for part in found)
    ordinary = 1 / ORDINARY_SCALE < frame.scale < ORDINARY_SCALE
    lengths = backend.xp.sqrt(squared if ordinary else squared.astype(float)) / frame.scale
    distances = (lengths * lengths / 2 if cosine else lengths).astype(rows.dtype, copy=False)
    return distances, backend.take_rows(cloud.row_of_node, indices.ravel()).reshape(indices.shape)
