"""SpectralClustering of a Dask array."""

import copy
import warnings
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from .. import pipeline
from ..backends.interface.points import TREE_DIMENSIONS
from ..estimators import clustering, parameters
from ..operators.device import DeviceOperator
from ..report import Report
from ..settings import Settings
from ..tree.export import ClusterTree
from .inputs import Chunks, check_points
from .nodes import build_operator

ANY_VALUE = (
    *("n_clusters", "min_clusters", "max_clusters", "detail", "weights", "n_neighbors", "min_cluster_size"),
    *("laplacian", "eigen_tol", "n_init", "n_jobs", "random_state", "verbose"),
)
SOME_VALUES = {
    "affinity": parameters.one_of("nearest_neighbors", "mutual_neighbors"),
    "metric": parameters.one_of("euclidean", "cosine"),
    "gamma": parameters.POSITIVE | parameters.NONE,
    "neighbor_search": parameters.one_of("auto", "exact"),
    "eigen_solver": parameters.one_of("auto", "lobpcg", "arpack", "amg", None),
    "assign_labels": parameters.one_of("auto", "tree", "kmeans"),
    "device": parameters.one_of("auto", "cpu", "cuda"),  # dask-cuda shows each worker its own GPU first
}


class SpectralClustering(ClusterMixin, BaseEstimator):
    """`gpuspectral.SpectralClustering` for a Dask array of up to 8 columns, on the current client.

    A parameter's value that this mode lacks is refused by name. `labels_` is a Dask array in the order and
    the chunks of X, and `part_size_` about the most points that one task worked on. The workers hold the
    graph for as long as the model lives.
    """

    __init__ = clustering.SpectralClustering.__init__

    def fit(self, X: Any, y: None = None, sample_weight: None = None) -> "SpectralClustering":
        settings = checked_settings(self.get_params(deep=False))
        if sample_weight is not None:
            raise ValueError("sample_weight is not available on Dask")
        reason = f"1 to {TREE_DIMENSIONS} columns, because it is divided by space"
        check_points(X, range(1, TREE_DIMENSIONS + 1), reason)
        self._chunks = Chunks(X, self.device, self.n_jobs)
        with self._chunks.reporting(self.verbose) as report:
            self._operator, self._to_rows = build_operator(self._chunks, settings, report)
            self.part_size_, self.n_features_in_ = self._operator.problem.part_size, X.shape[1]
            return self._cluster(settings, report)

    def fit_predict(self, X: Any, y: None = None, sample_weight: None = None) -> da.Array:
        return self.fit(X, sample_weight=sample_weight).labels_

    def recut(self, n_clusters: int | str = "auto", **changes: Any) -> "SpectralClustering":
        """A new fitted model on the same graph and tree. `changes` are parameters that do not shape those."""
        clustering.check_changes(changes)
        model = copy.copy(self).set_params(n_clusters=n_clusters, **changes)
        with self._chunks.reporting(self.verbose) as report:
            return model._cluster(checked_settings(model.get_params(deep=False)), report)

    @property
    def eigenvalues_(self) -> np.ndarray:
        """If the fit did not need them, they are computed when first read, which takes the client."""
        if self._values is None:
            k = self.n_clusters_
            self._values = pipeline.eigenvectors(
                self._operator, k, k, self._settings, Report("")
            ).spectrum.values
        return self._values

    @property
    def tree_(self) -> ClusterTree:
        """The top of the cluster tree. Its rows are groups of points: each point's is in `leaves_`."""
        return self._operator.top.ask(_export, self.n_clusters_)

    @property
    def leaves_(self) -> da.Array:
        top = self._operator.top
        return self._to_rows(top.lowered(top.submit(lambda operator: operator.network.node_of_row)))

    def __getattr__(self, name: str) -> Any:
        lacking = name in ("predict", "transform", "embedding_", "affinity_matrix_", "normalized_cut_")
        raise AttributeError(f"{name} is not available {'on Dask' if lacking else 'on this model'}")

    def _cluster(self, settings: Settings, report: Report) -> "SpectralClustering":
        found, vectors = pipeline.cluster(self._operator, settings, report)
        with report.stage("labels"):
            self.labels_ = self._to_rows(found.labels)
        self.n_clusters_, self.eigengaps_, self.report_ = found.n_clusters, found.evidence, report
        self._settings, self._values = settings, None if vectors is None else vectors.spectrum.values
        if not report.converged:
            message = "the eigensolver reached its cap: the result may be wrong; report_.converged is False"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self


def checked_settings(given: dict[str, Any]) -> Settings:
    """Any parameter that is not known to work here must have its default."""
    parameters.check(given)
    usual = clustering.SpectralClustering().get_params(deep=False)
    for name, value in given.items():
        rule = SOME_VALUES.get(name)
        if not (name in ANY_VALUE or (rule.allows(value) if rule else value == usual[name])):
            text = rule.text if rule else repr(usual[name])
            raise ValueError(f"{name}={value!r} is not available on Dask, where {name} must be {text}")
    return parameters.settings_of(given)


def _export(operator: DeviceOperator, k: int) -> ClusterTree:
    return ClusterTree.of(operator.backend, operator.levels.tree, operator.network.node_of_row, k)
