"""Blocks of distances in full on the CPU."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph, Neighbours
from ..interface.search import PRODUCT_NOISE
from .rows import as_matrix
from .threads import Threads
from .tile_distances import blocks_of, pairs_of

BLOCK_VALUES = 1 << 20  # distances that a thread has in hand
LEAST_ROWS = 32  # in a block, for BLAS to be worth calling
# A sparse term costs about a hundred dense ones, so BLAS takes the columns that this share of the rows has.
COMMON = 0.1


class SparseIndex(NamedTuple):
    common: np.ndarray  # for each column, whether it is in `dense`
    dense: np.ndarray  # (common columns, points)
    rare: csr_array  # (other columns, points)
    norms: np.ndarray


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

        self.map(work, blocks_of(0, count, max(1, BLOCK_VALUES // n)))
        return found

    def sparse_index(self, by_column: Graph, norms: Array) -> Any:
        matrix = as_matrix(by_column, len(norms)).astype(np.float64)
        common = np.diff(by_column.indptr) > COMMON * len(norms)
        return SparseIndex(common, matrix[common].toarray(), matrix[~common], norms)

    def sparse_distances(self, index: Any, queries: Graph, norms: Array) -> Array:
        entries = slice(queries.indptr[0], queries.indptr[-1])
        columns, n = queries.indices[entries], len(index.norms)
        known = np.flatnonzero(columns >= 0)
        indptr = np.searchsorted(known, queries.indptr - entries.start)
        doubled = -2 * queries.weights[entries][known].astype(np.float64)
        matrix = as_matrix(Graph(indptr, columns[known], doubled), len(index.common))
        dense, rare = matrix[:, index.common], matrix[:, ~index.common]
        squared = np.empty((queries.size, n), queries.weights.dtype)

        def work(rows: slice) -> None:
            block = dense[rows].toarray() @ index.dense
            (rare[rows] @ index.rare).toarray(out=(both := np.empty_like(block)))
            block += both
            block += np.add(norms[rows, None], index.norms, out=both)
            both *= PRODUCT_NOISE
            block[block <= both] = 0
            with np.errstate(over="ignore"):
                squared[rows] = block

        self.map(work, blocks_of(0, queries.size, max(LEAST_ROWS, BLOCK_VALUES // n)))
        return squared
