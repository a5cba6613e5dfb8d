"""Sparse graphs on the CPU, through scipy.sparse."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..interface import Array, Graph, Groups


def as_matrix(graph: Graph, columns: int | None = None) -> csr_array:
    """A view of the graph. SciPy would widen the column indices to match a 64-bit indptr."""
    indptr = graph.indptr.astype(np.int32) if graph.entries < 2**31 else graph.indptr
    shape = (graph.size, graph.size if columns is None else columns)
    return csr_array((graph.weights, graph.indices, indptr), shape)


def membership(groups: Groups, dtype: np.dtype) -> Graph:
    """The matrix that sums rows by group."""
    return Graph(groups.starts, groups.members, np.ones(len(groups.members), dtype))


def keep_entries(graph: Graph, keep: np.ndarray) -> Graph:
    kept = np.flatnonzero(keep)
    return Graph(np.searchsorted(kept, graph.indptr), graph.indices[kept], graph.weights[kept])


def _as_graph(matrix: csr_array) -> Graph:
    matrix.sort_indices()
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


class CpuGraphs:
    def assemble(self, rows: Array, columns: Array, weights: Array, size: int) -> Graph:
        shape = (size, int(columns.max(initial=0)) + 1)
        return _as_graph(csr_array((weights, (rows, columns)), shape))

    def entry_rows(self, graph: Graph) -> Array:
        return np.repeat(np.arange(graph.size, dtype=np.int32), np.diff(graph.indptr))

    def subgraph(self, graph: Graph, nodes: Array) -> Graph:
        return _as_graph(as_matrix(graph)[nodes][:, nodes])

    def components(self, graph: Graph, threshold: float = 0.0) -> tuple[Array, int]:
        heavy = graph.weights > threshold
        matrix = as_matrix(graph if heavy.all() else keep_entries(graph, heavy))
        # The graph is symmetric, and the search for strong components needs no transpose.
        count, labels = connected_components(matrix, connection="strong")
        first = np.full(count, graph.size)
        np.minimum.at(first, labels, np.arange(graph.size))
        return np.argsort(np.argsort(first)).astype(np.int32)[labels], count

    def group(self, labels: Array, count: int) -> Groups:
        n = len(labels)
        by_group = as_matrix(Graph(np.arange(n + 1), labels, np.ones(n, np.int8)), count).tocsc()
        return Groups(labels, by_group.indices.astype(np.int32), by_group.indptr.astype(np.int64))

    def contract(self, graph: Graph, groups: Groups) -> Graph:
        relabelled = Graph(graph.indptr, groups.labels.take(graph.indices), graph.weights)
        summing = as_matrix(membership(groups, graph.weights.dtype), graph.size)
        merged = _as_graph(summing @ as_matrix(relabelled, groups.count))
        return keep_entries(merged, merged.indices != self.entry_rows(merged))
