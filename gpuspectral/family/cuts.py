"""Cutting a graph in two, and a picture of its matrix."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..graph.network import Network
from ..labels.bisect import sweep_of
from ..points.order import inverse
from ..report import Report
from ..settings import Settings
from ..sparse.graphs import on_host, renumbered
from ..sparse.scores import cut_scores


class TwoWayCut(NamedTuple):
    labels: Array  # int32: 1 where `fiedler` is above `threshold`, and else 0
    score: float  # the objective's value, as `cut_scores` gives it
    fiedler: Array  # the largest component's vector, and infinity on any others
    threshold: float


def cut_in_two(
    backend: Backend, network: Network, objective: str, settings: Settings, report: Report
) -> TwoWayCut:
    sweep, everything = sweep_of(backend, network, objective, settings, report)
    split = sweep.best(everything)
    labels = (split.vector > split.threshold).astype(np.int32)
    found = cut_scores(backend, network.graph, labels, 2, network.weight_unit)
    return TwoWayCut(labels, float(np.max(getattr(found, objective))), split.vector, split.threshold)


def averaged_down(backend: Backend, graph: Graph, order: Array, pixels: int) -> np.ndarray:
    """The matrix with its nodes in this order, as a square of at most `pixels` mean weights, on the host."""
    side = min(pixels, graph.size)
    pixel = (inverse(backend, order).astype(np.int64) * side // graph.size).astype(np.int32)
    summed = renumbered(backend, graph.with_weights(graph.weights.astype(float)), pixel, side)
    nodes = np.diff(-(-np.arange(side + 1) * graph.size // side))
    return on_host(backend, summed).toarray() / np.outer(nodes, nodes)
