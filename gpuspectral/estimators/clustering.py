"""SpectralClustering."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import ClassifierTags, Tags

from ..membership import edits
from ..model import results, score
from ..model.fitted import Fitted
from ..model.placement import edited
from ..report import Report
from ..sparse.scores import cut_scores
from ..tree.export import ClusterTree
from . import inputs, parameters
from .base import SpectralEstimator
from .results import Destination
from .running import running

# What `recut` may change. OF_LABELS keep the eigenproblem, and OF_SPECTRUM keep only the graph.
OF_COUNT = ("min_clusters", "max_clusters", "detail")
OF_LABELS = (*OF_COUNT, "n_components", "assign_labels", "cut_objective", "n_init", "random_state")
OF_SPECTRUM = ("noise", "regularization", "eigen_solver", "eigen_tol")


@dataclass(repr=False, eq=False)
class SpectralClustering(ClusterMixin, SpectralEstimator):
    """Clusters points, or the nodes of a graph, by the normalised cut of their affinities.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" chooses a level of the cluster tree, from `min_clusters` to any `max_clusters`.
    detail : float
        Makes "auto" choose about this many times as many clusters.
    affinity : str or callable
        The graph: "nearest_neighbors", "mutual_neighbors", "radius", "rbf" (fully connected Gaussian),
        "precomputed", "precomputed_nearest_neighbors", a kernel of scikit-learn's by name, or a function of
        two rows. `degree`, `coef0` and `kernel_params` belong to the last two.
    weights : "self_tuning", "gaussian" or "connectivity"
        Of the edges of a neighbour or radius graph.
    n_neighbors, gamma, radius
        Chosen from the data if None. `n_neighbors` does not count the point itself. Gaussian weights are
        exp(−gamma d²), and gamma="search" tries a range of them for the tightest clusters.
    metric : "euclidean", "cosine" or "precomputed"
        With "precomputed", X holds distances.
    neighbor_search : "auto", "exact" or "approximate"
        "auto" is exact except on large sets of many dimensions.
    min_cluster_size : int or "auto"
        Every cluster has at least this many points, or the count is refused. 1 turns every repair off.
    noise : bool
        Whether a fitted or new row that belongs to no cluster gets the label −1.
    laplacian : "symmetric", "random_walk" or "unnormalized"
    regularization : float, "auto" or None
        Added to every degree, for graphs whose degrees are very uneven.
    n_components : int or None
        How many eigenvectors are clustered; by default one for each cluster.
    eigen_solver : "auto", "lobpcg", "lanczos", "dense" or "raft"
        None, "arpack" and "amg" mean "auto". `eigen_tol` is its relative tolerance.
    assign_labels : "auto", "tree", "kmeans", "discretize", "cluster_qr" or "bisect"
        "auto" is the tree for many clusters or a chosen count, and else k-means unless the tree does better.
        `n_init` is the number of restarts of k-means, and `cut_objective` what "bisect" minimises.
    device : "auto", "cuda", "cuda:N" or "cpu"
        On the CPU, `n_jobs` limits the threads.
    random_state, verbose, output_type
        A seed; a live progress bar; the library of the results, as in cuML.

    Attributes
    ----------
    labels_ : int32 array
        From 0 to `n_clusters_` − 1, where X was and in its order. With `noise`, −1 too.
    probabilities_, clusters_
        How firmly each row belongs, and a record for each cluster. They are computed when first read.
    levels_ : list or None
        After "auto", up to four counts that stand out. `recut` gives each.
    embedding_, eigenvalues_, tree_, affinity_matrix_, normalized_cut_
        Whichever the fit did not need is computed when it is first read.
    eigengaps_ : array or None
        After "auto", entry i is the evidence for i + 1 clusters.
    n_neighbors_, gamma_, radius_
        The values that were used, or None.
    report_ : Report
        The device, the time of each stage, the work, and what was repaired.
    """

    n_clusters: int | str = 8
    _: KW_ONLY
    min_clusters: int = 1
    max_clusters: int | None = None
    detail: float = 1.0
    noise: bool = False
    laplacian: str = "symmetric"
    n_components: int | None = None
    assign_labels: str = "auto"
    cut_objective: str = "auto"
    n_init: int | str = 10
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """The labels of new rows, from their edges to the fitted ones. A fitted point gets its own label.

        After a fit on a precomputed matrix, X has a column for each fitted row.
        """
        return self._on_new_rows(X, "labels")

    def predict_proba(self, X: Any) -> Any:
        """The share of each new row's edges that goes to each cluster, as float32 (rows, clusters).

        The largest is at the label that `predict` gives, unless that is −1.
        """
        return self._on_new_rows(X, "shares", self._state.clusters.n_clusters)

    def score(self, X: Any, y: None = None) -> float:
        """How well the clusters suit new rows: their modularity, times their silhouette if X is dense points.

        It needs no labels. Higher is better, and one cluster scores 0.
        """
        state, source = self._state, self._new_rows(X)
        with running(state.backend):
            return score.total(state.backend.to_host(inputs.in_batches(state, source, score.terms(state), 3)))

    def recut(self, n_clusters: int | str = "auto", **changes: Any) -> "SpectralClustering":
        """A new fitted model on the same graph and tree, and on the same eigenvectors if they are enough.

        `changes` are parameters that do not shape the graph, such as `detail` or `assign_labels`.
        """
        state = self._state
        check_changes(changes)
        changes["n_clusters"] = n_clusters
        asked = parameters.settings_of(changes)
        names = ["seed" if name == "random_state" else name for name in changes]
        settings = replace(state.settings, **{name: getattr(asked, name) for name in names})
        parameters.check_bounds(settings)
        same = all(getattr(settings, name) == getattr(state.settings, name) for name in OF_SPECTRUM)
        known = state.solved if same else None
        return self._copy(lambda report: state.clustered(settings, known, report), changes)

    def split(self, cluster: int, n_clusters: int | str = "auto") -> "SpectralClustering":
        """A fitted copy in which one cluster is split, and the others keep their labels.

        The largest part keeps the label, and the others take the next free ones. "auto" takes the best level
        of two or more parts.
        """
        state, (label,) = self._state, self._existing([cluster])
        parts = parameters.settings_of({"n_clusters": n_clusters}).n_clusters
        asked = state.body.operator, state.clusters, label, replace(state.settings, n_clusters=parts)
        return self._copy(lambda report: edited(state, edits.split(*asked, report)))

    def merge(self, clusters: Iterable[int]) -> "SpectralClustering":
        """A fitted copy in which these clusters are one, under the lowest of their labels.

        The last clusters take the labels that fall free, and all the others keep theirs.
        """
        state, labels = self._state, self._existing(clusters)
        return self._copy(lambda _: edited(state, edits.merge(state.backend, state.clusters, labels)))

    @property
    def levels_(self) -> list[int] | None:
        """After "auto", up to four counts that stand out, ascending, with `n_clusters_` among them."""
        levels = self._state.clusters.levels
        return None if levels is None else [int(count) for count in levels]

    @property
    def probabilities_(self) -> Any:
        """For each row, the chance that a random walk from it stays in its cluster for two steps."""
        return self._rows_once("probabilities", results.probabilities)

    @property
    def clusters_(self) -> np.ndarray:
        """A record for each cluster, on the host.

        It has the `cluster`'s label, its `size` in rows, its `conductance`, the row of its `exemplar`, its
        rows' mean `probability`, and the `nearest` other cluster, or −1 if it touches none.
        """
        return self._once("clusters", results.clusters)

    @property
    def tree_(self) -> ClusterTree:
        """Nested levels on the host, with `labels_` as one. `tree_.to_linkage()` gives them to SciPy."""
        return self._once("tree", lambda state: results.tree(state, self.clusters_["exemplar"]))

    @property
    def normalized_cut_(self) -> float:
        """The normalised cut of `labels_` on `affinity_matrix_`, without any noise. Lower is better."""

        def measure(state: Fitted) -> float:
            backend, labels = state.backend, results.labels(state)
            graph = state.network.affinities(backend)
            if state.noise is not None:
                rows = backend.xp.flatnonzero(labels >= 0).astype(np.int32)
                graph, labels = backend.subgraph(graph, rows), labels[rows]
            return cut_scores(backend, graph, labels, self.n_clusters_).normalized_cut

        return self._once("normalized_cut", measure)

    def __sklearn_tags__(self) -> Tags:
        """scikit-learn's checks read a classifier's tags from any estimator that has `predict_proba`."""
        as_classifier = ClassifierTags(multi_class=self.n_clusters != 2)
        return replace(super().__sklearn_tags__(), classifier_tags=as_classifier)

    def _solve(self, state: Fitted, report: Report) -> Fitted:
        return state.clustered(state.settings, None, report)

    def _existing(self, clusters: Any) -> list[int]:
        given = clusters.tolist() if hasattr(clusters, "tolist") else clusters
        labels = list(given) if np.iterable(given) else []
        if not labels:
            raise ValueError(f"clusters must be a list of labels, got {clusters!r}")
        for label in labels:
            if not (parameters.whole(0).allows(label) and label < self.n_clusters_):
                raise ValueError(f"there is no cluster {label!r}: the labels are 0 to {self.n_clusters_ - 1}")
        return [int(label) for label in labels]

    def _copy(self, work: Callable[[Report], Fitted], changes: dict[str, Any] | None = None) -> Self:
        """A model with the state that `work` makes. Without `changes`, its parameter is the new count."""
        model = copy(self)
        with running(self._state.backend, self.verbose) as model.report_:
            model.report_.recall, model.report_.repairs = self.report_.recall, list(self._state.repairs)
            model._publish(work(model.report_), self._destination)
        return model.set_params(**changes or {"n_clusters": model.n_clusters_})

    def _publish(self, state: Fitted, destination: Destination) -> None:
        super()._publish(state, destination)
        self.labels_ = destination.array(state.backend, results.labels(state))
        self.n_clusters_, self.eigengaps_ = state.clusters.n_clusters, state.clusters.evidence


def check_changes(changes: dict[str, Any]) -> None:
    if others := sorted(set(changes) - {*OF_LABELS, *OF_SPECTRUM}):
        raise ValueError(
            f"recut keeps the graph, so it can change only {', '.join(OF_LABELS + OF_SPECTRUM)}; "
            f"got {others[0]}"
        )
