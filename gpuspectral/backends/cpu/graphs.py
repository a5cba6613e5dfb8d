"""Sparse graphs on the CPU, through scipy.sparse."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..interface import Array, Graph, Groups
from .slabs import as_matrix, rows_of
from .threads import SLICE_VALUES, Threads

SLICES_PER_THREAD = 8


def membership(groups: Groups, dtype: np.dtype) -> Graph:
    """The matrix that sums rows by group."""
    return Graph(groups.starts, groups.members, np.ones(len(groups.members), dtype))


def keep_entries(graph: Graph, keep: np.ndarray) -> Graph:
    kept = np.flatnonzero(keep)
    return Graph(np.searchsorted(kept, graph.indptr), graph.indices[kept], graph.weights[kept])


def _as_graph(matrix: csr_array) -> Graph:
    matrix.sort_indices()
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


class CpuGraphs(Threads):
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
        def relabelled(rows: slice) -> Graph:
            part = rows_of(graph, rows)
            return Graph(part.indptr, groups.labels.take(part.indices), part.weights)

        return self.between(self.map(relabelled, self.few_slices(graph.size, graph.entries)), groups)

    def few_slices(self, rows: int, entries: int) -> list[slice]:
        """For sparse products, in each of which SciPy clears arrays as long as the result is wide."""
        count = max(1, min(entries // SLICE_VALUES, SLICES_PER_THREAD * self.threads))
        return [slice(rows * at // count, rows * (at + 1) // count) for at in range(count)]

    def between(self, ties: list[Graph], groups: Groups) -> Graph:
        """The graph between groups, from slices of the matrix of each node's ties to each group."""
        whole = as_matrix(_stacked(ties), groups.count)
        summing = membership(groups, whole.dtype)

        def work(rows: slice) -> Graph:
            merged = as_matrix(rows_of(summing, rows), whole.shape[0]) @ whole
            own = np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), np.diff(merged.indptr))
            merged.data *= merged.indices != own
            merged.eliminate_zeros()
            return _as_graph(merged)

        return _stacked(self.map(work, self.few_slices(groups.count, whole.nnz)))


def _stacked(parts: list[Graph]) -> Graph:
    """One below another."""
    firsts = np.cumsum([0, *(part.entries for part in parts)])
    ends = [part.indptr[1:] + first for part, first in zip(parts, firsts, strict=False)]
    indices, weights = zip(*((part.indices, part.weights) for part in parts), strict=True)
    return Graph(np.concatenate([firsts[:1], *ends]), np.concatenate(indices), np.concatenate(weights))
