"""SpectralClustering of a Dask array."""

from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from .. import pipeline
from ..backends.interface.points import TREE_DIMENSIONS
from ..eigen.pencil import block_width
from ..eigen.solve import warn_unconverged
from ..estimators import clustering, parameters
from ..graph import defaults
from ..graph.search import note_repairs
from ..model.fitted import listed_levels
from ..operators.device import DeviceOperator
from ..operators.parts.operator import PartsOperator
from ..report import Report
from ..settings import Settings
from ..tree.export import ClusterTree
from .chunks import DEVICES, Chunks, check_points
from .graph import build_graph
from .membership import Body
from .nodes import Nodes

# Small chunks are merged into parts, since shuffled rows send a message from every chunk to every part: up to
# SMALL_PART points in any case, and up to USUAL_PART while that leaves MANY_PARTS.
SMALL_PART, USUAL_PART, MANY_PARTS = 20_000, 100_000, 16
BYTES_PER_NEIGHBOUR, BYTES_PER_VECTOR = 45, 90  # for each point, at the peak of a task that works in float64

ANY_VALUE = (
    *("n_clusters", "min_clusters", "max_clusters", "detail", "weights", "n_neighbors", "min_cluster_size"),
    *("noise", "laplacian", "eigen_tol", "n_init", "n_jobs", "random_state", "verbose"),
)
SOME_VALUES = {
    "affinity": parameters.one_of("nearest_neighbors", "mutual_neighbors"),
    "metric": parameters.one_of("euclidean", "cosine"),
    "gamma": parameters.POSITIVE | parameters.NONE,
    "neighbor_search": parameters.one_of("auto", "exact"),
    "eigen_solver": parameters.one_of("auto", "lobpcg", "arpack", "amg", None),
    "assign_labels": parameters.one_of("auto", "tree", "kmeans"),
    "device": parameters.one_of(*DEVICES),
}


