"""Selecting and reducing the rows of a sparse matrix.

The tree calls these hundreds of times, mostly on small arrays, where NumPy's methods cost less than its
functions and far less than building a SciPy matrix.
"""

import numpy as np

from ..interface import Graph
from .slabs import as_matrix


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
