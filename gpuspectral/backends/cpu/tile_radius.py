"""The pairs within a radius, tile by tile."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..interface import Approve, Array, Graph
from .rows import as_matrix
from .threads import blocks_of
from .tile_distances import as_columns, as_rows, pairs_of, product_error, subtracted

SIDE = 512  # a tile of float64 and its masks about fill the L2 cache
TOLERANCE = 2.0**-36  # a product stands in for subtraction where its relative error is surely below this


def pairs_within(run: Callable, points: Array, radius: float, approve: Approve, queries: Array) -> Graph:
    """`radius` is squared. Without queries each pair is measured once and mirrored, so it is symmetric."""
    limits, asked, entries = np.finfo(points.dtype), points if queries is None else queries, []
    radius, columns = points.dtype.type(min(radius, float(limits.max))), as_columns(points, np.float64, False)

    @np.errstate(over="ignore", invalid="ignore")
    def tile(rows: slice, lifted: Array, block: slice) -> sparse.csr_array:
        squared = lifted @ columns[block].T
        # |y|² ≤ 2 |x|² + 2 |x − y|², so a query's own norm tells how small a distance can be trusted.
        least = 3 * product_error(points.shape[1], np.float64) / TOLERANCE * lifted[:, -2:-1]
        low, high = float(radius) * (1 - 2 * TOLERANCE), float(radius) * (1 + 2 * TOLERANCE)
        _, down, along = pairs_of(~((squared > least) & ((squared < low) | (squared > high))))
        squared = squared.astype(points.dtype, copy=False)
        squared[down, along] = subtracted(asked, rows.start + down, points, block.start + along)
        near = squared <= radius
        flat, _, along = pairs_of(np.tril(near, rows.start - block.start - 1) if queries is None else near)
        indptr = flat.searchsorted(np.arange(len(near) + 1) * near.shape[1])
        values = np.maximum(squared.take(flat), limits.tiny)  # SciPy's sum would drop a 0
        return as_matrix(Graph(indptr, along.astype(np.int32), values), near.shape[1])

    def strip(rows: slice) -> sparse.csr_array:
        lifted = as_rows(as_columns(asked[rows], np.float64, False))
        blocks = blocks_of(rows.stop if queries is None else len(points), SIDE)
        found = sparse.hstack([tile(rows, lifted, block) for block in blocks], "csr")
        found.resize(len(lifted), len(points))
        entries.append(found.nnz * (2 if queries is None else 1))  # of all the strips so far, in any thread
        approve(sum(entries))
        return found

    found = sparse.vstack(run(strip, blocks_of(len(asked), SIDE)), "csr")
    found = found + found.T if queries is None else found
    found.data *= found.data > limits.tiny  # copies are at the distance 0 again
    return Graph(found.indptr.astype(np.int64), found.indices.astype(np.int32, copy=False), found.data)
