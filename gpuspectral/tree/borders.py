"""Moving border nodes while that lowers the normalised cut (Dhillon, Guan and Kulis, 2007)."""

import numpy as np

from ..backends.interface import Array, Backend, Graph

SWEEPS = 8  # each offers half of the nodes a move; the tree's borders are seldom more than a few nodes off


def refine(
    backend: Backend, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int = SWEEPS
) -> Array:
    """The same `count` clusters with better borders. Neighbours that moved together could swap for ever."""
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    nodes = backend.xp.empty((graph.size, 2), np.float32)
    nodes[:, 0] = mass
    for sweep in range(sweeps if count > 1 else 0):
        nodes[:, 1] = backend.leaving(graph, labels)
        clusters = backend.group_sums(backend.group(labels, count), nodes)
        labels = backend.move_borders(graph, labels, nodes, clusters, sweep)
    return labels
