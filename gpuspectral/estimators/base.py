"""What SpectralClustering and SpectralEmbedding have in common."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ..backends import select
from ..graph.pairwise import Pairwise
from ..model import results, stored
from ..model.fitted import Fitted
from ..model.placement import Placement
from ..report import Report
from ..settings import Settings
from . import arrays, inputs, parameters
from .networks import is_network
from .results import Destination
from .running import Call, running
from .storage import Stateful


@dataclass(repr=False, eq=False, kw_only=True)
class SpectralEstimator(Stateful[Fitted], ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Its parameters say how the graph is built and solved. `SpectralClustering` describes them."""

    affinity: Any = "nearest_neighbors"
    weights: str = "self_tuning"
    n_neighbors: int | None = None
    gamma: float | str | None = None
    radius: float | None = None
    metric: str = "euclidean"
    neighbor_search: str = "auto"
    min_cluster_size: int | str = "auto"
    regularization: float | str | None = None
    eigen_solver: str | None = "auto"
    eigen_tol: float | str = "auto"
    output_type: str | None = None
    _flatten, _rebuild = staticmethod(stored.flatten), staticmethod(stored.rebuild)

    def _settings(self) -> tuple[Settings, Pairwise | None]:
        return parameters.settings_of(vars(self)), parameters.pairwise_of(vars(self))

    def _solve(self, state: Fitted, report: Report) -> Fitted:
        raise NotImplementedError

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """X is an array, data frame or sparse matrix, on the host or a GPU. Whole weights count as copies."""
        (settings, pairwise), source = self._settings(), arrays.recognise(X)
        backend = select(self.device, self.n_jobs, arrays.gpu_of(source))
        destination = Destination.of(source, self.output_type)

        def work(call: Call) -> None:
            backend.prepare("eigenvectors" if settings.eigenvectors else "tree", "graph")
            if settings.eigenvectors and settings.n_clusters:
                backend.prepare("centres")
            state = inputs.unsolved(call, sample_weight, pairwise, is_network(X))
            self._publish(self._solve(state, call.report), destination)

        self._forget()  # before the work, which may need the memory
        try:
            self._check_features(X, source, reset=True)
            with running(backend, self.verbose) as self.report_:
                work(Call(backend, source, destination, settings, self.report_))
        except BaseException:
            self._forget()
            raise
        return self

    def transform(self, X: Any) -> Any:
        """The embedding of new rows, by the Nyström extension. A fitted point gets its own row.

        After a fit on a precomputed matrix, X has a column for each fitted row.
        """
        return self._on_new_rows(X, "embedding", self._state.columns)

    def fit_transform(self, X: Any, y: None = None, sample_weight: Any = None) -> Any:
        """Fit, and return `embedding_`."""
        return self.fit(X, sample_weight=sample_weight).embedding_

    @property
    def embedding_(self) -> Any:
        """A float32 row for each of X's. It leaves the device when it is first asked for."""
        return self._rows_once("embedding", results.embedding)

    @property
    def eigenvalues_(self) -> np.ndarray:
        """The Laplacian's smallest eigenvalues, ascending."""
        return self._once("eigenvalues", Fitted.eigenvalues)

    @property
    def affinity_matrix_(self) -> Any:
        """The graph as a CSR matrix, in the caller's row order. It is built on each access."""
        state = self._state
        with running(state.backend):
            return self._destination.sparse(state.backend, state.network.affinities(state.backend))

    def _publish(self, state: Fitted, destination: Destination) -> None:
        """Keep the fitted state, and set the public attributes from it."""
        self._fitted, self._destination, self._made = state, destination, {}
        self._n_features_out = state.columns
        self.n_neighbors_ = self.gamma_ = self.radius_ = None
        if (kernel := state.network.kernel) is not None:
            self.n_neighbors_ = kernel.n_neighbors
            if kernel.width is not None:
                self.gamma_ = state.settings.gamma or kernel.scale / kernel.width * kernel.scale
            if kernel.affinity == "radius" and kernel.squared_radius is not None:
                chord = math.sqrt(kernel.squared_radius) / kernel.scale
                self.radius_ = state.settings.radius or (chord**2 / 2 if self.metric == "cosine" else chord)

    def _check_features(self, X: Any, source: Any, reset: bool) -> None:
        validate_data(self, X if hasattr(X, "columns") else source, reset=reset, skip_check_array=True)

    def _on_new_rows(self, X: Any, result: str, columns: int = 1) -> Any:
        """The `result` of a `Placement`, which has at most `columns` numbers for each row."""
        state, source = self._state, self._new_rows(X)
        destination = Destination.of(source, self.output_type)
        with running(state.backend):
            destination.approve(state.backend, source.shape[0], columns)
            found = inputs.in_batches(
                state, source, lambda rows: getattr(Placement(state, state.edges(rows)), result), columns
            )
            return destination.array(state.backend, found)

    def _new_rows(self, X: Any) -> Any:
        source = arrays.recognise(X)
        self._check_features(X, source, reset=False)
        return source

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        given = self.metric == "precomputed" or str(self.affinity).startswith("precomputed")
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = given
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
