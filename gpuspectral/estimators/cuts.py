"""Scoring, cutting and ordering a graph that the caller brings.

Each function reads `affinity` as `affinity="precomputed"` does: dense or sparse, as (A + Aᵀ) / 2, without its
diagonal. Results come back where it was.
"""

from typing import Any

import numpy as np

from ..backends.interface import Array
from ..eigen.fiedler import Fiedler, spectral_order
from ..family.cuts import TwoWayCut, averaged_down, cut_in_two
from ..graph.network import Network
from ..points.cloud import refuse_rows
from ..sparse import scores
from ..sparse.scores import CutScores
from . import arrays
from .running import Call, called_on_graph

ORDER_TOLERANCE = 1e-5  # finer than a cut needs, as an order depends on the differences between neighbours


def cut_scores(affinity: Any, labels: Any, *, device: str = "auto", n_jobs: int | None = None) -> CutScores:
    """The cut, ratio cut, normalised cut and min-max cut of any labelling, and each cluster's conductance.

    Every distinct label is a cluster, -1 included. Conductances come in the sorted order of the labels.
    """

    def work(call: Call, network: Network) -> CutScores:
        numbers, count = _numbered(call, labels)
        return scores.cut_scores(call.backend, network.graph, numbers, count, network.weight_unit)

    return called_on_graph(work, locals(), "affinity")


def two_way_cut(
    affinity: Any,
    objective: str = "normalized_cut",
    *,
    regularization: float | str | None = None,
    eigen_solver: str | None = "auto",
    eigen_tol: float | str = "auto",
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> TwoWayCut:
    """The Fiedler vector, and the threshold on it that gives the lowest `objective`.

    That is "normalized_cut", "min_max_cut" or "conductance", with the vector of the random-walk Laplacian, or
    "ratio_cut" or "cut", with that of the unnormalised one. Other arguments are as in `SpectralClustering`.
    """

    def work(call: Call, network: Network) -> TwoWayCut:
        if network.graph.size < 2:
            raise ValueError(f"affinity must have at least 2 nodes to be cut, got shape {call.source.shape}")
        cut = cut_in_two(call.backend, network, objective, call.settings, call.report)
        return cut._replace(labels=call.array(cut.labels), fiedler=call.array(cut.fiedler))

    return called_on_graph(work, locals(), "affinity")


def spectral_ordering(
    affinity: Any,
    *,
    laplacian: str = "unnormalized",
    eigen_solver: str | None = "auto",
    eigen_tol: float | str = "auto",
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Any:
    """The nodes (int32) in an order that keeps neighbours close: each component by its Fiedler vector.

    `affinity[order][:, order]` has its weight near the diagonal. Both normalised Laplacians give one order.
    """

    def work(call: Call, network: Network) -> Any:
        return call.array(spectral_order(Fiedler(call.backend, call.settings, call.report), network.graph))

    eigen_tol = ORDER_TOLERANCE if eigen_tol == "auto" else eigen_tol
    return called_on_graph(work, locals(), "affinity")


def affinity_image(affinity: Any, labels: Any = None, pixels: int = 500, device: str = "auto") -> np.ndarray:
    """The matrix sorted by label, or else in spectral order, and averaged down to a square on the host."""

    def work(call: Call, network: Network) -> np.ndarray:
        backend, graph = call.backend, network.graph
        if labels is None:
            order = spectral_order(Fiedler(backend, call.settings, call.report), graph)
        else:
            order = backend.group(*_numbered(call, labels)).members
        return averaged_down(backend, graph, order, pixels) * network.weight_unit

    # The random walk's vector, since that of the unnormalised Laplacian may single out a node of low degree.
    return called_on_graph(work, locals(), "affinity", laplacian="random_walk")


def _numbered(call: Call, labels: Any) -> tuple[Array, int]:
    """Labels, which may be text, renumbered as int32 from 0 in sorted order, and how many there are."""
    if isinstance(labels, list | tuple) or getattr(getattr(labels, "dtype", None), "kind", "i") in "OSUT":
        labels = np.asarray(labels)
        if labels.dtype.kind in "OSUT":
            labels = np.unique(labels, return_inverse=True)[1]
    values = arrays.vector(call.backend, labels, call.source.shape[0], "labels")
    refuse_rows(call.backend, values != values, "labels", "NaN", "every node needs a label")
    distinct = call.backend.xp.unique(values)
    return call.backend.xp.searchsorted(distinct, values).astype(np.int32), len(distinct)
