"""What a fitted estimator keeps, and what it can say of its own rows and of new ones."""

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
from ..graph.search import check_enough
from ..membership import outliers, walks
from ..membership.subset import Subset
from ..operators.device import DeviceOperator
from ..operators.interface import Eigenvectors
from ..report import Report
from ..settings import ROTATIONS, Settings
from .nystrom import Extension, extension
from .queries import Edges, edges_of


def listed_levels(
    found: pipeline.Clustering | None, before: Settings, after: Settings
) -> tuple[int, ...] | None:
    """The levels of an earlier choice, if the count that is now asked for is one of them."""
    levels = found.levels if found and before.noise == after.noise else None
    return levels if after.n_clusters in (levels or ()) else None


@dataclass(frozen=True)
class Fitted:
    """Everything is on the backend. What the fit did not need is made when it is first asked for."""

    operator: DeviceOperator
    body: Subset  # the nodes that are not noise; `clustering` and `solved` have a row for each of these
    settings: Settings
    repairs: tuple[str, ...]  # what the report said of the network
    pairwise: Pairwise | None
    points: Array | None  # that the pairwise kernel was applied to
    weightless: tuple[Array, Edges] | None = None  # rows of zero weight, which are placed like new ones
    noise: outliers.Noise | None = None
    clustering: pipeline.Clustering | None = None  # None in an embedding
    solved: Eigenvectors | None = None  # None if the labels needed no eigenvectors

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
        return min(self.settings.columns(k), self.body.operator.size)

    @property
    def edges_per_query(self) -> int:
        """Roughly how many edges a new row gets."""
        graph, kernel = self.network.graph, self.network.kernel
        if self.pairwise is not None:
            return len(self.network.node_of_row)
        return max(graph.entries // graph.size, 0 if kernel is None else kernel.n_neighbors)

    def clustered(self, settings: Settings, known: Eigenvectors | None, report: Report) -> "Fitted":
        """This network clustered under these settings. `known` eigenvectors are used if they serve."""
        state = replace(self, settings=settings)
        levels = listed_levels(self.clustering, self.settings, settings)
        if settings.noise and self.noise is None:
            with report.stage("graph"):
                noise = outliers.find(self.backend, self.network, settings.min_cluster_size)
                state, known = (
                    replace(state, noise=noise, body=Subset.of(self.operator, noise.kept, settings)),
                    None,
                )
        elif self.noise is not None and not settings.noise:
            state, known = replace(state, noise=None, body=Subset(self.operator)), None
        outliers.check_enough_left(state.body.operator.size, self.operator.size, settings)
        check_enough(state.body.operator.network, settings)
        found, solved = pipeline.cluster(state.body.operator, settings, report, known, listed=bool(levels))
        return replace(state, clustering=replace(found, levels=levels or found.levels), solved=solved)

    def edited(self, clustering: pipeline.Clustering) -> "Fitted":
        """With a cluster split or some merged. A row of zero weight follows a node that has its label now."""
        state = replace(self, clustering=clustering, solved=None)
        if self.weightless is None:
            return state
        backend, xp, (rows, edges) = self.backend, self.backend.xp, self.weightless
        labels, agreeing = self.labels_at(edges), self._agreeing(edges)
        nodes = xp.arange(self.operator.size, dtype=np.int32)
        groups = backend.group(self.body.to_whole(self.clusters.labels + 1), self.clusters.n_clusters + 1)
        first = groups.members[groups.starts[labels + 1]]
        own = xp.where(backend.row_sums(agreeing) > 0, backend.vote(agreeing, nodes), first)
        spacing = edges.spacing if self.noise is None else xp.where(labels < 0, np.inf, -np.inf)
        return replace(
            state, weightless=(rows, Edges(edges.graph, xp.where(edges.own < 0, own, edges.own), spacing))
        )

    def to_rows(
        self, values: Array, others: float, of_edges: Callable[[Edges], Array] | None = None
    ) -> Array:
        """A value for each node of the body as one for each of the caller's rows.

        Noise gets `others`. So do rows of zero weight, unless `of_edges` gives their values.
        """
        by_row = self.network.to_rows(self.backend, self.body.to_whole(values, others), others)
        if self.weightless is not None:
            by_row[self.weightless[0]] = others if of_edges is None else of_edges(self.weightless[1])
        return by_row

    def row_labels(self) -> Array:
        return self.to_rows(self.clusters.labels, -1, self.labels_at)

    def row_embedding(self) -> Array:
        return self.to_rows(self._node_rows, 0, self.embedding_at)

    def eigenvalues(self) -> np.ndarray:
        unit = self.network.weight_unit if self.settings.laplacian == "unnormalized" else 1
        return self._spectrum.values * unit

    def edges(self, data: Array | Graph) -> Edges:
        """From new rows to the nodes."""
        backend, network = self.backend, self.network
        if self.pairwise is None:
            return edges_of(backend, network, data)
        edges = edges_of(backend, network, self.pairwise.between(backend, data, self.points))
        copied = equal_rows(backend, data, self.points)
        return edges._replace(
            own=backend.xp.where(copied < 0, -1, network.node_of_row[copied]).astype(np.int32)
        )

    def embedding_at(self, edges: Edges) -> Array:
        rows = self._extended(edges, self.settings.unit_rows)
        return self._with_own(edges.own[:, None], rows, self.body.to_whole(self._node_rows))

    def labels_at(self, edges: Edges) -> Array:
        """Each row's cluster, or −1 if it is noise."""
        backend, xp, votes = self.backend, self.backend.xp, self.votes(edges)
        labels = self._chosen(edges, votes)
        if self.noise is None:
            return labels
        weights = backend.row_sums(edges.graph)
        limits = backend.multiply(edges.graph, self.noise.limits) / xp.maximum(weights, walks.TINY)
        limits = self._with_own(edges.own, limits, self.noise.limits)
        ordinary = self._with_own(edges.own, backend.row_sums(votes) > 0, self.noise.kept)
        if edges.spacing is not None:  # a saved model's rows of zero weight may have none
            ordinary &= edges.spacing <= limits
        return xp.where(ordinary, labels, np.int32(-1))

    def shares_at(self, edges: Edges) -> Array:
        votes = self.votes(edges)
        return walks.shares(
            self.backend, votes, self.node_labels, self.clusters.n_clusters, self._chosen(edges, votes)
        )

    def agreement_at(self, edges: Edges) -> Array:
        """The share of each row's weight that goes to the cluster that it joins, and 0 for noise."""
        agreeing, every = map(self.backend.row_sums, (self._agreeing(edges), self.votes(edges)))
        return agreeing / self.backend.xp.maximum(every, walks.TINY)

    def votes(self, edges: Edges) -> Graph:
        """The edges, with no weight on those to noise."""
        if self.noise is None:
            return edges.graph
        return edges.graph.with_weights(edges.graph.weights * self.noise.kept[edges.graph.indices])

    @cached_property
    def node_labels(self) -> Array:
        """For all the nodes. Noise has 0 here, and no vote."""
        return self.body.to_whole(self.clusters.labels)

    def _agreeing(self, edges: Edges) -> Graph:
        """The edges, with weight only on those to the cluster that each row joins."""
        backend, votes = self.backend, self.votes(edges)
        ours = backend.take_rows(self.labels_at(edges), backend.entry_rows(votes))
        return votes.with_weights(
            votes.weights * (ours == backend.take_rows(self.node_labels, votes.indices))
        )

    def _chosen(self, edges: Edges, votes: Graph) -> Array:
        """The nearest centre in the embedding or, where the graph itself was cut, the edges' vote.

        A copy of a fitted point keeps its label, and a row with no edge to a cluster joins the largest.
        """
        backend, xp, found, own = self.backend, self.backend.xp, self.clusters, edges.own
        if found.centres is None:
            labels, reached = backend.vote(votes, self.node_labels), backend.row_sums(votes)
        else:
            rows = self._extended(edges, self.settings.unit_rows or self.settings.assign_labels in ROTATIONS)
            labels = backend.assign(rows, None, found.centres[None]).labels[0] % found.n_clusters
            reached = abs(rows).max(axis=1)
        if self.noise is not None:
            own = xp.where(self.noise.kept[xp.maximum(own, 0)], own, -1)
        return self._with_own(own, xp.where(reached > 0, labels, np.int32(self._largest)), self.node_labels)

    def _extended(self, edges: Edges, unit_rows: bool) -> Array:
        rows = self._extension.at(self.backend, self.votes(edges))
        return self.backend.leading_columns(rows, rows.shape[1], True)[0] if unit_rows else rows

    def _with_own(self, own: Array, new: Array, of_nodes: Array) -> Array:
        xp = self.backend.xp
        return xp.where(own < 0, new, of_nodes[xp.maximum(own.ravel(), 0)])

    @cached_property
    def _largest(self) -> int:
        return int(self.backend.xp.bincount(self.clusters.labels, self.body.operator.network.counts).argmax())

    @cached_property
    def _spectrum(self) -> Spectrum:
        if self.solved is not None:
            return self.solved.spectrum
        k, report = self.clusters.n_clusters, Report(self.backend.device)
        return pipeline.eigenvectors(
            self.body.operator, max(k, self.columns), k, self.settings, report
        ).spectrum

    @cached_property
    def _node_rows(self) -> Array:
        return self.backend.leading_columns(self._spectrum.vectors, self.columns, self.settings.unit_rows)[0]

    @cached_property
    def _extension(self) -> Extension:
        backend, network = self.backend, self.body.operator.network
        gained = gained_degrees(backend, network, self.settings)
        found = extension(
            backend, network, backend.leading_columns(self._spectrum.vectors, self.columns, False)[0], gained
        )
        return replace(found, amplified=self.body.to_whole(found.amplified))
