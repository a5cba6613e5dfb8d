"""A matrix that need not be symmetric or square: a directed graph's links, or documents by words."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..eigen.coordinates import constant_first, signs
from ..eigen.pencil import Pencil, Spectrum
from ..graph.network import Network
from ..graph.precomputed import LIGHTEST, checked_entries
from ..report import Report


class Table(NamedTuple):
    """A matrix's positive entries, as coordinates sorted by row."""

    rows: Array  # int32
    columns: Array  # int32
    weights: Array  # as shares of the heaviest
    shape: tuple[int, int]

    @classmethod
    def of(cls, backend: Backend, matrix: Array | Graph, shape: tuple[int, int], dtype: np.dtype) -> "Table":
        rows, columns, values = checked_entries(backend, matrix, "affinities")
        if len(values) and float(values.min()) == 0:
            kept = backend.xp.flatnonzero(values)
            rows, columns, values = rows[kept], columns[kept], values[kept]
        values = values.astype(np.promote_types(values.dtype, dtype), copy=False)
        shares = values / (float(values.max()) if len(values) else 1.0)
        return cls(rows, columns, shares.astype(dtype, copy=False), shape)

    def by_row(self, backend: Backend) -> Graph:
        indptr = backend.xp.searchsorted(self.rows, backend.xp.arange(self.shape[0] + 1, dtype=np.int32))
        return Graph(indptr, self.columns, self.weights)

    def by_column(self, backend: Backend) -> Graph:
        """The transpose."""
        square = backend.assemble(self.columns, self.rows, self.weights, max(self.shape))
        return Graph(square.indptr[: self.shape[1] + 1], square.indices, square.weights)


def bipartite_network(backend: Backend, table: Table, report: Report) -> Network:
    """A node for each row and then for each column, with the entries as edges (Dhillon, 2001)."""
    xp, n = backend.xp, table.shape[0]
    top, bottom = table.by_row(backend), table.by_column(backend)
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
