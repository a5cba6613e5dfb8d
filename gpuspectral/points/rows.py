"""Steps on rows that may be a dense array or `SparseRows`."""

import numpy as np

from ..backends.interface import Array, Backend, Graph, SparseRows
from ..sparse.graphs import only_entries

DENSE_COPIES = 3  # how many dense copies a fit holds, if it makes sparse rows dense


def take(backend: Backend, rows: Array | SparseRows, which: Array) -> Array | SparseRows:
    if isinstance(rows, SparseRows):
        return SparseRows(take_csr(backend, rows.matrix, which), rows.columns)
    return backend.take_rows(rows, which)


def take_csr(backend: Backend, matrix: Graph, which: Array) -> Graph:
    xp, starts = backend.xp, matrix.indptr[which]
    indptr = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(matrix.indptr[which + 1] - starts)])
    entries = xp.arange(int(indptr[-1]))
    entries += (starts - indptr[:-1])[xp.searchsorted(indptr, entries, side="right") - 1]
    return Graph(indptr, matrix.indices[entries], matrix.weights[entries])


def dense_bytes(rows: SparseRows) -> int:
    return DENSE_COPIES * len(rows) * rows.columns * rows.dtype.itemsize


def as_dense(backend: Backend, rows: Array | SparseRows) -> Array:
    if not isinstance(rows, SparseRows):
        return rows
    dense = backend.xp.zeros(rows.shape, rows.dtype)
    dense[backend.entry_rows(rows.matrix), rows.matrix.indices] = rows.matrix.weights
    return dense


def as_sparse(backend: Backend, rows: Array | SparseRows) -> SparseRows:
    if isinstance(rows, SparseRows):
        return rows
    down, along = backend.xp.nonzero(rows)
    indptr = backend.xp.searchsorted(down, backend.xp.arange(len(rows) + 1)).astype(np.int64, copy=False)
    return SparseRows(Graph(indptr, along.astype(np.int32), rows[down, along]), rows.shape[1])


def without_zeros(backend: Backend, rows: SparseRows) -> SparseRows:
    """The rows without their stored zeros, so that equal rows have equal entries."""
    return SparseRows(only_entries(backend, rows.matrix, rows.matrix.weights), rows.columns)


def all_zero(backend: Backend, rows: Array | SparseRows) -> Array | None:
    """Which rows have only zeros, or None if none has."""
    if isinstance(rows, SparseRows):
        zero = backend.xp.diff(rows.matrix.indptr) == 0
    elif backend.count(rows[:, 0] == 0):  # the first column alone rules out most dense inputs
        zero = (rows.max(axis=1) == 0) & (rows.min(axis=1) == 0)
    else:
        return None
    return zero if backend.count(zero) else None
