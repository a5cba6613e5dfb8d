"""From chunks in the caller's order to parts that are boxes in space, and from the parts' labels back.

The sample that places the boxes is chosen by hashing coordinates, and each part is put in an order of its
own, so the parts do not depend on the order of the rows.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..estimators import arrays
from ..points.cloud import SAMPLE, Frame, choose_frame, make_cloud
from ..points.order import inverse
from .tasks import Spread, Tasks, in_order, spans

PER_PART = 1024  # sampled points, which make the parts equal to within a few per cent
MOST_SAMPLED = 1 / 16  # of the points, however small the parts
SLACK = 1.05  # a box may hold this much more than its share before it is split again
NAMED = 5  # bad rows in an error


class Cells(NamedTuple):
    """A k-d tree on the host. A leaf is its own child, so every point can descend for the same `depth`."""

    axis: np.ndarray  # (nodes,)
    cut: np.ndarray  # (nodes,) the first child has what is below
    children: np.ndarray  # (nodes, 2)
    part: np.ndarray  # (nodes,) of a leaf
    depth: int
    boxes: np.ndarray  # (parts, 2, d), the lower and upper corners; infinite on the outside


class Origin(NamedTuple):
    """Where a part's points came from."""

    node_of_entry: Array  # for what the chunks sent, end to end
    lengths: dict[int, int]  # by chunk


@dataclass(frozen=True)
class Partition:
    frame: Frame
    boxes: np.ndarray
    points: Spread  # (nodes, d) float64, standardised and in Morton order
    counts: Spread  # (nodes,) float32, how many rows each stands for
    origins: Spread
    places: Spread  # by chunk: where each row is among what the chunk sent


def partition(
    tasks: Tasks, chunks: Spread, lengths: dict[int, int], part_size: int, cosine: bool, collapse: bool
) -> Partition:
    total = sum(lengths.values())
    rate = min(PER_PART / part_size, MOST_SAMPLED)
    samples, faults = tasks.unzip(tasks.each(_survey, chunks, rate=rate, cosine=cosine), 2)
    _refuse_bad_rows(tasks.collect(faults), lengths)
    plan = tasks.one(_plan, samples, rate=rate, total=total, part_size=part_size, cosine=cosine)
    frame, cells = tasks.collect(plan)
    outboxes, places = tasks.unzip(tasks.each(_deal, chunks, frame=frame, cells=cells, collapse=collapse), 2)
    inboxes = tasks.deliver(outboxes, to=range(len(cells.boxes)))
    points, counts, origins = tasks.unzip(tasks.each(_settle, inboxes, collapse=collapse), 3)
    return Partition(frame, cells.boxes, points, counts, origins, places)


def to_chunks(tasks: Tasks, origins: Spread, places: Spread, labels: Spread, on_host: bool) -> Spread:
    """A label for each node of each part as one for each row of each chunk."""
    inboxes = tasks.deliver(tasks.each(_send_home, origins, labels), to=places)
    return tasks.each(_restore_order, places, inboxes, on_host=on_host)


