"""Exact search among sparse rows: inner products through an inverted index, a block of queries at a time."""

from collections.abc import Iterator

import numpy as np

from ..backends.interface import Approve, Array, Backend, Graph, Neighbours, SparseRows
from ..backends.interface.tiles import check_neighbour_count

BLOCK_VALUES = 1 << 24  # distances that are held at a time
LEAST_QUERIES = 256  # in a block, however many points there are: fewer would leave a GPU idle


class SparseSearch:
    """Without queries, the points are their own, and each leaves itself out."""

    def __init__(self, backend: Backend, points: SparseRows) -> None:
        xp, matrix = backend.xp, points.matrix
        self._backend, self._points = backend, points
        # Only columns in use are indexed, as hashed features have billions; and column 0, so there is one.
        self._used = xp.unique(xp.concatenate([matrix.indices, xp.zeros(1, np.int32)]))
        columns, rows = self._renumbered(matrix.indices), backend.entry_rows(matrix)
        by_column = backend.assemble(columns, rows, matrix.weights, len(self._used))
        self._index = backend.sparse_index(by_column, self._norms(matrix))

    def nearest(self, k: int, queries: SparseRows | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        parts = [
            self._backend.least_in_rows(squared, k, first if queries is None else None)
            for first, squared in self._blocks(queries)
        ]
        return Neighbours(*map(self._backend.xp.concatenate, zip(*parts, strict=True)))

    def within(self, squared_radius: float, approve: Approve, queries: SparseRows | None = None) -> Graph:
        """Among the points a pair is taken from its later row, so that rounding cannot make it one-way."""
        xp, parts, entries = self._backend.xp, [], 0
        radius = min(squared_radius, float(np.finfo(self._points.dtype).max))
        for first, squared in self._blocks(queries):
            near = squared <= radius
            down, along = xp.nonzero(xp.tril(near, first - 1) if queries is None else near)
            approve(entries := entries + len(down) * (2 if queries is None else 1))
            parts.append(((down + first).astype(np.int32), along.astype(np.int32), squared[down, along]))
        if queries is None:
            parts += [(along, down, values) for down, along, values in parts]
        rows, columns, values = map(xp.concatenate, zip(*parts, strict=True))
        return self._backend.assemble(
            rows, columns, values, len(self._points if queries is None else queries)
        )

    def _blocks(self, queries: SparseRows | None) -> Iterator[tuple[int, Array]]:
        """The first query of each block, and the block's squared distances to every point."""
        matrix = (self._points if queries is None else queries).matrix
        columns, norms = self._renumbered(matrix.indices), self._norms(matrix)
        step = max(LEAST_QUERIES, BLOCK_VALUES // len(self._points))
        for first in range(0, max(matrix.size, 1), step):
            block = Graph(matrix.indptr[first : first + step + 1], columns, matrix.weights)
            yield first, self._backend.sparse_distances(self._index, block, norms[first : first + step])

    def _renumbered(self, columns: Array) -> Array:
        xp = self._backend.xp
        places = xp.minimum(xp.searchsorted(self._used, columns), len(self._used) - 1)
        return xp.where(self._used[places] == columns, places, -1).astype(np.int32)

    def _norms(self, matrix: Graph) -> Array:
        values = matrix.weights.astype(float)
        return self._backend.row_sums(matrix.with_weights(values * values))
