"""Building and reshaping sparse graphs on CUDA. The host waits only to learn the size of a result."""

import cupy
import numpy as np

from ..interface import Array, Graph, Groups
from .launch import ROW_LANES, kernels
from .transfers import running_totals


def parts(graph: Graph) -> tuple[Array, Array, Array, int]:
    """A graph as kernels take it."""
    return *graph.arrays, graph.size


def renumbered(representatives: Array, flags: Array) -> tuple[Array, int]:
    """Labels from 0 and their count, where flags[node + 1] marks the nodes that represent others."""
    ranks = cupy.cumsum(flags)
    kernels("labels").renumber.over(len(representatives), ranks, len(representatives), representatives)
    return representatives, int(ranks[-1])


class CudaGraphs:
    def assemble(self, rows: Array, columns: Array, weights: Array, size: int) -> Graph:
        keys = cupy.empty(len(rows), np.uint64)
        kernels("assemble", Real=weights.dtype).entry_keys.over(len(rows), rows, columns, len(rows), keys)
        return _merged(keys, weights, size)

    def entry_rows(self, graph: Graph) -> Array:
        rows = cupy.empty(graph.entries, np.int32)
        kernels("labels").entry_rows.over(graph.size * ROW_LANES, graph.indptr, graph.size, rows)
        return rows

    def subgraph(self, graph: Graph, nodes: Array) -> Graph:
        module = kernels("assemble", Real=graph.weights.dtype)
        numbers, counts = cupy.zeros(graph.size, np.int32), cupy.zeros(len(nodes) + 1, np.int64)
        module.number_nodes.over(len(nodes), nodes, len(nodes), numbers)
        launch = graph.size * ROW_LANES, *parts(graph), numbers
        module.keep_numbered.over(*launch, counts, None, None)
        kept = _empty(*running_totals(counts), graph.weights.dtype)
        if kept.entries:
            module.keep_numbered.over(*launch, kept.indptr, kept.indices, kept.weights)
        return kept

    def components(self, graph: Graph, threshold: float = 0.0) -> tuple[Array, int]:
        n, module = graph.size, kernels("components", Real=graph.weights.dtype)
        parent, roots, flags = cupy.empty(n, np.int32), cupy.empty(n, np.int32), cupy.empty(n + 1, np.int64)
        module.start_trees.over(n, *parts(graph), threshold, parent)
        module.flatten_trees.over(n, n, parent)
        module.join_trees.over(n * ROW_LANES, *parts(graph), threshold, parent)
        module.find_roots.over(n + 1, n, parent, roots, flags)
        return renumbered(roots, flags)

    def group(self, labels: Array, count: int) -> Groups:
        n = len(labels)
        groups = Groups(labels, cupy.empty(n, np.int32), cupy.empty(count + 1, np.int64))
        members = kernels("labels").list_members
        members.over(max(n, count + 1), labels, cupy.argsort(labels), n, count, groups.members, groups.starts)
        return groups


def _empty(indptr: Array, entries: int, dtype: np.dtype) -> Graph:
    return Graph(indptr, cupy.empty(entries, np.int32), cupy.empty(entries, dtype))


def _merged(keys: Array, weights: Array, size: int) -> Graph:
    """The graph of these entries, each keyed by its row and column, with repeats summed."""
    count, module = len(keys), kernels("assemble", Real=weights.dtype)
    if count == 0:
        return _empty(cupy.zeros(size + 1, np.int64), 0, weights.dtype)
    order, heads = cupy.argsort(keys), cupy.empty(count + 1, np.int64)
    module.mark_runs.over(count, keys, order, count, heads)
    numbers, entries = running_totals(heads)
    graph = _empty(cupy.empty(size + 1, np.int64), entries, weights.dtype)
    module.merge_runs.over(max(count, size + 1), keys, weights, order, numbers, count, size, *graph.arrays)
    return graph
