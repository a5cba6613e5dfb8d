"""From the caller's rows to nodes and their nearest neighbours."""

from dataclasses import replace

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from ..neighbours.spaces import PointSpace
from ..points.cloud import Frame, choose_frame, distinct_rows, float32_suffices, make_cloud, warn_if_rounded
from ..points.rounding import rounding_steps
from ..report import Report
from ..settings import Settings
from ..sparse.memory import approve_graph
from . import defaults, weights
from .near_copies import copy_radius, note_near_copies, without_near_copies
from .network import Nodes


def search_points(
    backend: Backend, rows: Array, sample_weight: Array | None, settings: Settings, report: Report
) -> tuple[Nodes, Neighbours, np.ndarray]:
    """The nodes, their neighbours, and a `weights.sample` of the distances.

    The search is repeated if it shows rounded columns, near-copies, or curves that need more neighbours.
    """
    given = rows, sample_weight
    frame = choose_frame(backend, distinct_rows(backend, rows, sample_weight), settings.metric == "cosine")
    nodes, neighbours = _search_in(backend, given, frame, np.float32, settings, report)
    warn_if_rounded(backend, rows, frame, neighbours)
    if frame.tied and settings.repairs_neighbourhoods and isinstance(nodes.space, PointSpace):
        steps = rounding_steps(backend, nodes.space.points, neighbours)
        if steps.any():
            frame = replace(frame, dither=steps)
            nodes, neighbours = _search_in(backend, given, frame, np.float32, settings, report)
    with report.stage("neighbours"):
        sample = weights.sample(backend, neighbours)
        if settings.repairs_neighbourhoods and (radius := copy_radius(sample)):
            left = without_near_copies(backend, nodes, neighbours, radius)
            if settings.fewest_clusters <= left.size < nodes.size:
                note_near_copies(report, nodes.size - left.size)
                nodes, neighbours = left, nearest_nodes(backend, left, settings, report)
                sample = weights.sample(backend, neighbours)
        if more := more_neighbours(sample, nodes.size, nodes.dimensions, settings):
            del neighbours
            neighbours = nearest_nodes(backend, nodes, replace(settings, n_neighbors=more), report)
            sample = weights.sample(backend, neighbours)
    return nodes, neighbours, sample


def more_neighbours(sample: np.ndarray, size: int, columns: int | None, settings: Settings) -> int:
    """How many neighbours the points need, if their measured dimension calls for more than the sample has."""
    wanted = defaults.neighbour_count(size, columns, weights.measured_dimension(sample, columns))
    return wanted if settings.n_neighbors is None and wanted > sample.shape[1] else 0


def _search_in(
    backend: Backend, given: tuple, frame: Frame, dtype: type, settings: Settings, report: Report
) -> tuple[Nodes, Neighbours]:
    """`given` has the rows and their weights. Goes on to float64 if float32 cannot part neighbours."""
    rows, sample_weight = given
    with report.stage("points"):
        cloud = make_cloud(backend, rows, frame, dtype, sample_weight, collapse=settings.repairs)
        space = PointSpace(backend, cloud.points, settings.neighbor_search, settings.seed)
        nodes, reach = Nodes(cloud.node_of_row, cloud.row_of_node, cloud.counts, space, frame), cloud.reach
        if sample_weight is not None and (kept := with_weight(nodes)) is not None:
            nodes, numbers = nodes.only(backend, kept)
            reach = backend.take_rows(reach, numbers)
    with report.stage("neighbours"):
        neighbours = nearest_nodes(backend, nodes, settings, report)
        resolved = cloud.points.dtype == np.float64 or float32_suffices(backend, reach, neighbours)
    if not resolved:
        del cloud, space, nodes, neighbours
        return _search_in(backend, given, frame, np.float64, settings, report)
    note_repairs(report, len(rows) - space.size, frame)
    return nodes, neighbours


def note_repairs(report: Report, copies: int, frame: Frame) -> None:
    if copies:
        report.note(f"{copies:,} duplicate points were merged with their copies")
    if frame.dither is not None:
        for column in np.flatnonzero(frame.dither):
            report.note(f"column {column} was rounded, so the points were spread within its steps")


def with_weight(nodes: Nodes) -> Array | None:
    """Which nodes have weight, if any has none. Those shape nothing, and are labelled like new points."""
    return None if nodes.counts is None or float(nodes.counts.min()) > 0 else nodes.counts > 0


def check_enough(nodes: Nodes, settings: Settings) -> None:
    """Refuse a count of clusters that the nodes cannot give."""
    counts = nodes.counts if settings.min_cluster_size else None  # summing them makes the host wait
    total = nodes.size if counts is None else counts.sum(dtype=float)
    settings.check_count(nodes.size, len(nodes.node_of_row), max(round(float(total)), nodes.size))


def nearest_nodes(backend: Backend, nodes: Nodes, settings: Settings, report: Report) -> Neighbours:
    check_enough(nodes, settings)
    if nodes.space is None or nodes.size == 1:  # it is its own neighbour, and `connect` gives it no edge
        return Neighbours(backend.xp.zeros((1, 1), np.int32), backend.xp.ones((1, 1), np.float32))
    k = min(settings.n_neighbors or defaults.neighbour_count(nodes.size, nodes.dimensions), nodes.size - 1)
    entries, columns = nodes.size * k * 5 // 4, settings.eigenvectors
    approve_graph(backend, nodes.size, entries, f"n_neighbors={k}", columns, tree=not columns)
    neighbours, report.recall = nodes.space.neighbours(k)
    return neighbours
