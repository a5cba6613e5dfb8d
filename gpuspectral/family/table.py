"""A matrix that need not be symmetric or square: a directed graph's links, or documents by words."""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..eigen.coordinates import constant_first, signs
from ..eigen.pencil import Pencil, Spectrum
from ..graph.network import Network
from ..graph.precomputed import LIGHTEST, checked_graph
from ..report import Report
from ..sparse.graphs import only_entries, transposed


def table_of(backend: Backend, matrix: Array | Graph, dtype: np.dtype) -> Graph:
    """A matrix's positive entries, as shares of the heaviest."""
    table = checked_graph(backend, matrix, "affinities")
    if table.entries and float(table.weights.min()) == 0:
        table = only_entries(backend, table, table.weights)
    values = table.weights.astype(np.promote_types(table.weights.dtype, dtype), copy=False)
    shares = values / (float(values.max()) if len(values) else 1.0)
    return table.with_weights(shares.astype(dtype, copy=False))


def bipartite_network(backend: Backend, top: Graph, width: int, report: Report) -> Network:
    """A node for each row and then for each column of a table, with the entries as edges (Dhillon, 2001)."""
    xp, n, bottom = backend.xp, top.size, transposed(backend, top, width)
    graph = Graph(
        xp.concatenate([top.indptr, bottom.indptr[1:] + top.entries]),
        xp.concatenate([top.indices + np.int32(n), bottom.indices]),
        xp.maximum(xp.concatenate([top.weights, bottom.weights]), LIGHTEST),
    )
    network, filled = Network.of(backend, graph), xp.diff(graph.indptr) > 0
    rows, columns = backend.count(~filled[:n]), backend.count(~filled[n:])
    if rows + columns == 0:
        return network
    report.repairs.append(f"{rows:,} rows and {columns:,} columns were empty, and joined the largest cluster")
    return network.restricted(backend, filled)


def correspondence(pencil: Pencil, spectrum: Spectrum, count: int) -> tuple[np.ndarray, Array]:
    """The singular values and principal coordinates of correspondence analysis (Benzécri, 1973).

    They are 1 − λ and the scaled eigenvectors of a bipartite graph's first `count` pairs, less the constant
    one.
    """
    backend = pencil.backend
    vectors = constant_first(pencil, spectrum)[:, 1:count]
    singular = np.maximum(1 - spectrum.values[1:count], 0)
    lengths = singular * np.sqrt(float(pencil.level.mass.sum(dtype=float)))
    return singular, vectors * backend.from_host(lengths * signs(backend, vectors))
