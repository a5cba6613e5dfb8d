"""Each stage of a fit as a function, so that a notebook can build a graph once and try several things on it.

Inputs and parameters are those of `SpectralClustering`. Results come back where the input was, in its order.
"""

from typing import Any

import numpy as np

from ..graph.network import Network
from ..labels.kmeans import kmeans_of_rows
from ..neighbours.nearest import nearest_rows
from ..operators.device import DeviceOperator
from ..sparse.laplacian import laplacian_graph
from . import arrays, inputs, parameters
from .clustering import SpectralClustering
from .networks import is_network
from .running import Call, called, called_on_graph


def nearest_neighbors(
    X: Any,
    n_neighbors: int,
    *,
    metric: str = "euclidean",
    neighbor_search: str = "auto",
    random_state: Any = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """The distances to each point's nearest other points, ascending, and their rows."""
    metrics = parameters.one_of("euclidean", "cosine")
    parameters.check(locals(), n_neighbors=parameters.whole(1), metric=metrics)

    def work(call: Call) -> tuple[Any, Any]:
        rows, seed = arrays.rows_to_search(call.backend, call.source), call.settings.seed
        found = nearest_rows(call.backend, rows, int(n_neighbors), metric == "cosine", neighbor_search, seed)
        return call.array(found[0]), call.array(found[1])

    return called(work, locals())


def affinity_graph(X: Any, n_clusters: int = 8, *, random_state: Any = 0, **options: Any) -> Any:
    """The CSR matrix that `SpectralClustering(n_clusters, **options)` would have as `affinity_matrix_`.

    It does not depend on `n_clusters`, which is only checked against the number of points. `laplacian`
    decides how uneven the degrees may be.
    """
    given = vars(SpectralClustering(n_clusters, random_state=random_state, **options)) | {"X": X}

    def work(call: Call) -> Any:
        network = inputs.unsolved(call, None, parameters.pairwise_of(given), is_network(X)).network
        return call.destination.sparse(call.backend, network.affinities(call.backend))

    return called(work, given)


def laplacian_matrix(W: Any, laplacian: str = "symmetric", *, device: str = "auto") -> Any:
    """I − D^(−½) W D^(−½), I − D⁻¹W if "random_walk", or D − W if "unnormalized", as a CSR matrix.

    W is made symmetric and loses its diagonal. An isolated node has a row of zeros.
    """

    def work(call: Call, network: Network) -> Any:
        backend, pencil = call.backend, DeviceOperator(call.backend, network).pencil(call.settings)
        graph = laplacian_graph(backend, pencil.level, laplacian)
        if laplacian == "unnormalized":
            graph = graph.with_weights(graph.weights * network.weight_unit)
        return call.destination.sparse(backend, graph)

    return called_on_graph(work, locals(), "W", min_cluster_size=1)


def eigenvectors(
    W: Any,
    count: int,
    laplacian: str = "symmetric",
    *,
    regularization: float | str | None = None,
    eigen_solver: str | None = "auto",
    eigen_tol: float | str = "auto",
    random_state: Any = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> tuple[np.ndarray, Any]:
    """The `count` smallest eigenvalues of `laplacian_matrix(W, laplacian)`, and their vectors as columns.

    The vectors are orthonormal; those of "random_walk" are so under the degrees.
    """

    def work(call: Call, network: Network) -> tuple[np.ndarray, Any]:
        backend, settings = call.backend, call.settings
        if count > network.graph.size:
            raise ValueError(f"count must be at most the number of nodes, {network.graph.size}; got {count}")
        operator = DeviceOperator.of(backend, network, settings)
        spectrum = operator.solve(int(count), None, settings, call.report).spectrum
        values, vectors = spectrum.values, spectrum.vectors[:, :count]
        if laplacian == "symmetric":
            vectors = vectors * backend.xp.sqrt(operator.pencil(settings).level.mass)[:, None]
        elif laplacian == "random_walk":
            vectors = vectors.astype(float) * network.weight_unit**-0.5
        else:
            values = values * network.weight_unit
        return values, call.array(backend.xp.ascontiguousarray(vectors, network.graph.weights.dtype))

    return called_on_graph(work, locals(), "W", min_cluster_size=1)


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    n_init: int | str = 10,
    random_state: Any = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> tuple[Any, Any, float]:
    """The centres, the labels and the inertia, as scikit-learn's function returns them."""
    parameters.check(locals(), n_clusters=parameters.whole(1))

    def work(call: Call) -> tuple[Any, Any, float]:
        backend, rows = call.backend, arrays.points(call.backend, call.source)
        weights = arrays.weights(backend, sample_weight, len(rows))
        centres, labels, inertia = kmeans_of_rows(backend, rows, int(n_clusters), weights, call.settings)
        if weights is not None:  # `weights` may have been rescaled
            asked = arrays.vector(backend, sample_weight, len(rows), "sample_weight")
            inertia *= float(asked.sum(dtype=float) / weights.sum(dtype=float))
        return call.array(centres), call.array(labels), inertia

    return called(work, locals())
