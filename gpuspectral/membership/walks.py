"""How firmly a node belongs: the chance that a random walk from it stays in its cluster for two steps.

A graph here may be one part of a larger one, in which the other parts' nodes come last and have no edges.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..sparse.graphs import within_clusters

TINY = float(np.finfo(np.float32).tiny)
AHEAD = 1e-6  # the least lead of the chosen cluster's share, which survives rounding in float32


class Walk(NamedTuple):
    inside: Graph  # the graph, with 0 for the weights between clusters
    loops: Array  # float32, like the rest: the weight from each node to its own copies
    degree: Array  # with the loops
    stays: Array  # the chance that the first step stays in the cluster


def first_step(backend: Backend, graph: Graph, labels: Array, copies: Array | None) -> Walk:
    """`copies` is how many points each node stands for. A step to a copy stays in the cluster."""
    xp, weights = backend.xp, graph.weights.astype(np.float32, copy=False)
    inside = graph.with_weights(weights * within_clusters(backend, graph, labels))
    loops = xp.zeros(graph.size, np.float32) if copies is None else xp.maximum(copies - 1, 0)
    degree = xp.maximum(backend.row_sums(graph.with_weights(weights)) + loops, TINY)
    return Walk(inside, loops, degree, (backend.row_sums(inside) + loops) / degree)


def second_step(backend: Backend, walk: Walk, stays: Array) -> Array:
    """The chance that both steps stay. `stays` is the walk's, with the values of any other parts' nodes."""
    return backend.xp.minimum((backend.multiply(walk.inside, stays) + walk.loops * stays) / walk.degree, 1)


def shares(backend: Backend, edges: Graph, labels: Array, count: int, chosen: Array) -> Array:
    """(rows, count) float32: the share of each new row's weight that goes to each cluster.

    The `chosen` cluster is raised, where need be, just above the others. That is for a row with no edges, and
    for a copy of a fitted point, which keeps its label even if its neighbours would outvote it.
    """
    xp, rows = backend.xp, backend.xp.arange(edges.size)
    by_label = backend.take_rows(labels, edges.indices)
    summed = backend.assemble(backend.entry_rows(edges), by_label, edges.weights, edges.size)
    result = xp.zeros((edges.size, count), np.float32)
    result[backend.entry_rows(summed), summed.indices] = summed.weights
    result /= xp.maximum(result.sum(axis=1, keepdims=True), TINY)
    result[rows, chosen] = result.max(axis=1) + np.float32(AHEAD)
    result /= result.sum(axis=1, keepdims=True)
    return result
