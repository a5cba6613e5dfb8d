"""The affinity graph of points, or of a matrix of distances."""

import math
from dataclasses import replace

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from ..neighbours.spaces import PointSpace, Space
from ..points import canonical
from ..points.cloud import choose_frame, float32_suffices, make_cloud, warn_if_rounded
from ..report import Report
from ..settings import Settings
from ..sparse.memory import approve_graph
from . import defaults, weights
from .network import Network, no_edges
from .weights import Kernel


def points_network(
    backend: Backend, rows: Array, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    cosine = settings.metric == "cosine"
    frame = choose_frame(backend, canonical.distinct_rows(backend, rows, sample_weight), cosine)

    def searched(dtype: type) -> tuple[Network, Neighbours, int] | None:
        """With the count of distinct points; None if `dtype` is too coarse to tell neighbours apart."""
        with report.stage("points"):
            cloud = make_cloud(backend, rows, frame, dtype, sample_weight, collapse=settings.repairs)
            cloud = canonical.in_order(backend, cloud)
            space = PointSpace(backend, cloud.points, settings.neighbor_search, settings.seed)
            empty = no_edges(backend, space.size)
            network = Network(empty, cloud.node_of_row, cloud.row_of_node, cloud.counts, space, frame)
            network = without_weightless(backend, network, settings, sample_weight is not None)
        with report.stage("neighbours"):
            neighbours, reach = search(backend, network, settings, report), cloud.reach
            if network.graph.size < space.size:
                reach = reach[cloud.node_of_row[network.row_of_node]]
            resolved = cloud.points.dtype == np.float64 or float32_suffices(backend, reach, neighbours)
        return (network, neighbours, space.size) if resolved else None

    found = searched(np.float32) or searched(np.float64)
    assert found is not None
    network, neighbours, distinct = found
    if distinct < len(rows):
        report.repairs.append(f"{len(rows) - distinct:,} duplicate points were merged with their copies")
    with report.stage("graph"):
        warn_if_rounded(backend, rows, frame, neighbours)
        return connect(backend, network, neighbours, settings, frame.scale)


def space_network(
    backend: Backend,
    space: Space,
    scale: float,
    sample_weight: Array | None,
    settings: Settings,
    report: Report,
) -> Network:
    rows = backend.xp.arange(space.size, dtype=np.int32)
    with report.stage("neighbours"):
        network = Network(no_edges(backend, space.size), rows, rows, sample_weight, space)
        network = without_weightless(backend, network, settings)
        neighbours = search(backend, network, settings, report)
    with report.stage("graph"):
        return connect(backend, network, neighbours, settings, scale)


def without_weightless(
    backend: Backend, network: Network, settings: Settings, weighed: bool = True
) -> Network:
    """Rows of zero weight shape nothing, and are labelled like new points. Only `weighed` rows have it."""
    if weighed and network.counts is not None and float(network.counts.min()) == 0:
        network = replace(network.restricted(backend, network.counts > 0), aside=())
    if network.graph.size < settings.fewest_clusters:
        raise ValueError(
            f"n_clusters={settings.n_clusters} needs at least as many distinct points, "
            f"got {network.graph.size} among n_samples={len(network.node_of_row)}"
        )
    return network


def search(backend: Backend, network: Network, settings: Settings, report: Report) -> Neighbours:
    space = network.space
    assert space is not None
    clusters = settings.n_clusters or defaults.likely_clusters(space.size, settings.max_clusters)
    k = settings.n_neighbors or defaults.neighbour_count(space.size, space.dimensions, clusters)
    k = min(k, space.size - 1)
    if k == 0:  # a single point is its own neighbour, and `connect` gives it no edge
        return Neighbours(backend.xp.zeros((1, 1), np.int32), backend.xp.ones((1, 1), np.float32))
    approve_graph(backend, space.size, space.size * k * 5 // 4, f"n_neighbors={k}")
    neighbours, report.recall = space.neighbours(k)
    return neighbours


def connect(
    backend: Backend, network: Network, neighbours: Neighbours, settings: Settings, scale: float
) -> Network:
    """The network with its edges, by the kernel that the settings and the neighbours' distances call for."""
    dimensions = None if network.space is None else network.space.dimensions
    kernel = choose_kernel(backend, neighbours, dimensions, settings, scale)
    return with_kernel(backend, network, neighbours, kernel)


def choose_kernel(
    backend: Backend, neighbours: Neighbours, dimensions: int | None, settings: Settings, scale: float
) -> Kernel:
    """It may use fewer neighbours than were found; `weights.nearest` drops the rest."""
    squared = weights.sample(backend, neighbours)
    many = dimensions is None or dimensions > defaults.SHAPE_DIMENSIONS
    if many and weights.measured_dimension(squared) <= defaults.SURFACE:
        dimensions, squared = 2, squared[:, : settings.n_neighbors or defaults.SHAPES.neighbours]
    kind = "gaussian" if settings.affinity == "rbf" else settings.weights
    recipe = defaults.recipe(dimensions, settings.laplacian)
    kernel = Kernel(settings.affinity, kind, squared.shape[1], recipe, scale=scale)
    if kind == "self_tuning":
        kernel = replace(kernel, typical=weights.usual_width(squared, recipe.leeway))
    if kind == "gaussian":
        gamma = settings.gamma
        width = weights.typical_width(squared) if gamma is None else scale / gamma * scale
        kernel = replace(kernel, width=width)
        if settings.affinity == "rbf":
            kernel = replace(kernel, squared_radius=-math.log(weights.NEGLIGIBLE) * width)
    if settings.affinity == "radius":
        radius = None if settings.radius is None else squared_length(settings.radius, settings.metric, scale)
        kernel = replace(kernel, squared_radius=radius or weights.typical_radius(squared))
    return kernel


def with_kernel(backend: Backend, network: Network, neighbours: Neighbours, kernel: Kernel) -> Network:
    neighbours = weights.nearest(backend, kernel, neighbours)
    space, scales = network.space, weights.local_scales(backend, kernel, neighbours)
    if network.graph.size == 1:
        graph = network.graph
    elif space is None or kernel.squared_radius is None:
        values = weights.neighbour_weights(backend, kernel, neighbours, scales, scales)
        graph = backend.symmetrise(neighbours.indices, values, mutual=kernel.affinity == "mutual_neighbors")
    else:
        cause = f"affinity={kernel.affinity!r}"
        pairs = space.within(
            kernel.squared_radius, lambda entries: approve_graph(backend, space.size, entries, cause)
        )
        graph = pairs.with_weights(weights.pair_weights(backend, kernel, pairs, scales))
    return replace(network, graph=graph, kernel=kernel, scales=scales)


def squared_length(distance: float, metric: str, scale: float) -> float:
    """A distance of the caller's as the engine has it. Cosine distance is half the squared chord."""
    return 2 * distance * scale * scale if metric == "cosine" else (distance * scale) * (distance * scale)
