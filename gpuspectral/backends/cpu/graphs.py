"""Building and reshaping sparse graphs on the CPU, through scipy.sparse."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..interface import Array, Graph, Groups
from .rows import as_matrix, stacked
from .threads import SLICE_VALUES, Threads, row_slices, rows_of

SLICES_PER_THREAD = 8


def membership(groups: Groups, dtype: np.dtype) -> Graph:
    """The matrix that sums rows by group."""
    return Graph(groups.starts, groups.members, np.ones(len(groups.members), dtype))


def _as_graph(matrix: csr_array, sort: bool = True) -> Graph:
    if sort:
        matrix.sort_indices()
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


class CpuGraphs(Threads):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        n, k = indices.shape
        by_column = as_matrix(Graph(np.arange(n + 1) * k, indices.ravel(), weights.ravel())).tocsc()
        incoming = Graph(by_column.indptr, by_column.indices, by_column.data)

        def merge(incoming: Graph, rows: slice) -> Graph:
            # SciPy adds sorted rows faster. Packing each weight below its column sorts both at once.
            words = indices[rows].astype(np.int64) << 32 | weights[rows].view(np.uint32)
            words.sort(axis=1)
            columns, values = (words >> 32).astype(np.int32), words.astype(np.uint32).view(np.float32)
            ours = as_matrix(Graph(np.arange(len(words) + 1) * k, columns.ravel(), values.ravel()), n)
            theirs = as_matrix(rows_of(incoming, rows), n)
            both = ours + theirs
            if mutual:
                both = both.multiply((ours != 0).multiply(theirs != 0)).tocsr()
            return Graph(both.indptr, both.indices.copy(), both.data / 2)  # without SciPy's spare room

        parts = self.map(partial(merge, incoming), row_slices(n, k))
        del by_column, incoming  # to make room for the whole graph
        return stacked(parts)

    def assemble(self, rows: Array, columns: Array, weights: Array, size: int) -> Graph:
        shape = (size, int(columns.max(initial=0)) + 1)
        return _as_graph(csr_array((weights, (rows, columns)), shape))

    def entry_rows(self, graph: Graph) -> Array:
        return np.repeat(np.arange(graph.size, dtype=np.int32), np.diff(graph.indptr))

    def subgraph(self, graph: Graph, nodes: Array) -> Graph:
        return _as_graph(as_matrix(graph)[nodes][:, nodes])

    def components(self, graph: Graph, threshold: float = 0.0) -> tuple[Array, int]:
        """Each row's first and last edges join most nodes cheaply. The other edges then join those pieces."""
        n, starts, ends = graph.size, graph.indptr[:-1], graph.indptr[1:]
        if not graph.entries:
            return np.arange(n, dtype=np.int32), n
        sampled = np.empty((n, 2), np.int32)

        def sample(rows: slice) -> None:
            own, filled = np.arange(rows.start, rows.stop), starts[rows] < ends[rows]
            for side, entries in enumerate((starts[rows], ends[rows] - 1)):
                heavy = filled & (graph.weights.take(entries, mode="clip") > threshold)
                sampled[rows, side] = np.where(heavy, graph.indices.take(entries, mode="clip"), own)

        def crossing(rows: slice, part: Graph) -> np.ndarray:
            ours, theirs = np.repeat(pieces[rows], np.diff(part.indptr)), pieces.take(part.indices)
            apart = np.flatnonzero(ours < theirs)
            apart = apart[part.weights[apart] > threshold]
            return np.column_stack([ours[apart], theirs[apart]])

        self.map(sample, row_slices(n, 2))
        links = as_matrix(Graph(np.arange(0, 2 * n + 1, 2), sampled.ravel(), np.ones(2 * n)))
        count, pieces = connected_components(links, directed=False)  # numbered by their first nodes
        if count == 1:
            return pieces, count
        ours, theirs = self.by_slices(graph, crossing).T
        links = csr_array((np.ones(len(ours)), (ours, theirs)), (count, count))
        count, joined = connected_components(links, directed=False)
        return joined.take(pieces), count

    def group(self, labels: Array, count: int) -> Groups:
        n = len(labels)
        by_group = as_matrix(Graph(np.arange(n + 1), labels, np.ones(n, np.int8)), count).tocsc()
        return Groups(labels, by_group.indices.astype(np.int32), by_group.indptr.astype(np.int64))

    def contract(self, graph: Graph, groups: Groups) -> Graph:
        columns = self.by_slices(graph, lambda _, part: groups.labels.take(part.indices))
        return self.between(Graph(graph.indptr, columns, graph.weights), groups)

    def few_slices(self, rows: int, entries: int) -> list[slice]:
        """Slices of rows for sparse products: few, since SciPy clears a row-sized workspace for each."""
        count = max(1, min(entries // SLICE_VALUES, SLICES_PER_THREAD * self.threads))
        return [slice(rows * at // count, rows * (at + 1) // count) for at in range(count)]

    def between(self, links: Graph, groups: Groups, sort: bool = True) -> Graph:
        """The graph between groups, from each node's weights to them. Unless `sort`, rows are in no order."""
        whole, summing = as_matrix(links, groups.count), membership(groups, links.weights.dtype)

        def work(rows: slice) -> Graph:
            merged = as_matrix(rows_of(summing, rows), links.size) @ whole
            own = np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), np.diff(merged.indptr))
            merged.data *= merged.indices != own
            merged.eliminate_zeros()
            return _as_graph(merged, sort)

        return stacked(self.map(work, self.few_slices(groups.count, whole.nnz)))
