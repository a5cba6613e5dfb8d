"""Blocks of distances in full on the CPU."""

from collections.abc import Callable

import numpy as np

from ..interface import Array, Graph, Neighbours
from ..interface.search import PRODUCT_NOISE
from .rows import as_matrix
from .threads import Threads, blocks_of, rows_of
from .tile_distances import pairs_of

BLOCK_VALUES = 1 << 20  # distances that a thread has in hand
LEAST_ROWS = 32  # in a block, for BLAS to be worth calling
# A sparse term costs about a hundred dense ones, so BLAS takes the columns that this share of the rows has.
COMMON = 0.1


class CpuDistances(Threads):
    def least_in_rows(self, squared: Array, k: int, own: int | None = None) -> Neighbours:
        count, n = squared.shape
        found = Neighbours(np.empty((count, k), np.int32), np.empty((count, k), squared.dtype))

        def work(rows: slice) -> None:
            block, places = squared[rows], np.arange(rows.stop - rows.start)
            if own is not None:
                block = block.copy()
                block[places, own + rows.start + places] = np.nan  # which sorts last
            last = np.partition(block, k - 1)[:, k - 1, None]
            _, down, along = pairs_of(block <= last)
            if len(down) > 2 * k * len(places):  # many tie for last place, so keep only the first k
                tied = block == last
                tied &= tied.cumsum(axis=1, dtype=np.int32) <= k
                _, down, along = pairs_of((block < last) | tied)
            values = block[down, along]
            chosen = np.lexsort((values, down))[np.searchsorted(down, places)[:, None] + np.arange(k)]
            found.indices[rows], found.squared[rows] = along[chosen], values[chosen]

        self.map(work, blocks_of(count, max(1, BLOCK_VALUES // n)))
        return found

    def sparse_distances(self, by_column: Graph, norms: Array) -> Callable[[Graph, Array], Array]:
        n, common = len(norms), np.diff(by_column.indptr) > COMMON * len(norms)
        index = as_matrix(by_column, n).astype(np.float64)
        dense_index, rare_index = index[common].toarray(), index[~common]

        def to_points(queries: Graph, their_norms: Array) -> Array:
            indptr, columns, values = rows_of(queries, slice(0, queries.size)).arrays
            known = np.flatnonzero(columns >= 0)
            doubled = Graph(known.searchsorted(indptr), columns[known], -2 * values[known].astype(np.float64))
            matrix, squared = as_matrix(doubled, len(common)), np.empty((queries.size, n), values.dtype)
            dense, rare = matrix[:, common], matrix[:, ~common]

            def work(rows: slice) -> None:
                block = dense[rows].toarray() @ dense_index
                (rare[rows] @ rare_index).toarray(out=(both := np.empty_like(block)))
                block += both
                block += np.add(their_norms[rows, None], norms, out=both)
                both *= PRODUCT_NOISE
                block[block <= both] = 0
                with np.errstate(over="ignore"):
                    squared[rows] = block

            self.map(work, blocks_of(queries.size, max(LEAST_ROWS, BLOCK_VALUES // n)))
            return squared

        return to_points
