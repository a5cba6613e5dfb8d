"""What a fitted model says of its own rows, in the caller's order, and of its clusters."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ..backends.interface import Array
from ..membership import table, walks
from ..membership.dendrogram import tree_of_labels
from ..tree.export import ClusterTree
from .fitted import Fitted
from .placement import Placement


def labels(state: Fitted) -> Array:
    return _to_rows(state, state.body.to_whole(state.clusters.labels, -1), -1, attrgetter("labels"))


def embedding(state: Fitted) -> Array:
    return _to_rows(state, state.node_rows, 0, attrgetter("embedding"))


def probabilities(state: Fitted) -> Array:
    walk = _first_step(state)
    return _sure_rows(state, walks.second_step(state.backend, walk, walk.stays))


def clusters(state: Fitted) -> table.Table:
    backend, operator, found = state.backend, state.body.operator, state.clusters
    walk, points, count = _first_step(state), table.dense_points(operator.network), found.n_clusters
    centrality = walk.degree
    if points is not None:
        sums = table.coordinate_sums(backend, points, operator.network.counts, found.labels, count)
        centrality = table.closeness(backend, points, found.labels, sums)
    sure = walks.second_step(backend, walk, walk.stays)
    central = _to_rows(state, state.body.to_whole(centrality * sure), -1)
    of_rows = table.row_sums(backend, labels(state), _sure_rows(state, sure), central, 0, count)
    of_nodes = table.node_sums(backend, operator.weighted[0], walk, found.labels, count, operator.size)
    return table.table([of_nodes], [of_rows])


def tree(state: Fitted, exemplars: np.ndarray) -> ClusterTree:
    """`exemplars` are rows. A row of zero weight hangs from the node that leads its cluster."""
    backend, operator = state.backend, state.body.operator
    numbers = state.body.to_whole(backend.xp.arange(operator.size, dtype=np.int32), -1)
    nodes, by_row = backend.to_host(_to_rows(state, numbers, -1)), backend.to_host(labels(state))
    found, leaders = tree_of_labels(operator, state.clusters.labels, nodes[exemplars], state.settings)
    return replace(found, node_of_row=np.where((nodes < 0) & (by_row >= 0), leaders[by_row], nodes))


def _first_step(state: Fitted) -> walks.Walk:
    operator = state.body.operator
    copies = None if operator.network.space is None else operator.network.counts
    return walks.first_step(state.backend, operator.weighted[0], state.clusters.labels, copies)


def _sure_rows(state: Fitted, sure: Array) -> Array:
    return _to_rows(state, state.body.to_whole(sure), 0, attrgetter("agreement"))


def _to_rows(
    state: Fitted, values: Array, others: float, placed: Callable[[Placement], Array] | None = None
) -> Array:
    """The nodes' values for the caller's rows. Rows of zero weight are `placed`, or else get `others`."""
    by_row = state.network.to_rows(state.backend, values, others)
    if state.weightless is not None:
        rows, edges = state.weightless
        by_row[rows] = others if placed is None else placed(Placement(state, edges))
    return by_row
