"""SpectralCoclustering."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils.validation import validate_data

from ..family.coclustering import cocluster
from . import arrays, parameters
from .parameters import FLAG, NONE, one_of, whole
from .running import Call, called
from .storage import Saved

OWN_RULES = {
    "n_clusters": whole(1),
    "svd_method": one_of("randomized", "arpack"),
    "n_svd_vecs": whole(0) | NONE,
    "mini_batch": FLAG,
    "init": one_of("k-means++", "random"),
}


@dataclass(repr=False, eq=False)
class SpectralCoclustering(Saved, BiclusterMixin, BaseEstimator):
    """Clusters the rows and the columns of a table together (Dhillon, 2001; Zha et al., 2001).

    Parameters
    ----------
    n_clusters : int
    n_components : int, optional
        How many axes of correspondence analysis to compute and cluster on: `n_clusters - 1` unless given, and
        always fewer than there are rows or columns.
    svd_method, n_svd_vecs, mini_batch, init
        Accepted so that scikit-learn's code runs. They have no effect.
    min_cluster_size, eigen_tol, n_init, device, n_jobs, random_state, verbose
        As in `SpectralClustering`.

    Attributes
    ----------
    row_labels_, column_labels_ : int32 arrays
        An empty row or column joins the largest cluster, and `report_` counts them.
    rows_, columns_ : bool arrays of shape (n_clusters, n_rows) and (n_clusters, n_columns)
    row_coordinates_, column_coordinates_ : arrays with n_components columns
        The principal coordinates of correspondence analysis; 0 for an empty row or column.
    singular_values_ : array of shape (n_components,)
        Their squares are the principal inertias.
    report_ : Report
    """

    n_clusters: int = 3
    _: KW_ONLY
    n_components: int | None = None
    min_cluster_size: int | str = "auto"
    eigen_tol: float | str = "auto"
    svd_method: str = "randomized"
    n_svd_vecs: int | None = None
    mini_batch: bool = False
    init: str = "k-means++"
    n_init: int | str = 10

    def fit(self, X: Any, y: None = None) -> "SpectralCoclustering":
        """X is dense or sparse. A dense X with negative entries is shifted up until its least is 0."""
        parameters.check(self.get_params(), **OWN_RULES)
        source = called(self._solve, self.get_params() | {"X": X}, affinity="precomputed")
        validate_data(self, X if hasattr(X, "columns") else source, skip_check_array=True)
        return self

    def _solve(self, call: Call) -> Any:
        """Set the attributes, and return the recognised input."""
        backend, shape, k = call.backend, call.source.shape, self.n_clusters
        found = cocluster(backend, arrays.matrix(backend, call.source), shape, call.settings, call.report)
        labels, coordinates, self.singular_values_ = found
        members, n, self.report_ = labels == backend.xp.arange(k)[:, None], shape[0], call.report

        def hand_back(*parts: Any) -> list[Any]:
            return [call.array(backend.xp.ascontiguousarray(part)) for part in parts]

        self.row_labels_, self.column_labels_ = hand_back(labels[:n], labels[n:])
        self.rows_, self.columns_ = hand_back(members[:, :n], members[:, n:])
        self.row_coordinates_, self.column_coordinates_ = hand_back(coordinates[:n], coordinates[n:])
        return call.source

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
