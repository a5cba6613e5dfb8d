"""A cluster tree that has given labels as one of its levels, whichever way they were found.

Below that level is the tree of the graph without its edges between clusters. Above it, the clusters join as
their exemplars do in the tree of the whole graph.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from ..backends.interface import Array
from ..operators.device import DeviceOperator
from ..settings import Settings
from ..sparse.graphs import only_entries, within_clusters
from ..tree.export import ClusterTree


def tree_of_labels(
    operator: DeviceOperator, labels: Array, exemplars: np.ndarray, settings: Settings
) -> tuple[ClusterTree, np.ndarray]:
    """The tree, with a row for each node, and the node that leads each cluster. `exemplars` are nodes too."""
    backend, graph, count = operator.backend, operator.network.graph, len(exemplars)
    inside = only_entries(backend, graph, within_clusters(backend, graph, labels))
    parted = DeviceOperator.of(backend, replace(operator.network, graph=inside, space=None), settings)
    every, labels = backend.xp.arange(operator.size, dtype=np.int32), backend.to_host(labels)
    whole, tree = (ClusterTree.of(backend, each.levels.tree, every, count) for each in (operator, parted))

    # Each component of a cluster has a head, whose parent is not in it. The first head takes in the others.
    parent, weight, order = tree.parent.copy(), tree.weight.copy(), np.argsort(tree.rank)
    heads = order[((labels[parent] != labels) | (tree.rank == 0))[order]]
    leaders = heads[np.unique(labels[heads], return_index=True)[1]]
    parent[heads] = leaders[labels[heads]]

    above, merges = _joins(whole, exemplars)
    names = np.argsort(whole.rank[merges])
    parent[leaders], weight[leaders] = leaders[above], whole.weight[merges]
    rank = np.empty_like(tree.rank)
    rank[np.r_[leaders[names], order[~np.isin(order, leaders)]]] = np.arange(len(rank))
    return replace(tree, parent=parent, rank=rank, weight=weight, names=names), leaders


def _joins(tree: ClusterTree, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tree among some nodes: the one that each joins, and the node whose merge joins them.

    Link the marked nodes to an extra node, and keep the spanning tree that prefers the earliest merges. The
    merges that it leaves out are those that join two marked nodes' groups.
    """
    size, count, root = len(tree.rank), len(marked), tree.rank.argmin()
    nodes = np.flatnonzero(tree.rank > 0)
    ends = np.array([np.r_[nodes, marked], np.r_[tree.parent[nodes], np.full(count, size)]], np.int32)
    costs = np.r_[size + 1.0 - tree.rank[nodes], np.ones(count)]
    spanning = minimum_spanning_tree(coo_array((costs, tuple(ends)), (size + 1, size + 1)))
    groups = connected_components(spanning[:size, :size], directed=False)[1]
    groups = np.argsort(groups[marked])[groups]
    joining = np.flatnonzero(groups != groups[tree.parent])
    above, merges = np.arange(count), np.full(count, root)
    above[groups[joining]], merges[groups[joining]] = groups[tree.parent[joining]], joining
    return above, merges
