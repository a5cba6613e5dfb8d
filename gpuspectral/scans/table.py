"""The table of a scan's segments, and their outlines.

The device reduces the rows to a `Summary`: sums, and the few rows that are extreme in their segment. The
summaries of a scan's parts can be merged, and the host measures the shapes from them. A place in plan, as
seen from above, is a complex number, so that a product turns it and a quotient changes its frame.
"""

from typing import Any, NamedTuple

import numpy as np

from ..backends import select
from ..backends.interface import Array, Backend

COLUMNS = [
    ("segment", np.int32),
    ("points", np.int64),
    *((f"{what}_{axis}", np.float64) for what in ("centroid", "min", "max") for axis in "xyz"),
    ("ground", np.bool_),
    ("height", np.float64),
    *((f"{what}_{axis}", np.float64) for what in ("top", "box") for axis in "xyz"),
    *((name, np.float64) for name in ("length", "width", "heading", "area")),
]
CORNERS = [("segment", np.int32), *((axis, np.float64) for axis in "xyz")]

SLANT = np.exp(1j)  # a direction along which no wall or grid runs, so that its extremes are corners of a hull
STRAIGHT = 2**-20  # a point within this share of an edge's length lies on the edge


class Summary(NamedTuple):
    """On the host, in the caller's coordinates."""

    sizes: np.ndarray  # (segments,) rows
    centroids: np.ndarray  # (segments, 3)
    boxes: np.ndarray  # (segments, 2, 3) the least and the greatest coordinates
    ground: np.ndarray  # (segments,) rows on the ground
    rows: np.ndarray  # (extremes, 3) the corners of each outline, and the lowest, highest and tallest rows
    heights: np.ndarray  # (extremes,) over the terrain, or NaN if there is none
    labels: np.ndarray  # (extremes,)


def summarise(
    backend: Backend,
    rows: Array,
    labels: Array,
    count: int,
    ground: Array,
    heights: Array | None,
    axes: np.ndarray,
) -> Summary:
    """`labels`, `ground` and `heights` have a value for each row. Rows labelled −1 are left out.

    `axes` has orthonormal rows, of which the last points up.
    """
    xp, host = backend.xp, backend.to_host
    heights = xp.full(len(rows), np.nan, np.float32) if heights is None else heights
    if backend.count(labels < 0):
        kept = xp.flatnonzero(labels >= 0)
        rows, labels, ground, heights = (each[kept] for each in (rows, labels, ground, heights))
    if not count:
        shapes = (0,), (0, 3), (0, 2, 3), (0,), (0, 3), (0,), (0,)
        return Summary(*(np.zeros(shape, int) for shape in shapes))
    groups = backend.group(labels, count)
    boxes, sizes = backend.group_boxes(groups, rows), host(groups.sizes)
    lowest = xp.ascontiguousarray(boxes[:, 0])
    offsets = rows - backend.take_rows(lowest, labels)  # these keep their digits in float32
    centroids = host(lowest) + host(backend.group_sums(groups, offsets)) / sizes[:, None]
    east, north, up = (offsets @ backend.from_host(axis) for axis in axes)
    del offsets
    extremes = [backend.least_of_groups(labels, count, each.astype("f4")) for each in (up, -up, -heights)]
    chosen = xp.concatenate([*extremes, _hull(backend, east + 1j * north, labels, count)])
    on_ground = backend.group_sums(groups, ground.astype(float))
    return Summary(
        sizes, centroids, *map(host, (boxes, on_ground, rows[chosen], heights[chosen], labels[chosen]))
    )


def merged(summaries: list[Summary], objects: np.ndarray) -> Summary:
    """The summary of the objects. `objects` has the object of each segment of the summaries, end to end."""
    whole = Summary(*map(np.concatenate, zip(*summaries, strict=True)))
    firsts = np.cumsum([0, *(len(each.sizes) for each in summaries)])[:-1]
    labels = objects[whole.labels + np.repeat(firsts, [len(each.labels) for each in summaries])]
    order = np.argsort(objects, kind="stable")
    starts = _starts(objects[order])
    sizes, sums, ground = (
        np.add.reduceat(each[order], starts)
        for each in (whole.sizes, whole.centroids * whole.sizes[:, None], whole.ground)
    )
    least = np.minimum.reduceat(whole.boxes[order, 0], starts)
    boxes = np.stack([least, np.maximum.reduceat(whole.boxes[order, 1], starts)], axis=1)
    return Summary(sizes, sums / sizes[:, None], boxes, ground, whole.rows, whole.heights, labels)


