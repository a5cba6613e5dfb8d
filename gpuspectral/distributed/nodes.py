"""From chunks in the caller's order to distinct points in parts, and from the parts' labels back."""

import math
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from ..backends import select
from ..backends.interface import Array, Backend
from ..estimators import arrays
from ..graph import network
from ..graph.near_copies import without_near_copies
from ..neighbours.spaces import PointSpace
from ..operators.parts.graph import divided, outbox_of
from ..operators.parts.tasks import Spread, in_order
from ..points.cloud import Frame, choose_frame, make_cloud, unmoved
from ..points.order import inverse
from ..points.rounding import rounding_steps
from ..settings import Settings
from .boxes import Boxes, plan_boxes, route
from .chunks import Chunks


class Nodes:
    """Each part's `points`, in the `frame` and in Morton order, and their `counts` of rows."""

    points: Spread
    counts: Spread
    sizes: dict[int, int]
    _origins: Spread  # for each part and each chunk, the nodes that the chunk's rows became

    def __init__(self, chunks: Chunks, part_size: int, k: int, settings: Settings) -> None:
        """`k` is the size of a neighbourhood, by which a column is judged to have been rounded."""
        self.chunks = chunks
        host, cosine = select("cpu", 1), settings.metric == "cosine"
        sample, distinct = chunks.sample(part_size, chunks.columns, cosine)
        self.frame = choose_frame(host, sample, cosine)
        parts = math.ceil((distinct if settings.repairs else chunks.rows) / part_size)
        self.boxes = plan_boxes(self.frame.place(host, sample, np.float64).points, parts)
        self._shuffle(settings.repairs)
        if self.frame.tied and settings.repairs:
            largest = self.points[max(self.sizes, key=self.sizes.__getitem__)]
            if (steps := chunks.tasks.one(_rounding_steps, largest, k=k).result()).any():
                self.frame = replace(self.frame, dither=steps)
                self._shuffle(True)
        chunks.each.clear()

    def to_rows(self, labels: Spread) -> da.Array:
        tasks = self.chunks.tasks
        inboxes = tasks.deliver(tasks.each(outbox_of, labels, self._origins))
        return self.chunks.array(tasks.each(_restore_order, self._places, inboxes))

    def merge_near_copies(self, radius: float, k: int, fewest: int) -> int:
        """Within each part, unless fewer than `fewest` nodes would be left. Returns how many were merged."""
        tasks, total = self.chunks.tasks, sum(self.sizes.values())
        merged = tasks.each(_merge, self.points, self.counts, self._origins, radius=radius, k=k)
        points, counts, origins, sizes = tasks.unzip(merged, 4)
        if (left := tasks.total(sizes)) < fewest:
            return 0
        self.points, self.counts, self._origins, self.sizes = points, counts, origins, tasks.collect(sizes)
        return total - left

    def _shuffle(self, collapse: bool) -> None:
        tasks, frame = self.chunks.tasks, self.frame
        sent = tasks.each(_send, self.chunks.each, frame=frame, boxes=self.boxes, collapse=collapse)
        outboxes, self._places = tasks.unzip(sent, 2)
        received = tasks.each(_receive, tasks.deliver(outboxes), collapse=collapse)
        self.points, self.counts, self._origins, sizes = tasks.unzip(received, 4)
        del sent, outboxes, received  # or the workers would keep them while the client waits
        self.sizes = tasks.collect(sizes)


def _send(backend: Backend, chunk: Any, frame: Frame, boxes: Boxes, collapse: bool) -> tuple[Spread, Array]:
    """The outbox, and each row's place in it. Copies are merged first, or they could swamp one part."""
    cloud = make_cloud(backend, arrays.floats(backend, chunk), frame, np.float64, None, collapse)
    xp = backend.xp
    counts = xp.ones(len(cloud.points)) if cloud.counts is None else cloud.counts
    members = route(backend, boxes, cloud.points)
    outbox = {part: xp.column_stack([counts[nodes], cloud.points[nodes]]) for part, nodes in members.items()}
    return outbox, inverse(backend, xp.concatenate(in_order(members)))[cloud.node_of_row]


def _receive(backend: Backend, inbox: Spread, collapse: bool) -> tuple[Array, Array, Spread, int]:
    """The part's points, counts, origins and size. Sorting by hash makes the rows' order irrelevant."""
    xp, rows = backend.xp, backend.xp.concatenate(in_order(inbox))
    counts, points = rows[:, 0].astype(np.float32), xp.ascontiguousarray(rows[:, 1:])
    identity = Frame(np.zeros(points.shape[1]), 1.0, cosine=False)
    order = xp.argsort(unmoved(backend, points).hashes, kind="stable").astype(np.int32)
    cloud = make_cloud(backend, points[order], identity, np.float64, counts[order], collapse)
    sizes = {chunk: len(each) for chunk, each in inbox.items()}
    origins = divided(backend, cloud.node_of_row[inverse(backend, order)], sizes)
    return cloud.points, cloud.counts, origins, len(cloud.points)


def _merge(
    backend: Backend, points: Array, counts: Array, origins: Spread, radius: float, k: int
) -> tuple[Array, Array, Spread, int]:
    every = backend.xp.arange(len(points), dtype=np.int32)
    nodes = network.Nodes(every, every, counts, PointSpace(backend, points))
    if len(points) > k:
        nodes = without_near_copies(backend, nodes, backend.tree_neighbours(points, k), radius)
    origins = {chunk: nodes.node_of_row[old] for chunk, old in origins.items()}
    return points[nodes.row_of_node], nodes.counts, origins, nodes.size


def _rounding_steps(backend: Backend, points: Array, k: int) -> np.ndarray:
    return rounding_steps(backend, points, backend.tree_neighbours(points, min(k, len(points) - 1)))


def _restore_order(backend: Backend, places: Array, inbox: Spread) -> Array:
    return backend.xp.concatenate(in_order(inbox))[places]