def plan_cells(sample: np.ndarray, parts: int) -> Cells:
    """About `parts` boxes with equal shares of some distinct points. Each box holds at least one of them."""
    capacity = math.ceil(SLACK * len(sample) / parts)
    nodes: list[Any] = []
    boxes: list[np.ndarray] = []

    def divide(points: np.ndarray, box: np.ndarray, leaves: int) -> int:
        node = len(nodes)
        nodes.append((0, 0.0, (node, node), len(boxes)))
        if len(points) <= capacity:
            boxes.append(box)
            return 0
        leaves = max(leaves, 2)
        axis, cut = _best_cut(points, (leaves // 2) / leaves)
        below, lower, upper = points[:, axis] < cut, box.copy(), box.copy()
        lower[1, axis] = upper[0, axis] = cut
        left = divide(points[below], lower, leaves // 2)
        nodes[node] = (axis, cut, (node + 1, len(nodes)), 0)
        return 1 + max(left, divide(points[~below], upper, leaves - leaves // 2))

    depth = divide(sample, np.outer([-np.inf, np.inf], np.ones(sample.shape[1])), parts)
    axis, cut, children, part = map(np.array, zip(*nodes, strict=True))
    return Cells(axis, cut, children, part.astype(np.int32), depth, np.array(boxes))


def _best_cut(points: np.ndarray, share: float) -> tuple[int, float]:
    """Across the longest axis, which keeps borders short, and never through a wall of equal coordinates."""
    low, high = np.quantile(points, [0.1, 0.9], axis=0)  # strays must not choose the axis
    axis = int((high - low if (high > low).any() else np.ptp(points, axis=0)).argmax())
    values, below = np.unique(np.sort(points[:, axis]), return_index=True)
    best = 1 + int(np.abs(below[1:] - share * len(points)).argmin())
    middle = values[best - 1] / 2 + values[best] / 2
    return axis, float(middle if middle > values[best - 1] else values[best])


def _survey(backend: Backend, chunk: Any, rate: float, cosine: bool) -> tuple[Any, dict[str, Any]]:
    """The chunk's share of the sample with its hashes, and its bad rows by fault."""
    xp, rows = backend.xp, arrays.points(backend, chunk)
    _, reach, hashes = backend.standardise(rows, np.zeros(rows.shape[1]), 1.0, np.float64)
    bad = {"NaN or infinity": xp.isnan(reach)}
    if cosine:
        bad["only zeros, which have no direction for metric='cosine',"] = (rows == 0).all(axis=1)
    found = {fault: xp.flatnonzero(mask) for fault, mask in bad.items()}
    chosen = _least_hashes(xp, hashes, rate)
    sample = backend.to_host(hashes[chosen]), backend.to_host(rows[chosen])
    return sample, {fault: (len(each), backend.to_host(each[:NAMED])) for fault, each in found.items()}


def _least_hashes(xp: Any, hashes: Array, rate: float) -> Array:
    """One row for each hash in the lowest share `rate` of their range, and enough more to choose a frame."""
    distinct, first = xp.unique(hashes, return_index=True)
    return first[: max(int(xp.count_nonzero(distinct < np.uint64(rate * 2.0**64))), SAMPLE)]


def _refuse_bad_rows(faults: Spread, lengths: dict[int, int]) -> None:
    where = spans(lengths)
    for fault in in_order(faults)[0]:
        count = sum(each[fault][0] for each in faults.values())
        if count:
            rows = np.concatenate([faults[chunk][fault][1] + where[chunk].start for chunk in sorted(faults)])
            first = ", ".join(map(str, rows[:NAMED])) + ", …" * (count > NAMED)
            raise ValueError(
                f"X has {fault} in {count} of its {sum(lengths.values())} rows ({first}); remove or fill them"
            )


def _plan(
    backend: Backend, samples: Spread, rate: float, total: int, part_size: int, cosine: bool
) -> tuple[Frame, Cells]:
    hashes, rows = map(np.concatenate, zip(*in_order(samples), strict=True))
    rows = backend.from_host(rows[_least_hashes(np, hashes, rate)])
    frame = choose_frame(backend, rows, cosine)
    sample = np.unique(backend.to_host(frame.place(backend, rows, np.float64).points), axis=0)
    distinct = min(total, 1.25 * len(sample) / rate)  # so that chance alone never makes the parts too large
    return frame, plan_cells(sample, math.ceil(distinct / part_size))


def _deal(backend: Backend, chunk: Any, frame: Frame, cells: Cells, collapse: bool) -> tuple[Spread, Array]:
    """Copies are merged before they travel, or a heap of them would all land in one part."""
    xp, take = backend.xp, backend.take_rows
    cloud = make_cloud(backend, arrays.floats(backend, chunk), frame, np.float64, None, collapse)
    size, dimensions = cloud.points.shape
    axis, cut, children, part = map(backend.from_host, cells[:4])
    node, starts = xp.zeros(size, np.int64), xp.arange(size) * dimensions
    for _ in range(cells.depth):
        above = cloud.points.ravel()[starts + axis[node]] >= cut[node]
        node = children.ravel()[2 * node + above]
    groups = backend.group(part[node], len(cells.boxes))
    ends, counts = backend.to_host(groups.starts), _each_one(backend, cloud.counts, size)
    members = {int(p): groups.members[ends[p] : ends[p + 1]] for p in np.flatnonzero(np.diff(ends))}
    outbox = {p: (take(cloud.points, nodes), take(counts, nodes)) for p, nodes in members.items()}
    return outbox, take(inverse(backend, groups.members), cloud.node_of_row)


def _settle(backend: Backend, inbox: Spread, collapse: bool) -> tuple[Array, Array, Origin]:
    xp, take = backend.xp, backend.take_rows
    points, counts = map(xp.concatenate, zip(*in_order(inbox), strict=True))
    unmoved = Frame(np.zeros(points.shape[1]), 1.0, cosine=False)
    order = xp.argsort(unmoved.place(backend, points, np.float64).hashes, kind="stable").astype(np.int32)
    cloud = make_cloud(backend, take(points, order), unmoved, np.float64, take(counts, order), collapse)
    lengths = {chunk: len(sent) for chunk, (sent, _) in inbox.items()}
    return cloud.points, cloud.counts, Origin(take(cloud.node_of_row, inverse(backend, order)), lengths)


def _each_one(backend: Backend, counts: Array | None, size: int) -> Array:
    return backend.xp.ones(size, np.float32) if counts is None else counts


def _send_home(backend: Backend, origin: Origin, labels: Array) -> Spread:
    entries = origin.node_of_entry
    return {chunk: backend.take_rows(labels, entries[span]) for chunk, span in spans(origin.lengths).items()}


def _restore_order(backend: Backend, places: Array, inbox: Spread, on_host: bool) -> Array:
    labels = backend.take_rows(backend.xp.concatenate(in_order(inbox)), places)
    return backend.to_host(labels) if on_host else labels
