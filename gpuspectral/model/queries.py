"""The edges from new rows to a fitted network's nodes, weighted as the network's own are."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..graph import precomputed, weights
from ..graph.network import Network
from ..membership.outliers import log_faintness, log_spacing
from ..neighbours.spaces import DistanceSpace, PointSpace
from ..points.cloud import FLOAT32_REACH, refuse_rows
from ..points.rows import all_zero
from ..sparse.memory import approve_graph

SAME = 1e-8  # a squared distance under this share of the last neighbour's is rounding: the point is a copy
WIDEST = 1e25  # a ratio to the heaviest fitted weight that keeps sums of products within float32


class Edges(NamedTuple):
    graph: Graph  # a row for each query and a column for each node, float32; columns come in any order
    own: Array  # (queries,) int32: the node whose row the query takes as it is, or −1
    spacing: Array | None = None  # (queries,) its logarithm, by which noise is judged


def edges_of(backend: Backend, network: Network, data: Array | Graph) -> Edges:
    """`data` is of the kind that the network was built from: points, or a column for each fitted row."""
    if isinstance(network.space, PointSpace):
        edges = _from_points(backend, network, network.space, data)
    elif network.kernel is None:
        edges = _from_affinities(backend, network, data)
    elif isinstance(data, Graph):
        edges = _from_listed(backend, network, data)
    else:
        edges = _from_distances(backend, network, data)
    graph, own, spacing = edges
    if spacing is None:
        spacing = log_faintness(backend, graph)
    if network.counts is not None:  # as in Network.weighted, with a count of 1 for the query
        graph = graph.with_weights(graph.weights * backend.take_rows((network.counts + 1) / 2, graph.indices))
    return Edges(graph, own.astype(np.int32, copy=False), spacing)


def _from_points(backend: Backend, network: Network, space: PointSpace, rows: Array) -> Edges:
    assert network.frame is not None and network.kernel is not None
    xp, kernel = backend.xp, network.kernel
    queries = network.frame.place_queries(backend, rows, space.points.dtype)
    neighbours = space.query(queries, min(kernel.n_neighbors, space.size))
    own = xp.where(neighbours.squared[:, 0] <= SAME * neighbours.squared[:, -1], neighbours.indices[:, 0], -1)
    approve = partial(approve_graph, backend, len(rows), cause=f"affinity={kernel.affinity!r}")
    pairs = None if kernel.squared_radius is None else space.within(kernel.squared_radius, approve, queries)
    edges = _weighed(backend, network, neighbours, pairs, own)
    if network.frame.cosine and (zero := all_zero(backend, rows)) is not None:  # it is like nothing
        return edges._replace(spacing=xp.where(zero, np.float32(np.inf), edges.spacing))
    return edges


def _from_distances(backend: Backend, network: Network, distances: Array) -> Edges:
    assert network.kernel is not None
    xp, kernel = backend.xp, network.kernel
    distances = precomputed.check_values(backend, distances, "distances")
    own = xp.where(distances.min(axis=1) == 0, network.node_of_row[distances.argmin(axis=1)], -1)
    squared = xp.ascontiguousarray(_squared(backend, distances[:, network.row_of_node], kernel.scale))
    neighbours = backend.least_in_rows(squared, min(kernel.n_neighbors, network.graph.size))
    radius = kernel.squared_radius
    pairs = None if radius is None else DistanceSpace(backend, squared).within(radius, lambda entries: None)
    return _weighed(backend, network, neighbours, pairs, own)


def _from_listed(backend: Backend, network: Network, distances: Graph) -> Edges:
    """Each row lists some distances. If they are fewer than the graph's neighbours, the last one repeats."""
    assert network.kernel is not None
    xp, listed = backend.xp, precomputed.checked_graph(backend, distances, "distances")
    rows, (indptr, columns, values) = backend.entry_rows(listed), listed.arrays
    refuse_rows(backend, xp.diff(indptr) == 0, "X", "no distance", "list each row's neighbours")
    order, starts = precomputed.by_distance(backend, rows, values, xp.arange(len(rows)), listed.size)
    slots = starts[:-1, None] + xp.arange(network.kernel.n_neighbors)
    chosen = order[xp.minimum(slots, starts[1:, None] - 1)]
    nodes = network.node_of_row[columns[chosen]]
    squared = _squared(backend, values[chosen], network.kernel.scale)
    own = xp.where(squared[:, 0] == 0, nodes[:, 0], -1)
    graph, _, spacing = _weighed(backend, network, Neighbours(xp.maximum(nodes, 0), squared), None, own)
    real = (slots < starts[1:, None]) & (nodes >= 0)
    graph = graph.with_weights(graph.weights * real.ravel())
    return Edges(graph, own, None if network.near is None else spacing)


def _from_affinities(backend: Backend, network: Network, given: Array | Graph) -> Edges:
    xp, (indptr, columns, values) = backend.xp, precomputed.checked_graph(backend, given, "affinities").arrays
    nodes = backend.take_rows(network.node_of_row, columns)
    scaled = xp.clip(values.astype(float) / network.weight_unit, 1 / WIDEST, WIDEST).astype(np.float32)
    graph = Graph(indptr, xp.maximum(nodes, 0), scaled * ((nodes >= 0) & (values > 0)))
    return Edges(graph, xp.full(graph.size, -1, np.int32))


def _weighed(
    backend: Backend, network: Network, neighbours: Neighbours, pairs: Graph | None, own: Array
) -> Edges:
    """Edges to the neighbours, or to the `pairs` within a radius. A query with none goes with its nearest."""
    assert network.kernel is not None
    xp, kernel, spacing = backend.xp, network.kernel, log_spacing(backend, neighbours.squared)
    scales = weights.local_scales(backend, kernel, neighbours)
    if pairs is None:
        size, k = neighbours.indices.shape
        values = weights.neighbour_weights(backend, kernel, neighbours, scales, network.scales).ravel()
        indptr = xp.arange(size + 1, dtype=np.int64) * k
        return Edges(Graph(indptr, neighbours.indices.ravel(), values), own, spacing)
    values = weights.pair_weights(backend, kernel, pairs, scales, network.scales)
    alone = (xp.diff(pairs.indptr) == 0) & (own < 0)
    return Edges(pairs.with_weights(values), xp.where(alone, neighbours.indices[:, 0], own), spacing)


def _squared(backend: Backend, distances: Array, scale: float) -> Array:
    return backend.xp.minimum(distances.astype(float) * scale, FLOAT32_REACH) ** 2
