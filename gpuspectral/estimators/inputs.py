"""From a recognised input to what the pipeline takes, whole for a fit and in batches afterwards."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..bandwidth import searched_network
from ..graph.network import Network
from ..graph.pairwise import Pairwise
from ..model.fitted import Fitted
from ..pipeline import build_network
from ..report import Report
from ..settings import Settings
from . import arrays

BATCH_VALUES = 1 << 25  # numbers that a batch of new rows may need; a few hundred megabytes in all


def uploaded(
    backend: Backend, source: Any, settings: Settings, pairwise: Pairwise | None, square: str | None = None
) -> Any:
    if pairwise is None and "precomputed" in (settings.affinity, settings.metric):
        return arrays.matrix(backend, source, square)
    return arrays.points(backend, source)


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
    if not isinstance(data, Graph):
        return rows, backend.take_rows(data, rows)
    owners = backend.entry_rows(data)
    entries = xp.flatnonzero(backend.take_rows(weights, owners) == 0)
    ends = xp.searchsorted(owners[entries], rows, side="right")
    return rows, Graph(
        xp.concatenate([xp.zeros(1, np.int64), ends]), data.indices[entries], data.weights[entries]
    )


def in_batches(state: Fitted, source: Any, method: Callable[[Fitted, Any], Array]) -> Array:
    """Only one batch of the input is on the device at a time."""
    (size, width), backend = source.shape, state.backend
    if arrays.is_sparse(source) and state.network.frame is None and state.pairwise is None:
        width = source.nnz // size  # a graph stays sparse
    step = max(1, BATCH_VALUES // (width + state.values_per_query))
    if size <= step:
        return method(state, uploaded(backend, source, state.settings, state.pairwise))
    source, parts = source.tocsr() if arrays.is_sparse(source) else source, []
    for start in range(0, size, step):
        try:
            parts.append(
                method(state, uploaded(backend, source[start : start + step], state.settings, state.pairwise))
            )
        except ValueError as error:
            raise ValueError(f"in X[{start}:{min(start + step, size)}], {error}") from None
    return backend.xp.concatenate(parts)
