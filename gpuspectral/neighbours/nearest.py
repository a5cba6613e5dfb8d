"""Each row's nearest other rows, in the caller's order and unit."""

import numpy as np

from ..backends.interface import Array, Backend, Neighbours, SparseRows
from ..backends.interface.points import Cloud
from ..points.cloud import choose_frame, float32_suffices, make_cloud
from ..points.rows import all_zero, take
from .spaces import PointSpace

ORDINARY_SCALE = 2.0**40  # past this or its inverse, undoing the frame's scale might overflow float32


def nearest_rows(
    backend: Backend, rows: Array | SparseRows, k: int, cosine: bool, search: str, seed: int
) -> tuple[Array, Array]:
    """The distances, ascending, and the indices. Under `cosine` a row of zeros is no row's neighbour."""
    xp = backend.xp
    if cosine and (zero := all_zero(backend, rows)) is not None:
        others = xp.flatnonzero(~zero).astype(np.int32)
        near, indices = nearest_rows(backend, take(backend, rows, others), k, cosine, search, seed)
        distances = xp.ones((len(rows), k), near.dtype)  # from a row of zeros to any, as in scikit-learn
        named = xp.tile(others[:k], (len(rows), 1))
        distances[others], named[others] = near, others[indices]
        return distances, named
    if k >= len(rows):
        raise ValueError(f"n_neighbors must be below the number of points, {len(rows)}; got {k}")
    frame = choose_frame(backend, rows, cosine)
    for dtype in (rows.dtype, np.float64):
        cloud = make_cloud(backend, rows, frame, dtype, None, collapse=True)
        points, row_of_place, place_of_row = _enough_copies(backend, cloud, k + 1)
        found, _ = PointSpace(backend, points, search, seed).neighbours(k)
        indices, squared = found = Neighbours(*(backend.take_rows(part, place_of_row) for part in found))
        reach = backend.take_rows(cloud.reach, cloud.node_of_row)
        if points.dtype == np.float64 or float32_suffices(backend, reach, found):
            break
    ordinary = 1 / ORDINARY_SCALE < frame.scale < ORDINARY_SCALE
    lengths = xp.sqrt(squared if ordinary else squared.astype(float)) / frame.scale
    distances = (lengths * lengths / 2 if cosine else lengths).astype(rows.dtype, copy=False)
    return distances, backend.take_rows(row_of_place, indices.ravel()).reshape(indices.shape)


def _enough_copies(backend: Backend, cloud: Cloud, most: int) -> tuple[Array | SparseRows, Array, Array]:
    """The points to search, with at most `most` copies of each; their rows; and each row's place among them.

    A search compares all the copies of a point with each other. Those left out take the place of another.
    """
    xp, n = backend.xp, len(cloud.node_of_row)
    if len(cloud.points) == n:
        return cloud.points, cloud.row_of_node, cloud.node_of_row
    copies = backend.group(cloud.node_of_row, len(cloud.points))
    nodes, places = cloud.node_of_row[copies.members], xp.empty(n, np.int32)
    kept = xp.arange(n) - copies.starts[nodes] < most
    places[copies.members] = xp.cumsum(kept) - 1
    return take(backend, cloud.points, nodes[kept]), copies.members[kept], places
