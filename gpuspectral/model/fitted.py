"""What a fitted estimator keeps, and what it can say of new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import pipeline
from ..backends.interface import Array, Backend, Graph
from ..eigen.pencil import Spectrum
from ..graph.network import Network
from ..graph.pairwise import Pairwise, equal_rows
from ..graph.regularisation import gained_degrees
from ..neighbours.spaces import PointSpace
from ..operators.device import DeviceOperator
from ..operators.interface import Eigenvectors
from ..report import Report
from ..settings import ROTATIONS, Settings
from .nystrom import Extension, extension
from .queries import Edges, edges_of

WIDEST_BATCH = 256  # columns that batches are sized for; a model with more clusters predicts without them


@dataclass(frozen=True)
class Fitted:
    """Everything is on the backend. What the fit did not need is made when it is first asked for."""

    operator: DeviceOperator
    settings: Settings
    clustering: pipeline.Clustering | None  # None in an embedding
    solved: Eigenvectors | None  # None if the tree gave the labels
    repairs: tuple[str, ...]  # what the report said of the network
    pairwise: Pairwise | None
    points: Array | None  # that the pairwise kernel was applied to
    weightless: tuple[Array, Edges] | None = None  # rows of zero weight, which are placed like new ones
    # These two come only from a model that was saved in format 1.
    extension: Extension | None = None  # if it was regularised by edges between all pairs
    aside: tuple[PointSpace, Array] | None = None  # fitted points with no node, and those that stand in

    @property
    def backend(self) -> Backend:
        return self.operator.backend

    @property
    def network(self) -> Network:
        return self.operator.network

    @property
    def clusters(self) -> pipeline.Clustering:
        if self.clustering is None:
            raise AttributeError("an embedding has no clusters")
        return self.clustering

    @property
    def columns(self) -> int:
        """Of the embedding."""
        k = 0 if self.clustering is None else self.clustering.n_clusters
        return min(self.settings.columns(k), self.network.size)

    def with_weightless(self, rows: Array, data: Array | Graph) -> "Fitted":
        return replace(self, weightless=(rows, self._edges(data)))

    def row_labels(self) -> Array:
        """In the caller's order."""
        unplaced = self._largest if self.network.size < self.rows and self._is_graph else 0
        return self._completed(
            self.network.to_rows(self.backend, self.clusters.labels, unplaced), self._labels
        )

    def row_embedding(self) -> Array:
        return self._completed(self.network.to_rows(self.backend, self._node_rows), self._embedding)

    def eigenvalues(self) -> np.ndarray:
        unit = self.network.weight_unit if self.settings.laplacian == "unnormalized" else 1
        return self._spectrum.values * unit

    def transform(self, data: Array | Graph) -> Array:
        return self._embedding(self._edges(data))

    def predict(self, data: Array | Graph) -> Array:
        return self._labels(self._edges(data))

    @property
    def rows(self) -> int:
        return len(self.network.node_of_row)

    @property
    def values_per_query(self) -> int:
        """Roughly how many numbers a new row needs at a time, beside its own."""
        graph, kernel = self.network.graph, self.network.kernel
        edges = max(graph.entries // graph.size, 0 if kernel is None else kernel.n_neighbors)
        return min(self.columns, WIDEST_BATCH) + (edges if self.pairwise is None else self.rows)

    def _completed(self, by_row: Array, of_edges: Callable[[Edges], Array]) -> Array:
        if self.weightless is not None:
            by_row[self.weightless[0]] = of_edges(self.weightless[1])
        return by_row

    def _embedding(self, edges: Edges) -> Array:
        rows = self._extended(edges.graph, self.settings.unit_rows)
        return self._with_own(edges.own[:, None], rows, self._node_rows)

    def _labels(self, edges: Edges) -> Array:
        """The nearest centre in the embedding or, where the graph itself was cut, the edges' vote."""
        backend, found = self.backend, self.clusters
        if found.centres is None:
            labels = backend.vote(edges.graph, found.labels)
        else:
            rows = self._extended(
                edges.graph, self.settings.unit_rows or self.settings.assign_labels in ROTATIONS
            )
            labels = backend.assign(rows, None, found.centres[None]).labels[0] % found.n_clusters
            if self._is_graph:  # no eigenvector reaches a row that is tied only to strays
                labels = backend.xp.where(abs(rows).max(axis=1) > 0, labels, self._largest)
        if self._is_graph:
            labels = backend.xp.where(backend.row_sums(edges.graph) > 0, labels, self._largest)
        return self._with_own(edges.own, labels, found.labels)

    def _edges(self, data: Array | Graph) -> Edges:
        backend, network = self.backend, self.network
        if self.pairwise is None:
            return edges_of(backend, network, data, self.aside)
        graph, _ = edges_of(backend, network, self.pairwise.between(backend, data, self.points))
        copied = equal_rows(backend, data, self.points)
        return Edges(graph, backend.xp.where(copied < 0, -1, network.node_of_row[copied]).astype(np.int32))

    def _extended(self, edges: Graph, unit_rows: bool) -> Array:
        rows = self._extension.at(self.backend, edges)
        return self.backend.leading_columns(rows, rows.shape[1], True)[0] if unit_rows else rows

    def _with_own(self, own: Array, new: Array, of_nodes: Array) -> Array:
        xp = self.backend.xp
        return xp.where(own < 0, new, self.backend.take_rows(of_nodes, xp.maximum(own.ravel(), 0)))

    @property
    def _is_graph(self) -> bool:
        """Without geometry a row can be tied to nothing, and then it joins the largest cluster."""
        return self.network.space is None

    @cached_property
    def _largest(self) -> int:
        return int(self.backend.xp.bincount(self.clusters.labels, self.network.counts).argmax())

    @cached_property
    def _spectrum(self) -> Spectrum:
        if self.solved is not None:
            return self.solved.spectrum
        k, report = self.clusters.n_clusters, Report(self.backend.device)
        return pipeline.eigenvectors(self.operator, max(k, self.columns), k, self.settings, report).spectrum

    @cached_property
    def _node_rows(self) -> Array:
        return self.backend.leading_columns(self._spectrum.vectors, self.columns, self.settings.unit_rows)[0]

    @cached_property
    def _extension(self) -> Extension:
        if self.extension is not None:
            return self.extension
        backend, network = self.backend, self.network
        vectors, _ = backend.leading_columns(self._spectrum.vectors, self.columns, False)
        return extension(backend, network, vectors, gained_degrees(backend, network, self.settings))
