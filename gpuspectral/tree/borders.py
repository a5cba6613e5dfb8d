"""Moving border nodes while that lowers the normalised cut (Dhillon, Guan and Kulis, 2007)."""

import numpy as np

from ..backends.interface import Array, Backend, Graph

SWEEPS = 8  # each offers half of the nodes a move; the tree's borders are seldom more than a few nodes off


def refine(
    backend: Backend, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int = SWEEPS
) -> Array:
    """The same `count` clusters with better borders. Neighbours that moved together could swap for ever."""
    if count < 2:
        return labels
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    return backend.refine_borders(graph, mass.astype(np.float32, copy=False), labels, count, sweeps)
