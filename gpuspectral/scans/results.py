"""What people ask of a segmentation next: a table, which segments touch, and the labels of new points."""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..neighbours.spaces import PointSpace
from ..sparse.graphs import no_edges
from ..tree.export import ClusterTree
from . import table
from .arrays import where
from .hierarchy import firmness
from .prepare import row_heights
from .segment import Segmentation, hierarchy_of
from .surface import LINKS


def row_labels(backend: Backend, found: Segmentation) -> Array:
    return backend.take_rows(found.segments.labels, found.scan.nodes.node_of_row)


def summary(backend: Backend, found: Segmentation, rows: Array) -> table.Summary:
    """What the table of the segments is made from."""
    scan, labels = found.scan, row_labels(backend, found)
    heights = row_heights(backend, scan, rows) if scan.terrain.thickness else None
    ground = found.ground[scan.nodes.node_of_row]
    return table.summarise(backend, rows, labels, found.segments.count, ground, heights, scan.survey.axes)


def adjacency(backend: Backend, found: Segmentation) -> Graph:
    """Between two segments, the number of pairs of nodes that are each among the other's nearest.

    A pair that is so in one direction only counts a half.
    """
    points, labels, count = found.scan.nodes.points, found.segments.labels, found.segments.count
    if count == 1:
        return no_edges(backend, 1)
    links = backend.tree_neighbours(points, min(LINKS, len(points) - 1)).indices
    graph = backend.symmetrise(links, backend.xp.ones(links.shape, np.float32), False)
    kept = where(backend, labels >= 0)
    return backend.contract(backend.subgraph(graph, kept), backend.group(labels[kept], count))


def cluster_tree(backend: Backend, found: Segmentation) -> ClusterTree:
    """A tree of all the nodes, with the segments as one level. What no merge joined hangs from its top."""
    hierarchy, count = hierarchy_of(backend, found), found.segments.count
    labels = backend.to_host(found.segments.labels)
    merges, n, leaves = hierarchy.merges, len(labels), backend.to_host(hierarchy.leaves)
    parent, weight, size, held = np.arange(n), np.zeros(n, np.float32), np.zeros(n), np.full(n, np.inf)
    parent[leaves] = leaves[backend.to_host(merges.parent)]
    for whole, part in ((weight, merges.weight), (size, merges.size), (held, firmness(backend, hierarchy))):
        whole[leaves] = backend.to_host(part)

    kept = labels >= 0  # outliers are in no tree
    number = np.where(kept, np.cumsum(kept) - 1, -1)
    parent = number[np.where(kept[parent], parent, np.arange(n))]
    labels, parent, weight, size, held = labels[kept], parent[kept], weight[kept], size[kept], held[kept]
    n = len(labels)

    # The largest group within a segment leads it, and takes in any others.
    heads = np.flatnonzero((labels[parent] != labels) | (parent == np.arange(n)))
    heads = heads[np.lexsort((-size[heads], labels[heads]))]
    leaders = heads[np.searchsorted(labels[heads], np.arange(count))]
    joined = labels[parent[leaders]]
    apart = joined >= np.arange(count)
    parent[heads], held[np.setdiff1d(heads, leaders)] = leaders[labels[heads]], np.inf
    parent[leaders], held[leaders[apart]] = leaders[np.where(apart, 0, joined)], 0
    rank = np.empty(n, np.int32)
    rank[np.lexsort((labels, held, ~np.isin(np.arange(n), leaders)))] = np.arange(n)
    rows, names = number[backend.to_host(found.scan.nodes.node_of_row)], np.argsort(rank[leaders])
    return ClusterTree(parent, rank, weight, rows, count, names)


def nearest_labels(backend: Backend, found: Segmentation, rows: Array) -> Array:
    """The label of each row's voxel, or of the nearest node if the scan has nothing in that voxel."""
    xp, survey, nodes = backend.xp, found.scan.survey, found.scan.nodes
    points, keys = backend.to_voxels(rows, survey.origin, survey.axes / survey.voxel)
    own = xp.minimum(xp.searchsorted(nodes.keys, keys), len(nodes.keys) - 1).astype(np.int32)
    new = xp.flatnonzero(backend.take_rows(nodes.keys, own) != keys)
    if len(new):
        own[new] = PointSpace(backend, nodes.points).query(points[new], 1).indices[:, 0]
    return backend.take_rows(found.segments.labels, own)
