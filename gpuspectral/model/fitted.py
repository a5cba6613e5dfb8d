"""What a fitted estimator keeps, and what it can say of new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..embedding import Embedding
from ..graph.network import Network
from ..graph.pairwise import Pairwise, equal_rows
from ..graph.regularisation import gained_degrees
from ..pipeline import Clustering
from ..settings import Settings
from .nystrom import Extension, extension
from .queries import Edges, edges_of


@dataclass(frozen=True)
class Fitted:
    """Everything is on the backend. What only new rows need is made when the first of them come."""

    backend: Backend
    settings: Settings
    network: Network
    found: Clustering | Embedding
    repairs: tuple[str, ...]  # what the report said of the network
    pairwise: Pairwise | None
    points: Array | None  # that the pairwise kernel was applied to
    weightless: tuple[Array, Edges] | None = None  # rows of zero weight, which are placed like new ones

    def with_weightless(self, rows: Array, data: Array | Graph) -> "Fitted":
        return replace(self, weightless=(rows, self._edges(data)))

    def row_labels(self) -> Array:
        """In the caller's order."""
        assert isinstance(self.found, Clustering)
        unplaced = self._largest if len(self.network.row_of_node) < self.rows and self._is_graph else 0
        return self._completed(self.network.to_rows(self.backend, self.found.labels, unplaced), self._labels)

    def row_embedding(self) -> Array:
        return self._completed(self.network.to_rows(self.backend, self.found.embedding), self._embedding)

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
        return self.found.embedding.shape[1] + (edges if self.pairwise is None else self.rows)

    def _completed(self, by_row: Array, of_edges: Callable[[Edges], Array]) -> Array:
        if self.weightless is not None:
            by_row[self.weightless[0]] = of_edges(self.weightless[1])
        return by_row

    def _embedding(self, edges: Edges) -> Array:
        rows = self._extended(edges.graph, self.settings.unit_rows)
        return self._with_own(edges.own[:, None], rows, self.found.embedding)

    def _labels(self, edges: Edges) -> Array:
        """The nearest centre in the embedding or, where the graph itself was cut, the edges' vote."""
        assert isinstance(self.found, Clustering)
        backend, found = self.backend, self.found
        if found.centres is None:
            labels = backend.multiply(edges.graph, self._memberships).argmax(axis=1).astype(np.int32)
        else:
            rows = self._extended(
                edges.graph, self.settings.unit_rows or self.settings.assign_labels != "kmeans"
            )
            labels = backend.assign(rows, None, found.centres[None]).labels[0] % found.n_clusters
        if self._is_graph:
            labels = backend.xp.where(backend.row_sums(edges.graph) > 0, labels, self._largest)
        return self._with_own(edges.own, labels, found.labels)

    def _edges(self, data: Array | Graph) -> Edges:
        backend, network = self.backend, self.network
        if self.pairwise is None:
            return edges_of(backend, network, data)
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
        assert isinstance(self.found, Clustering)
        return int(self.backend.xp.bincount(self.found.labels, self.network.counts).argmax())

    @cached_property
    def _memberships(self) -> Array:
        assert isinstance(self.found, Clustering)
        identity = self.backend.from_host(np.eye(self.found.n_clusters, dtype=np.float32))
        return self.backend.take_rows(identity, self.found.labels)

    @cached_property
    def _extension(self) -> Extension:
        backend, network, found = self.backend, self.network, self.found
        vectors, _ = backend.leading_columns(found.spectrum.vectors, found.embedding.shape[1], False)
        return extension(backend, network, vectors, gained_degrees(backend, network, self.settings))
