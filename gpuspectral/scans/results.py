"""What people ask of a segmentation next: a table, which segments touch, and the labels of new points."""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..neighbours.spaces import PointSpace
from .segment import Segmentation
from .surface import LINKS, no_edges

COLUMNS = [
    ("segment", np.int32),
    ("points", np.int64),
    *((f"{what}_{axis}", np.float64) for what in ("centroid", "min", "max") for axis in "xyz"),
    ("ground", np.bool_),
]


def row_labels(backend: Backend, found: Segmentation) -> Array:
    return backend.take_rows(found.segments.labels, found.scan.nodes.node_of_row)


def table(backend: Backend, found: Segmentation, rows: Array) -> np.ndarray:
    """A record for each segment, in the caller's coordinates. It is ground if most of its points are."""
    labels, count, nodes = found.segments.labels, found.segments.count, found.scan.nodes
    groups, origin = backend.group(row_labels(backend, found), count), found.scan.survey.origin
    sizes = backend.to_host(groups.starts[1:] - groups.starts[:-1])
    sums = backend.to_host(backend.group_sums(groups, rows - backend.from_host(origin)))
    boxes = backend.to_host(backend.group_boxes(groups, rows))
    ground = (nodes.counts * (found.scan.ground | found.hierarchy.ground)).astype(float)
    ground = backend.to_host(backend.group_sums(backend.group(labels, count), ground))
    columns = np.arange(count), sizes, *(origin + sums / sizes[:, None]).T, *boxes.reshape(count, 6).T
    return records(*columns, ground > sizes / 2)


def records(*columns: np.ndarray) -> np.ndarray:
    """A structured array of COLUMNS."""
    return np.asarray(np.rec.fromarrays(columns, dtype=COLUMNS)).view(COLUMNS)


def adjacency(backend: Backend, found: Segmentation) -> Graph:
    """Between two segments, the number of pairs of nodes that are each among the other's nearest.

    A pair that is so in one direction only counts a half.
    """
    points, labels, count = found.scan.nodes.points, found.segments.labels, found.segments.count
    if count == 1:
        return no_edges(backend, 1)
    links = backend.tree_neighbours(points, min(LINKS, len(points) - 1)).indices
    graph = backend.symmetrise(links, backend.xp.ones(links.shape, np.float32), False)
    return backend.contract(graph, backend.group(labels, count))


def nearest_labels(backend: Backend, found: Segmentation, rows: Array) -> Array:
    """The label of each row's voxel, or of the nearest node if the scan has nothing in that voxel."""
    xp, survey, nodes = backend.xp, found.scan.survey, found.scan.nodes
    points, keys = backend.to_voxels(rows, survey.origin, survey.axes / survey.voxel)
    own = xp.minimum(xp.searchsorted(nodes.keys, keys), len(nodes.keys) - 1).astype(np.int32)
    new = xp.flatnonzero(backend.take_rows(nodes.keys, own) != keys)
    if len(new):
        own[new] = PointSpace(backend, nodes.points).query(points[new], 1).indices[:, 0]
    return backend.take_rows(found.segments.labels, own)
