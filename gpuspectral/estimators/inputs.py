"""From a recognised input to what the pipeline takes, whole for a fit and in batches afterwards."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..bandwidth import searched_network
from ..graph.network import Network
from ..graph.pairwise import Pairwise
from ..model.fitted import Fitted
from ..pipeline import build_network
from ..points.rows import all_zero, take, take_csr
from ..report import Report
from ..settings import Settings
from . import arrays
from .networks import is_network

BATCH_VALUES = 1 << 25  # numbers that a batch of new rows may need; a few hundred megabytes in all
ASYMMETRY = 1e-5  # of a matrix's norm; less is rounding


def settings_for(X: Any, settings: Settings, pairwise: Pairwise | None) -> tuple[Settings, Pairwise | None]:
    """A NetworkX or igraph graph holds affinities, unless the settings say that it holds distances."""
    if not is_network(X) or settings.metric == "precomputed":
        return settings, pairwise
    if pairwise or settings.search_gamma or settings.affinity not in (Settings.affinity, "precomputed"):
        raise ValueError("X is a graph already, so leave affinity and gamma at their defaults")
    return replace(settings, affinity="precomputed"), None


def settings_for_matrix(backend: Backend, source: Any, settings: Settings, report: Report) -> Settings:
    """A square, sparse, symmetric matrix holds affinities, if `affinity` and `metric` were left alone.

    Symmetry is tested by whether uᵀAv = vᵀAu for random vectors (Freivalds, 1977), which needs no transpose.
    """
    unsaid = (settings.affinity, settings.metric, settings.search_gamma) == (
        Settings.affinity,
        Settings.metric,
        False,
    )
    if not (unsaid and arrays.is_sparse(source) and source.shape[0] == source.shape[1] > 1):
        return settings
    graph = arrays.csr(backend, source)
    probes = backend.noise((graph.size, 4), 0, np.float64)
    images = backend.multiply(graph.with_weights(graph.weights.astype(float)), probes)
    with np.errstate(all="ignore"):  # values that are not finite are refused later, with their rows
        images /= abs(images).max()
        products, norm = backend.to_host(probes.T @ images), float((images * images).sum()) ** 0.5
        if not np.abs(products - products.T).max() <= ASYMMETRY * norm:
            return settings
    report.note("X is square, sparse and symmetric, so it was taken as a graph")
    return replace(settings, affinity="precomputed")


def uploaded(
    backend: Backend, source: Any, settings: Settings, pairwise: Pairwise | None, square: str | None = None
) -> Any:
    """The input on the backend: a matrix if it is precomputed, and else rows of coordinates."""
    if pairwise is None and "precomputed" in (settings.affinity, settings.metric):
        return arrays.matrix(backend, source, square)
    return arrays.rows_to_search(backend, source) if pairwise is None else arrays.points(backend, source)


def row_weights(backend: Backend, data: Any, sample_weight: Any, settings: Settings) -> Array | None:
    """The sample weights on the backend.

    Under the cosine metric a row of zeros has no direction, and weighs 0.
    """
    size = data.size if isinstance(data, Graph) else len(data)
    weights = arrays.weights(backend, sample_weight, size)
    by_angle = settings.metric == "cosine" and settings.affinity != "precomputed"
    if not by_angle or (zero := all_zero(backend, data)) is None:
        return weights
    weights = (~zero).astype(np.float32) if weights is None else weights * ~zero
    if not backend.count(weights > 0):
        raise ValueError("X has only zeros in every row that has weight; metric='cosine' needs a direction")
    return weights


def network_of(
    backend: Backend,
    data: Array | Graph,
    weights: Array | None,
    settings: Settings,
    pairwise: Pairwise | None,
    report: Report,
) -> Network:
    if pairwise is not None:
        with report.stage("graph"):
            data = pairwise.between(backend, data, data)
    return (searched_network if settings.search_gamma else build_network)(
        backend, data, weights, settings, report
    )


def weightless(
    backend: Backend, data: Array | Graph, weights: Array | None
) -> tuple[Array, Array | Graph] | None:
    """The rows of zero weight, if there are any, and their part of the data."""
    xp = backend.xp
    if weights is None or len(rows := xp.flatnonzero(weights == 0).astype(np.int32)) == 0:
        return None
    return rows, take_csr(backend, data, rows) if isinstance(data, Graph) else take(backend, data, rows)


def in_batches(state: Fitted, source: Any, method: Callable[[Any], Array], columns: int) -> Array:
    """Apply `method` to the rows in batches, so that only one batch is on the device at a time."""
    size, width = source.shape
    backend, frame = state.backend, state.network.frame
    if arrays.is_sparse(source) and state.pairwise is None and (frame is None or frame.sparse):
        width = source.nnz // size  # it stays sparse

    def answer(rows: Any) -> Array:
        return method(uploaded(backend, rows, state.settings, state.pairwise))

    step = max(1, BATCH_VALUES // (width + state.edges_per_query + columns))
    if size <= step:
        return answer(source)
    source = source.tocsr() if arrays.is_sparse(source) else source
    for start in range(0, size, step):
        try:
            part = answer(source[start : start + step])
        except ValueError as error:
            raise ValueError(f"in X[{start}:{min(start + step, size)}], {error}") from None
        if start == 0:
            result = backend.xp.empty((size, *part.shape[1:]), part.dtype)
        result[start : start + step] = part
    return result