def describe(summary: Summary, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A record of COLUMNS for each segment, and one of CORNERS for each corner of an outline.

    A segment is ground if most of its points are. Its outline is the convex hull of its points in plan,
    counterclockwise, and lies level at the foot of its box, which is `height` under its top.
    """
    count, labels = len(summary.sizes), summary.labels.astype(np.int32)
    if not count:
        return np.empty(0, COLUMNS), np.empty(0, CORNERS)
    east, north, up = axes @ (summary.rows - summary.centroids[labels]).T
    rising = np.lexsort((up, labels))
    starts = _starts(labels[rising])
    bottom, top = rising[starts], rising[np.r_[starts[1:], len(up)] - 1]
    height = np.fmax.reduceat(summary.heights[rising], starts).astype(float)
    height = np.where(np.isnan(height), up[top] - up[bottom], height)

    corners = np.unique(_hull(select("cpu", 1), east + 1j * north, labels, count))
    plan, owners = (east + 1j * north)[corners], labels[corners]
    inside = (np.bincount(owners, plan.real) + 1j * np.bincount(owners, plan.imag)) / np.bincount(owners)
    around = np.lexsort((np.angle(plan - inside[owners]), owners))
    plan, owners = plan[around], owners[around]
    centre, *measures = _measured(plan, owners)

    def placed(plan: np.ndarray, level: np.ndarray, segments: np.ndarray) -> np.ndarray:
        return (summary.centroids[segments] + np.c_[plan.real, plan.imag, level[segments]] @ axes).T

    segments, is_ground = np.arange(count), summary.ground > summary.sizes / 2
    columns = [segments, summary.sizes, *summary.centroids.T, *summary.boxes.reshape(count, 6).T, is_ground]
    columns += [height, *summary.rows[top].T, *placed(centre, up[top] - height / 2, segments), *measures]
    return _records(columns, COLUMNS), _records([owners, *placed(plan, up[top] - height, owners)], CORNERS)


def _hull(backend: Backend, plan: Array, labels: Array, count: int) -> Array:
    """The positions of the corners of every segment's convex hull, by Quickhull (Eddy, 1977) on all at once.

    Each point is held in the frame of its edge, which runs from 0 to 1 and has its outside below the real
    axis. In a round the point farthest outside each edge becomes a corner, and splits the edge in two.
    """
    xp, along = backend.xp, (plan * SLANT).real.astype(np.float32)
    first, last = (backend.least_of_groups(labels, count, each) for each in (along, -along))
    found, span = [first, last], plan[last] - plan[first]
    points = (plan - plan[first][labels]) * (1 / xp.where(span == 0, 1, span))[labels]
    above = points.imag > 0
    points, edges = xp.where(above, 1 - points, points), 2 * labels + above
    positions = xp.arange(len(plan), dtype=np.int32)
    while len(outside := xp.flatnonzero(points.imag < -STRAIGHT)):
        points, edges, positions = points[outside], edges[outside], positions[outside]
        farthest = backend.least_of_groups(edges, 2 * count, points.imag.astype(np.float32))
        edges, farthest = (xp.cumsum(farthest >= 0) - 1).astype(np.int32)[edges], farthest[farthest >= 0]
        found.append(positions[farthest])
        corners, count = points[farthest], len(farthest)
        before = points * (1 / corners)[edges]
        past = before.imag >= -STRAIGHT
        points = xp.where(past, 1 + (points - 1) * (1 / (1 - corners))[edges], before)
        edges = 2 * edges + past
    return xp.concatenate(found)


def _measured(plan: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
    """The centre, length, width and heading of the box around each convex outline, and the outline's area.

    The box is the one of least perimeter, which has a side along an edge, by rotating calipers (Toussaint,
    1983). The one of least area may as well lie along the diagonal of a car that is seen from a corner.
    """
    starts = _starts(owners)
    following = np.arange(1, len(plan) + 1)
    following[np.r_[starts[1:], len(plan)] - 1] = starts
    angles = np.angle(plan[following] - plan) % (2 * np.pi)
    order = np.lexsort((angles, owners))
    keys = owners + 1j * angles[order]  # complex numbers sort by their real part first

    def reach(quarters: int) -> np.ndarray:
        """In each edge's frame, the corner at which the outline has turned so much farther."""
        at = np.searchsorted(keys, owners + 1j * ((angles + quarters * np.pi / 2) % (2 * np.pi)))
        at = np.where(np.r_[owners, -1][at] == owners, at, starts[owners])
        return plan[order[at]] * np.exp(-1j * angles)

    low, high = reach(3).real + 1j * reach(0).imag, reach(1).real + 1j * reach(2).imag
    along, across = abs((high - low).real), abs((high - low).imag)
    best = np.lexsort((along + across, owners))[starts]
    heading = np.round(np.degrees(angles) + 90 * (across > along), 6) % 180
    centre = (low + high) / 2 * np.exp(1j * angles)
    area = abs(np.add.reduceat((plan.conj() * plan[following]).imag, starts)) / 2
    return centre[best], np.maximum(along, across)[best], np.minimum(along, across)[best], heading[best], area


def _starts(ascending: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(ascending, prepend=-1))


def _records(columns: list[np.ndarray], kinds: list[Any]) -> np.ndarray:
    return np.asarray(np.rec.fromarrays(columns, dtype=kinds)).view(kinds)
