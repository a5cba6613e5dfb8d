"""Moving border nodes to the cluster that suits them best.

By default a move must lower the normalised cut (Dhillon, Guan and Kulis, 2007). Among features and in
networks that lets a small cluster take any loosely tied node, so there a move can instead raise modularity.
"""

import math

import numpy as np

from ..backends.interface import Array, Backend, Graph

SWEEPS = 8  # each offers half of the nodes a move; the tree's borders are seldom more than a few nodes off
VOTING = 1e-5  # of a node's volume; an edge that is lighter still lies across a gap


def refine(
    backend: Backend, graph: Graph, mass: Array, labels: Array, count: int, pull: float = 0.0
) -> Array:
    """The same `count` clusters with better borders. Neighbours that moved together could swap for ever."""
    if count < 2:
        return labels
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    return backend.refine_borders(graph, mass.astype(np.float32, copy=False), labels, count, SWEEPS, pull)


def modularity_pull(volume: float, count: int) -> float:
    """The resolution over the whole volume. At a fixed one, many small clusters would eat each other."""
    return math.sqrt(count) / 2 / volume


def unweighted(backend: Backend, graph: Graph, mass: Array) -> Graph:
    """With 1 for each edge that lies across no gap, and 0 for the rest.

    Where clusters touch, the lowest cut winds through chance gaps. A count of the edges straightens it.
    """
    least = backend.take_rows((mass * VOTING).astype(np.float32, copy=False), backend.entry_rows(graph))
    return graph.with_weights((graph.weights > least).astype(np.float32))