class SpectralClustering(ClusterMixin, BaseEstimator):
    """`gpuspectral.SpectralClustering` for a Dask array of up to 8 columns, on the current client.

    A parameter value that Dask does not support raises an error that names it. `labels_` and
    `probabilities_` are Dask arrays in the order and the chunks of X, and `part_size_` is about the most
    points that one task worked on. The workers hold the graph for as long as the model lives.
    """

    __init__ = clustering.SpectralClustering.__init__
    _found: pipeline.Clustering
    _settings: Settings

    def fit(self, X: Any, y: None = None, sample_weight: None = None) -> "SpectralClustering":
        settings = checked_settings(self.get_params(deep=False))
        if sample_weight is not None:
            raise ValueError("sample_weight is not available on Dask")
        reason = f"1 to {TREE_DIMENSIONS} columns, because it is divided by space"
        check_points(X, range(1, TREE_DIMENSIONS + 1), reason)
        chunks = Chunks(X, self.device, self.n_jobs)
        k = settings.n_neighbors or defaults.neighbour_count(chunks.rows, chunks.columns)
        each = BYTES_PER_NEIGHBOUR * k + BYTES_PER_VECTOR * block_width(max(settings.eigenvectors, 8), 1)
        part_size = chunks.part_size(max(SMALL_PART, min(USUAL_PART, chunks.rows // MANY_PARTS)), each)
        with chunks.reporting(self.verbose) as report:
            with report.stage("points"):
                nodes = Nodes(chunks, part_size, k, settings)
            self._whole = self._body = Body(_operator_of(nodes, part_size, settings, report), nodes)
            self.part_size_, self.n_features_in_ = part_size, chunks.columns
            return self._cluster(settings, report)

    def recut(self, n_clusters: int | str = "auto", **changes: Any) -> "SpectralClustering":
        """A new fitted model on the same graph and tree. `changes` are parameters that do not shape those."""
        clustering.check_changes(changes)
        model = type(self)(**self.get_params(deep=False) | changes | {"n_clusters": n_clusters})
        for name in ("_whole", "_body", "part_size_", "n_features_in_"):
            setattr(model, name, getattr(self, name))
        with self._whole.nodes.chunks.reporting(self.verbose) as report:
            settings = checked_settings(model.get_params(deep=False))
            return model._cluster(settings, report, listed_levels(self._found, self._settings, settings))

    @cached_property
    def eigenvalues_(self) -> np.ndarray:
        """The eigenvalues. If the fit did not need them, the first read computes them on the workers."""
        k = self.n_clusters_
        return pipeline.eigenvectors(self._body.operator, k, k, self._settings, Report("")).spectrum.values

    @cached_property
    def probabilities_(self) -> da.Array:
        return self._body.to_rows(self._body.walk(self._found.labels)[2], np.float32(0))

    @cached_property
    def clusters_(self) -> np.ndarray:
        return self._body.clusters(self._found.labels, self.n_clusters_)

    @property
    def tree_(self) -> ClusterTree:
        """The top of the cluster tree. Its rows are groups of points: each point's is in `leaves_`."""
        return self._body.operator.top.ask(_export, self.n_clusters_)

    @property
    def leaves_(self) -> da.Array:
        top = self._body.operator.top
        return self._body.to_rows(top.to_nodes(top.submit(lambda operator: operator.network.node_of_row)))

    def __getattr__(self, name: str) -> Any:
        lacking = hasattr(clustering.SpectralClustering, name) and not hasattr(type(self), name)
        raise AttributeError(f"{name} is not available {'on Dask' if lacking else 'on this model'}")

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the graph, which lives on the workers behind a client that cannot be pickled."""
        return {key: value for key, value in vars(self).items() if key not in ("_whole", "_body", "_found")}

    def _cluster(
        self, settings: Settings, report: Report, levels: tuple[int, ...] | None = None
    ) -> "SpectralClustering":
        rows = self._whole.nodes.chunks.rows
        settings.check_count(self._whole.operator.size, rows, rows)
        if not settings.noise:
            self._body = self._whole
        elif self._body is self._whole:
            with report.stage("graph"):
                self._body = self._whole.without_noise(self.part_size_, settings)
        found, vectors = pipeline.cluster(self._body.operator, settings, report, levels=levels)
        with report.stage("labels"):
            self._found, self.labels_ = found, self._body.to_rows(found.labels)
        self.n_clusters_, self.eigengaps_, self.report_ = found.n_clusters, found.evidence, report
        self.levels_ = None if found.levels is None else [int(count) for count in found.levels]
        self._settings = settings
        for name in ("eigenvalues_", "probabilities_", "clusters_"):  # of an earlier fit
            self.__dict__.pop(name, None)
        if vectors is not None:
            self.eigenvalues_ = vectors.spectrum.values
        if not report.converged:
            warn_unconverged("the eigensolver reached its cap, so report_.converged is False")
        return self


def checked_settings(given: dict[str, Any]) -> Settings:
    """The settings, after refusing any parameter that is not listed above and lacks its default."""
    settings, usual = parameters.settings_of(given), clustering.SpectralClustering().get_params(deep=False)
    for name, value in given.items():
        rule = SOME_VALUES.get(name)
        if not (name in ANY_VALUE or (rule.allows(value) if rule else value == usual[name])):
            text = rule.text if rule else repr(usual[name])
            raise ValueError(f"{name}={value!r} is not available on Dask, where {name} must be {text}")
    return settings


def _operator_of(nodes: Nodes, part_size: int, settings: Settings, report: Report) -> PartsOperator:
    rows, size = nodes.chunks.rows, sum(nodes.sizes.values())
    Settings(max(settings.fewest_clusters, 2)).check_count(size, rows, rows)  # a graph needs two nodes
    note_repairs(report, rows - size, nodes.frame)
    return PartsOperator.of(*build_graph(nodes, settings, report), part_size, settings)


def _export(operator: DeviceOperator, k: int) -> ClusterTree:
    return ClusterTree.of(operator.backend, operator.levels.tree, operator.network.node_of_row, k)
