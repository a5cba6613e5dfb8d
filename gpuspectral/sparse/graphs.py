"""Steps on a sparse graph that are the same array expressions on every backend."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..backends.interface import Array, Backend, Graph


class Components(NamedTuple):
    """The connected components of a graph. Their indicators are the null space of its Laplacian."""

    labels: Array
    number: int


def no_edges(backend: Backend, size: int) -> Graph:
    xp = backend.xp
    return Graph(xp.zeros(size + 1, np.int64), xp.zeros(0, np.int32), xp.zeros(0, np.float32))


def within_clusters(backend: Backend, graph: Graph, labels: Array) -> Array:
    """Which entries join two nodes of the same int32 label."""
    return backend.take_rows(labels, backend.entry_rows(graph)) == backend.take_rows(labels, graph.indices)


def only_entries(backend: Backend, graph: Graph, mask: Array) -> Graph:
    """The graph with only the entries at which the mask is not zero."""
    kept = backend.xp.flatnonzero(mask)
    indptr = backend.xp.searchsorted(kept, graph.indptr).astype(np.int64, copy=False)
    return Graph(indptr, graph.indices[kept], graph.weights[kept])


def undirected(backend: Backend, ours: Array, theirs: Array, weights: Array, size: int) -> Graph:
    """The graph of `size` nodes that has each of these edges in both directions."""
    join = backend.xp.concatenate
    return backend.assemble(join([ours, theirs]), join([theirs, ours]), join([weights, weights]), size)


def transposed(backend: Backend, matrix: Graph, columns: int) -> Graph:
    return backend.assemble(matrix.indices, backend.entry_rows(matrix), matrix.weights, columns)


def added(backend: Backend, *graphs: Graph) -> Graph:
    """The sum of graphs of one size, which copies them all."""
    entries = [(backend.entry_rows(each), each.indices, each.weights) for each in graphs]
    rows, columns, weights = map(backend.xp.concatenate, zip(*entries, strict=True))
    return backend.assemble(rows, columns, weights, graphs[0].size)


def renumbered(backend: Backend, graph: Graph, numbers: Array, size: int) -> Graph:
    """The graph with each node given a new int32 number. Nodes that share one have their entries summed."""
    rows, columns = (backend.take_rows(numbers, each) for each in (backend.entry_rows(graph), graph.indices))
    return backend.assemble(rows, columns, graph.weights, size)


def on_host(backend: Backend, graph: Graph) -> csr_array:
    """A square graph as a SciPy matrix."""
    return csr_array(tuple(map(backend.to_host, graph.arrays[::-1])), (graph.size, graph.size))
