"""`pipeline.build_network` for chunks: rows → nodes in parts → neighbours → graph; and the way back."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..backends import select
from ..backends.interface import Array, Backend
from ..eigen.pencil import block_width
from ..estimators import arrays
from ..graph import defaults
from ..graph.build import choose_kernel
from ..points.cloud import Frame, choose_frame, make_cloud
from ..points.order import inverse
from ..report import Report
from ..settings import Settings
from ..tree.order import Sizes
from . import graph
from .gathered import Problem
from .inputs import Chunks
from .operator import DaskOperator
from .partition import Cut, by_sender, plan_cuts, route, sample_of
from .parts import Part
from .tasks import Spread, in_order

# Small chunks are merged, since shuffled rows send a message from every chunk to every part.
SMALL_PART = 20_000
BYTES_PER_NEIGHBOUR, BYTES_PER_VECTOR = (
    45,
    90,
)  # at a task's peak, for each point, when the solver has float64
LEAVES_PER_CLUSTER = 16  # of the gathered tree, at least


def build_operator(chunks: Chunks, settings: Settings, report: Report) -> tuple[DaskOperator, Callable]:
    """With a function that turns a label for each node of each part into a Dask array, with one for each row."""
    tasks, host, fewest = chunks.tasks, select("cpu", 1), settings.fewest_clusters
    k = settings.n_neighbors or defaults.neighbour_count(chunks.rows, chunks.columns)
    vectors = block_width(settings.eigenvectors or 8, 1)
    least = max(SMALL_PART, min(5 * SMALL_PART, chunks.rows // 16))
    part_size = chunks.part_size(least, BYTES_PER_NEIGHBOUR * k + BYTES_PER_VECTOR * vectors)
    with report.stage("points"):
        sample, distinct = sample_of(tasks, chunks.each, chunks.lengths, part_size, chunks.columns)
        frame = choose_frame(host, sample, settings.metric == "cosine")
        parts = math.ceil((distinct if settings.repairs else chunks.rows) / part_size / 1.05)
        cuts = plan_cuts(frame.place(host, sample, np.float64).points, parts)
        dealt = tasks.each(_deal, chunks.each, frame=frame, cuts=cuts, collapse=settings.repairs)
        outboxes, sent = tasks.unzip(dealt, 2)
        settled = tasks.each(_settle, tasks.deliver(outboxes), collapse=settings.repairs)
        points, counts, origins, sizes = tasks.unzip(settled, 4)
        del dealt, outboxes, settled
        sizes = tasks.collect(sizes)
        chunks.each.clear()
    if (size := sum(sizes.values())) < max(fewest, 2):
        raise ValueError(
            f"n_clusters={settings.n_clusters or 'auto'} needs at least {max(fewest, 2)} distinct points, "
            f"got {size} among n_samples={chunks.rows}"
        )
    if size < chunks.rows:
        report.note(f"{chunks.rows - size:,} duplicate points were merged with their copies")
    with report.stage("neighbours"):
        dimensions = frame.varying or chunks.columns
        k = min(settings.n_neighbors or defaults.neighbour_count(size, dimensions), size - 1)
        borders, points, found = graph.search(tasks, cuts, points, sizes, k)
        kernel = choose_kernel(
            host, graph.sample_distances(tasks, found, sizes), dimensions, settings, frame.scale
        )
    with report.stage("graph"):
        held = graph.connect(borders, points, counts, found, kernel, settings)
        del points, counts, found
        degree = sum(in_order(tasks.collect(tasks.each(_degree, held.each))))
    by_size, sizes = settings.laplacian == "unnormalized", Sizes(chunks.rows, size, settings.min_cluster_size)
    unit = degree / chunks.rows or 1.0 if by_size else 1.0
    problem = Problem(kernel, sizes, by_size, unit, max(part_size, LEAVES_PER_CLUSTER * fewest))
    return DaskOperator(held, problem), partial(_to_rows, chunks, origins, sent)


def _to_rows(chunks: Chunks, origins: Spread, sent: Spread, labels: Spread) -> da.Array:
    tasks = chunks.tasks
    return chunks.array(tasks.each(_restore_order, sent, tasks.deliver(tasks.each(_reply, labels, origins))))


def _deal(
    backend: Backend, chunk: Any, frame: Frame, cuts: Cut | int, collapse: bool
) -> tuple[Spread, Array]:
    """The outbox, and each row's place in it. Copies are merged first, or a heap would all land in one part."""
    cloud = make_cloud(backend, arrays.floats(backend, chunk), frame, np.float64, None, collapse)
    counts = backend.xp.ones(len(cloud.points), np.float32) if cloud.counts is None else cloud.counts
    members = route(backend, cuts, cloud.points)
    places = inverse(backend, backend.xp.concatenate(in_order(members)))[cloud.node_of_row]
    return {part: (cloud.points[nodes], counts[nodes]) for part, nodes in members.items()}, places


def _settle(backend: Backend, inbox: Spread, collapse: bool) -> tuple[Array, Array, Any, int]:
    """The nodes and their counts, in an order that does not depend on the rows'; where they came from."""
    points, counts = map(backend.xp.concatenate, zip(*in_order(inbox), strict=True))
    unmoved = Frame(np.zeros(points.shape[1]), 1.0, cosine=False)
    order = backend.xp.argsort(unmoved.place(backend, points, np.float64).hashes, kind="stable").astype(
        np.int32
    )
    cloud = make_cloud(backend, points[order], unmoved, np.float64, counts[order], collapse)
    origin = (
        cloud.node_of_row[inverse(backend, order)],
        {chunk: len(sent) for chunk, (sent, _) in inbox.items()},
    )
    return cloud.points, cloud.counts, origin, len(cloud.points)


def _degree(backend: Backend, part: Part) -> float:
    return float(part.graph.weights.sum(dtype=float))


def _reply(backend: Backend, labels: Array, origin: Any) -> Spread:
    return by_sender(backend, labels, *origin)


def _restore_order(backend: Backend, places: Array, inbox: Spread) -> Array:
    return backend.xp.concatenate(in_order(inbox))[places]
