"""What a fitted estimator keeps."""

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
from ..membership import outliers
from ..membership.subset import Subset
from ..operators.device import DeviceOperator
from ..operators.interface import Eigenvectors
from ..report import Report
from ..settings import Settings
from . import nystrom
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
        noise, body = self.noise, self.body
        if settings.noise != (noise is not None):
            with report.stage("graph"):
                noise = outliers.find(self.backend, self.network, settings) if settings.noise else None
                body, known = Subset.of(self.operator, noise and noise.kept, settings), None
        outliers.check_enough_left(body.operator.size, self.operator.size, settings)
        check_enough(body.operator.network, settings)
        levels = listed_levels(self.clustering, self.settings, settings)
        found, solved = pipeline.cluster(body.operator, settings, report, known, levels)
        return replace(self, settings=settings, noise=noise, body=body, clustering=found, solved=solved)

    def eigenvalues(self) -> np.ndarray:
        unit = self.network.weight_unit if self.settings.laplacian == "unnormalized" else 1
        return self.spectrum.values * unit

    def edges(self, data: Array | Graph) -> Edges:
        """From new rows to the nodes."""
        backend, network = self.backend, self.network
        if self.pairwise is None:
            return edges_of(backend, network, data)
        edges = edges_of(backend, network, self.pairwise.between(backend, data, self.points))
        copied = equal_rows(backend, data, self.points)
        own = backend.xp.where(copied < 0, -1, network.node_of_row[copied])
        return edges._replace(own=own.astype(np.int32))

    @cached_property
    def node_labels(self) -> Array:
        """For all the nodes. Noise has 0 here."""
        return self.body.to_whole(self.clusters.labels)

    @cached_property
    def node_rows(self) -> Array:
        """The embedding of all the nodes. Noise has zeros."""
        return self.body.to_whole(self._leading(self.settings.unit_rows))

    @cached_property
    def largest(self) -> int:
        return int(self.backend.xp.bincount(self.clusters.labels, self.body.operator.network.counts).argmax())

    @cached_property
    def extension(self) -> nystrom.Extension:
        backend, network = self.backend, self.body.operator.network
        gained = gained_degrees(backend, network, self.settings)
        found = nystrom.extension(backend, network, self._leading(False), gained)
        return replace(found, amplified=self.body.to_whole(found.amplified))

    @cached_property
    def spectrum(self) -> Spectrum:
        if self.solved is not None:
            return self.solved.spectrum
        k, report, operator = self.clusters.n_clusters, Report(self.backend.device), self.body.operator
        return pipeline.eigenvectors(operator, max(k, self.columns), k, self.settings, report).spectrum

    def _leading(self, unit_rows: bool) -> Array:
        return self.backend.leading_columns(self.spectrum.vectors, self.columns, unit_rows)[0]
