"""Exact search among sparse rows: inner products through an inverted index, a block of queries at a time."""

from collections.abc import Iterator

import numpy as np

from ..backends.interface import Approve, Array, Backend, Graph, Neighbours, SparseRows
from ..backends.interface.search import check_neighbour_count
from ..sparse.graphs import transposed

BLOCK_VALUES = 1 << 24  # distances that are held at a time
LEAST_QUERIES = 256  # in a block, however many points there are: fewer would leave a GPU idle


class SparseSearch:
    """Searches among `points`. If no queries are given, each point is one, and leaves itself out."""

    def __init__(self, backend: Backend, points: SparseRows) -> None:
        xp, matrix = backend.xp, points.matrix
        self._backend, self._points = backend, points
        # Index only the columns in use, as hashed features have billions. Add column 0 in case none is.
        self._used = xp.unique(xp.concatenate([matrix.indices, xp.zeros(1, np.int32)]))
        by_column = transposed(backend, self._renumbered(matrix), len(self._used))
        self._to_points = backend.sparse_distances(by_column, self._norms(matrix))

    def nearest(self, k: int, queries: SparseRows | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        least, own = self._backend.least_in_rows, queries is None
        parts = [least(squared, k, first if own else None) for first, squared in self._blocks(queries)]
        return Neighbours(*map(self._backend.xp.concatenate, zip(*parts, strict=True)))

    def within(self, squared_radius: float, approve: Approve, queries: SparseRows | None = None) -> Graph:
        """The radius graph. Without queries each pair is measured once and mirrored, so it is symmetric."""
        xp, parts, entries = self._backend.xp, [], 0
        radius = min(squared_radius, float(np.finfo(self._points.dtype).max))
        for first, squared in self._blocks(queries):
            near = squared <= radius
            rows, columns = xp.nonzero(xp.tril(near, first - 1) if queries is None else near)
            approve(entries := entries + len(rows) * (2 if queries is None else 1))
            parts.append(((rows + first).astype(np.int32), columns.astype(np.int32), squared[rows, columns]))
        if queries is None:
            parts += [(columns, rows, values) for rows, columns, values in parts]
        rows, columns, values = map(xp.concatenate, zip(*parts, strict=True))
        size = len(self._points if queries is None else queries)
        return self._backend.assemble(rows, columns, values, size)

    def _blocks(self, queries: SparseRows | None) -> Iterator[tuple[int, Array]]:
        """The first query of each block, and the block's squared distances to every point."""
        matrix = self._renumbered((self._points if queries is None else queries).matrix)
        norms, step = self._norms(matrix), max(LEAST_QUERIES, BLOCK_VALUES // len(self._points))
        for first in range(0, max(matrix.size, 1), step):
            block = Graph(matrix.indptr[first : first + step + 1], matrix.indices, matrix.weights)
            yield first, self._to_points(block, norms[first : first + step])

    def _renumbered(self, matrix: Graph) -> Graph:
        """The matrix with its columns numbered as in the index, and −1 for those that no point has."""
        xp, (indptr, columns, values) = self._backend.xp, matrix.arrays
        places = xp.minimum(xp.searchsorted(self._used, columns), len(self._used) - 1)
        return Graph(indptr, xp.where(self._used[places] == columns, places, -1).astype(np.int32), values)

    def _norms(self, matrix: Graph) -> Array:
        values = matrix.weights.astype(float)
        return self._backend.row_sums(matrix.with_weights(values * values))
