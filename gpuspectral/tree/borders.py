"""Moving border nodes to the cluster that suits them best."""

import math

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..settings import FEW_CLUSTERS
from ..sparse.graphs import within_clusters
from ..sparse.scores import cluster_totals

SWEEPS = 16  # Each offers half of the nodes a move. The tree's borders are seldom more than a few nodes off.


def refine(
    backend: Backend, graph: Graph, mass: Array, labels: Array, count: int, of_shapes: bool, least: float = 0
) -> Array:
    """The same `count` clusters, after moves that raise their modularity. `least` bounds its resolution."""
    if of_shapes and count > FEW_CLUSTERS:
        graph, mass = flattened(backend, graph)
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    cuts, volumes = cluster_totals(backend, graph, mass, labels, count)
    pull = modularity_pull(cuts, volumes, least)
    return backend.refine_borders(graph, mass.astype(np.float32, copy=False), labels, count, SWEEPS, pull)


def flattened(backend: Backend, graph: Graph) -> tuple[Graph, Array]:
    """The graph with the fourth roots of its weights, and its nodes' volumes.

    Where many clusters of a shape touch, the lowest cut winds through chance gaps. These straighten it.
    """
    weights = backend.xp.sqrt(graph.weights.astype(np.float32, copy=False))
    graph = graph.with_weights(backend.xp.sqrt(weights, out=weights))
    return graph, backend.row_sums(graph) + np.finfo(np.float32).eps


def modularity_pull(cuts: np.ndarray, volumes: np.ndarray, least: float = 0) -> float:
    """The resolution for moves between these clusters, over the whole volume.

    Modularity is the clusters' likelihood at the logarithmic mean of the edges' densities inside and between
    them (Newman, 2016).
    """
    volume, tiny = volumes.sum(), float(np.finfo(np.float32).eps)
    cut, together = cuts.sum() / volume, (volumes @ volumes) / volume**2
    inside, between = (1 - cut) / together, max(cut / max(1 - together, tiny), tiny)
    resolution = between if inside <= between else (inside - between) / math.log(inside / between)
    return float(max(resolution, least) / volume)


def connected(backend: Backend, graph: Graph, mass: Array, labels: Array, count: int) -> Array:
    """Each cluster keeps its largest connected part, and its other parts join clusters that they touch."""
    xp, take = backend.xp, backend.take_rows
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    inside = within_clusters(backend, graph, labels)
    parts = backend.group(*backend.components(graph.with_weights(graph.weights * inside)))
    if parts.count == count:
        return labels
    between, label = backend.contract(graph, parts), labels[parts.firsts]
    settled = xp.zeros(parts.count, np.float32)
    settled[backend.least_of_groups(label, count, -backend.group_sums(parts, mass))] = 1
    while True:
        votes = between.with_weights(between.weights * take(settled, between.indices))
        joins = (backend.row_sums(votes) > 0) & (settled == 0)
        if not backend.count(joins):
            return take(label, parts.labels)
        label, settled = xp.where(joins, backend.vote(votes, label), label), settled + joins
