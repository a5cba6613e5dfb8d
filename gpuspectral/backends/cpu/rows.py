"""Selecting, reducing and multiplying the rows of a sparse matrix.

The tree selects and reduces hundreds of times, mostly on small arrays, where NumPy's methods cost less than
its functions and far less than building a SciPy matrix. For a product the matrix is cut into slabs, which are
slices of rows, so that threads can share it.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph
from .threads import Threads, rows_of, slices_of

Slabs = list[tuple[slice, csr_array]]


def as_matrix(graph: Graph, columns: int | None = None) -> csr_array:
    """The graph as a SciPy matrix that shares its entries.

    It is filled in by hand, as SciPy's constructor would copy a slice of rows, and given a 64-bit indptr it
    would widen the indices.
    """
    matrix = csr_array((graph.size, graph.size if columns is None else columns), dtype=graph.weights.dtype)
    matrix.indptr = graph.indptr.astype(np.int32, copy=False) if graph.entries < 2**31 else graph.indptr
    matrix.indices, matrix.data = graph.indices, graph.weights
    return matrix


def slabs_of(graph: Graph, columns: int) -> Slabs:
    return [(rows, as_matrix(rows_of(graph, rows), columns)) for rows in slices_of(graph)]


def product(
    threads: Threads, slabs: Slabs, block: Array, out: Array | None = None, finish: Callable | None = None
) -> Array:
    """The matrix times a block. finish(rows, slice) changes each slice while it is still in the cache."""
    size = slabs[-1][0].stop if slabs else 0
    result = np.empty((size, *block.shape[1:]), block.dtype) if out is None else out

    def work(item: tuple[slice, csr_array]) -> None:
        rows, matrix = item
        result[rows] = finish(rows, matrix @ block) if finish else matrix @ block

    threads.map(work, slabs)
    return result


def scaled(factors: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Each row times its factor. Broadcasting along rows this short is several times slower."""
    return blocks * np.repeat(factors, blocks.shape[-1]).reshape(blocks.shape[-2:])


def lengths_of(rows: Graph) -> np.ndarray:
    return rows.indptr[1:] - rows.indptr[:-1]


def taken(graph: Graph, rows: np.ndarray) -> Graph:
    ends, indptr = graph.indptr[rows + 1], np.zeros(len(rows) + 1, np.int64)
    lengths = ends - graph.indptr[rows]
    lengths.cumsum(out=indptr[1:])
    entries = (ends - indptr[1:]).repeat(lengths)
    entries += np.arange(len(entries))
    return Graph(indptr, graph.indices.take(entries), graph.weights.take(entries))


def by_label(rows: Graph, labels: np.ndarray, count: int) -> Graph:
    """Each row's positive weights, summed by the label of their column, in no order.

    A product with the identity sums them in linear time, where `sum_duplicates` would sort each row.
    """
    steps = np.arange(rows.size + 1, dtype=np.int32)
    relabelled = Graph(rows.indptr, labels.take(rows.indices), rows.weights)
    identity = Graph(steps, steps[:-1], np.ones(rows.size, rows.weights.dtype))
    sums = as_matrix(identity) @ as_matrix(relabelled, count)
    return Graph(sums.indptr, sums.indices, sums.data)


def by_row(reduction: np.ufunc, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's values reduced, with 0 for an empty row, which `reduceat` alone does not give."""
    result, filled = np.zeros(len(starts) - 1, values.dtype), (starts[1:] > starts[:-1]).nonzero()[0]
    result[filled] = reduction.reduceat(values, starts[filled])
    return result


def best_entries(rows: Graph, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have entries, and in each the entry of highest score; of equals, the lowest column's."""
    lengths = lengths_of(rows)
    filled = lengths.nonzero()[0]
    starts = rows.indptr[filled]
    hits = (scores == np.maximum.reduceat(scores, starts).repeat(lengths[filled])).nonzero()[0]
    if len(hits) > len(filled):
        keys = rows.indices[hits].astype(np.int64) << 32 | np.arange(len(hits))
        hits = hits[np.minimum.reduceat(keys, hits.searchsorted(starts)) & 0xFFFFFFFF]
    return filled, hits


def stacked(parts: list[Graph]) -> Graph:
    """Slices of rows as one graph."""
    indptr = np.concatenate([[0], *map(lengths_of, parts)]).cumsum(dtype=np.int64)
    indices = np.concatenate([part.indices for part in parts], dtype=np.int32)
    return Graph(indptr, indices, np.concatenate([part.weights for part in parts]))
