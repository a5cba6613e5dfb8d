"""Selecting and reducing the rows of a sparse matrix.

The tree calls these hundreds of times, mostly on small arrays, where NumPy's methods cost less than its
functions and far less than building a SciPy matrix.
"""

import numpy as np

from ..interface import Array, Graph
from .slabs import as_matrix

# A dense table sums faster than a sparse product, up to this many cells for each entry and this many more.
TABLE_CELLS, FREE_CELLS = 3, 1 << 15


def lengths_of(rows: Graph) -> np.ndarray:
    return rows.indptr[1:] - rows.indptr[:-1]


def taken(graph: Graph, rows: np.ndarray) -> Graph:
    ends, indptr = graph.indptr[rows + 1], np.zeros(len(rows) + 1, np.int64)
    lengths = ends - graph.indptr[rows]
    lengths.cumsum(out=indptr[1:])
    entries = (ends - indptr[1:]).repeat(lengths)
    entries += np.arange(len(entries))
    return Graph(indptr, graph.indices.take(entries), graph.weights.take(entries))


def fits_table(rows: int, columns: int, entries: int) -> bool:
    return rows * columns <= TABLE_CELLS * entries + FREE_CELLS


def tabled(graph: Graph, targets: np.ndarray, rows: int, columns: int) -> Graph:
    """The positive sums of a table, to which each of the graph's rows is added at its target."""
    cells = (targets * np.int64(columns)).repeat(lengths_of(graph))
    cells += graph.indices
    table = np.bincount(cells, graph.weights, rows * columns)
    filled: Array = (table > 0).nonzero()[0]
    starts = np.arange(rows + 1) * columns
    indptr = filled.searchsorted(starts)
    indices = filled - starts[:-1].repeat(indptr[1:] - indptr[:-1])
    return Graph(indptr, indices.astype(np.int32), table.take(filled).astype(graph.weights.dtype))


def by_label(rows: Graph, labels: np.ndarray, count: int) -> Graph:
    """Each row's positive weights, summed by the label of their column, in no order.

    A product with the identity sums them in linear time, where `sum_duplicates` would sort each row.
    """
    steps = np.arange(rows.size + 1, dtype=np.int32)
    relabelled = Graph(rows.indptr, labels.take(rows.indices), rows.weights)
    if fits_table(rows.size, count, rows.entries):
        return tabled(relabelled, steps[:-1], rows.size, count)
    identity = Graph(steps, steps[:-1], np.ones(rows.size, rows.weights.dtype))
    sums = as_matrix(identity) @ as_matrix(relabelled, count)
    return Graph(sums.indptr, sums.indices, sums.data)


def sums_of_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's sum, with 0 for an empty row, which `reduceat` alone does not give."""
    result, filled = np.zeros(len(starts) - 1, values.dtype), (starts[1:] > starts[:-1]).nonzero()[0]
    result[filled] = np.add.reduceat(values, starts[filled])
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
