"""From a recognised input to what the pipeline takes, whole for a fit and in batches afterwards."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..bandwidth import searched_network
from ..graph.pairwise import Pairwise
from ..graph.precomputed import SLIGHT
from ..membership.subset import Subset
from ..model.fitted import Fitted
from ..operators.device import DeviceOperator
from ..pipeline import build_network
from ..points.rows import all_zero, take, take_csr
from ..report import Report
from ..settings import Settings
from . import arrays
from .running import Call

BATCH_VALUES = 1 << 25  # numbers that a batch of new rows may need; a few hundred megabytes in all
OF_INPUT = ("affinity", "metric", "search_gamma")  # the settings that say what X holds


def unsolved(call: Call, sample_weight: Any, pairwise: Pairwise | None, of_network: bool) -> Fitted:
    """The input's graph, with no clusters or eigenvectors yet. `of_network` says that X is a graph object."""
    backend, report = call.backend, call.report
    settings = _settings_for_network(call.settings, pairwise) if of_network else call.settings
    settings = _settings_for_matrix(backend, call.source, settings, report)
    data = uploaded(backend, call.source, settings, pairwise, square="'precomputed'")
    weights, matrix, points = _row_weights(backend, data, sample_weight, settings), data, None
    if pairwise is not None:
        with report.stage("graph"):  # the points are copied, as the caller may change X later
            matrix, points = pairwise.between(backend, data, data), data.copy()
    build = searched_network if settings.search_gamma else build_network
    operator = DeviceOperator.of(backend, build(backend, matrix, weights, settings, report), settings)
    state = Fitted(operator, Subset(operator), settings, tuple(report.repairs), pairwise, points)
    if weights is None or len(rows := backend.xp.flatnonzero(weights == 0).astype(np.int32)) == 0:
        return state
    weightless = take_csr(backend, data, rows) if isinstance(data, Graph) else take(backend, data, rows)
    return replace(state, weightless=(rows, state.edges(weightless)))


def _settings_for_network(settings: Settings, pairwise: Pairwise | None) -> Settings:
    """A NetworkX or igraph graph holds affinities, unless the settings say that it holds distances."""
    if settings.metric == "precomputed":
        return settings
    if pairwise or settings.search_gamma or settings.affinity not in (Settings.affinity, "precomputed"):
        raise ValueError("X is a graph already, so leave affinity and gamma at their defaults")
    return replace(settings, affinity="precomputed")


def _settings_for_matrix(backend: Backend, source: Any, settings: Settings, report: Report) -> Settings:
    """A square, sparse, symmetric matrix holds affinities, if `affinity` and `metric` were left alone.

    Symmetry is tested by whether uᵀAv = vᵀAu for random vectors (Freivalds, 1977), which needs no transpose.
    """
    unsaid = all(getattr(settings, name) == getattr(Settings, name) for name in OF_INPUT)
    if not (unsaid and arrays.is_sparse(source) and source.shape[0] == source.shape[1] > 1):
        return settings
    graph = arrays.csr(backend, source)
    probes = backend.noise((graph.size, 4), 0, np.float64)
    images = backend.multiply(graph.with_weights(graph.weights.astype(float)), probes)
    with np.errstate(all="ignore"):  # values that are not finite are refused later, with their rows
        images /= abs(images).max()
        products, norm = backend.to_host(probes.T @ images), float((images * images).sum()) ** 0.5
        if not np.abs(products - products.T).max() <= SLIGHT * norm:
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


def _row_weights(backend: Backend, data: Any, sample_weight: Any, settings: Settings) -> Array | None:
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
