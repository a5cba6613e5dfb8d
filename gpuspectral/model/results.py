"""What a fitted clustering says of its own rows: their probabilities, a table of clusters, and the tree."""

from dataclasses import replace

import numpy as np

from ..backends.interface import Array
from ..membership import table, walks
from ..membership.dendrogram import tree_of_labels
from ..tree.export import ClusterTree
from .fitted import Fitted


def probabilities(state: Fitted) -> Array:
    walk = _first_step(state)
    return state.to_rows(walks.second_step(state.backend, walk, walk.stays), 0, state.agreement_at)


def clusters(state: Fitted) -> table.Table:
    backend, operator = state.backend, state.body.operator
    count, labels = state.clusters.n_clusters, state.clusters.labels
    walk, points = _first_step(state), table.dense_points(operator.network)
    if points is not None:
        sums = table.coordinate_sums(backend, points, operator.network.counts, labels, count)
        centrality = table.closeness(backend, points, labels, sums)
    else:
        centrality = walk.degree
    sure = walks.second_step(backend, walk, walk.stays)
    of_rows = (
        state.row_labels(),
        state.to_rows(sure, 0, state.agreement_at),
        state.to_rows(centrality * sure, -1),
    )
    of_nodes = table.node_sums(backend, operator.weighted[0], walk, labels, count, operator.size)
    return table.table([of_nodes], [table.row_sums(backend, *of_rows, 0, count)])


def tree(state: Fitted, exemplars: np.ndarray) -> ClusterTree:
    """`exemplars` are rows. A row of zero weight hangs from the node that leads its cluster."""
    backend, operator = state.backend, state.body.operator
    nodes = backend.to_host(state.to_rows(backend.xp.arange(operator.size, dtype=np.int32), -1))
    labels = backend.to_host(state.row_labels())
    found, leaders = tree_of_labels(operator, state.clusters.labels, nodes[exemplars], state.settings)
    return replace(found, node_of_row=np.where((nodes < 0) & (labels >= 0), leaders[labels], nodes))


def _first_step(state: Fitted) -> walks.Walk:
    operator = state.body.operator
    copies = None if operator.network.space is None else operator.network.counts
    return walks.first_step(state.backend, operator.weighted[0], state.clusters.labels, copies)
