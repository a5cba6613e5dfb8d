"""Exact neighbours across parts.

A part first searches itself, which bounds how far each query's neighbours can be. A query whose ball reaches
another part is sent there, and the answers are merged. So a halo is as wide as each point needs, and a stray
far from everything costs k points, where a halo of one width would have to swallow whole parts.
"""

from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from ..neighbours.spaces import PointSpace
from .tasks import Spread, Tasks, in_order, numbers, spans

ROUNDING = 1 + 1e-9  # distances to a box and to a point on its face may be summed in different orders


class Found(NamedTuple):
    """Indices count the part's own points and then its ghosts: the neighbours that belong to other parts."""

    neighbours: Neighbours
    ghosts: Spread  # by part, their indices there


class Extent(NamedTuple):
    size: int
    corners: np.ndarray  # (2, d), the least box that holds the points


def search(
    tasks: Tasks, boxes: np.ndarray, points: Spread, k: int, queries: Spread | None = None
) -> tuple[Spread, Spread]:
    """`Found` for each part's queries, and its ghosts apart. Without queries, each point's other than itself.

    Points and queries lie in their part's box, and there are at least k points to choose from in all.
    """
    asking = points if queries is None else queries
    extents = tasks.collect(tasks.each(_extent, points))
    own_boxes = {part: boxes[part] for part in asking}
    looked = tasks.each(_look, numbers(asking), points, queries or {}, own_boxes, k=k, extents=extents)
    near, asked, questions = tasks.unzip(looked, 3)
    inboxes = {part: inbox for part, inbox in tasks.deliver(questions, to=points).items() if inbox}
    answers = tasks.deliver(tasks.each(_answer, inboxes, points, k=k), to=asking)
    own = {part: extents[part].size if part in extents else 0 for part in asking}
    found, ghosts = tasks.unzip(tasks.each(_merge, near, asked, answers, own), 2)
    return found, ghosts


def fetch(tasks: Tasks, ghosts: Spread, columns: Spread) -> Spread:
    """The ghosts' rows of each part's tuple of arrays, for `with_ghosts`."""
    inboxes = {part: inbox for part, inbox in tasks.deliver(ghosts, to=columns).items() if inbox}
    return tasks.deliver(tasks.each(_serve, inboxes, columns), to=ghosts)


def with_ghosts(backend: Backend, columns: tuple[Array, ...] | None, fetched: Spread) -> list[Array]:
    """Arrays that `Found`'s indices can be looked up in."""
    own = [] if columns is None else [columns]
    return [backend.xp.concatenate(column) for column in zip(*own, *in_order(fetched), strict=True)]


def _extent(backend: Backend, points: Array) -> Extent:
    return Extent(len(points), backend.to_host(backend.xp.stack([points.min(axis=0), points.max(axis=0)])))


def _look(
    backend: Backend,
    part: int,
    points: Array | None,
    queries: Array | None,
    box: np.ndarray,
    k: int,
    extents: dict[int, Extent],
) -> tuple[Neighbours, Spread, Spread]:
    """The nearest within the part, the rows that must ask each other part, and their coordinates."""
    xp, asking = backend.xp, points if queries is None else queries
    assert asking is not None
    others = {other: extent for other, extent in extents.items() if other != part}
    known = 0 if points is None else min(k, len(points) - (queries is None))
    if known == k:
        near = backend.tree_neighbours(points, k, queries)
        reach = near.squared[:, -1]
    else:
        near = Neighbours(xp.zeros((len(asking), k), np.int32), xp.full((len(asking), k), np.inf))
        if known:
            near.indices[:, :known], near.squared[:, :known] = backend.tree_neighbours(points, known, queries)
        reach = _enough_within(backend, asking, [each for each in others.values() if each.size >= k])
    low, high = backend.from_host(box)
    rim = xp.flatnonzero(xp.minimum(asking - low, high - asking).min(axis=1) ** 2 <= reach).astype(np.int32)
    reached = _reached(backend, backend.take_rows(asking, rim), reach[rim] * ROUNDING, others)
    asked = {other: rim[rows] for other, rows in reached.items()}
    return near, asked, {other: backend.take_rows(asking, rows) for other, rows in asked.items()}


def _enough_within(backend: Backend, queries: Array, extents: list[Extent]) -> Array:
    """The squared radius that takes in the whole of one of the parts."""
    xp = backend.xp
    reach = xp.full(len(queries), np.inf)
    for extent in extents:
        low, high = backend.from_host(extent.corners)
        reach = xp.minimum(reach, (xp.maximum(queries - low, high - queries) ** 2).sum(axis=1))
    return reach


def _reached(backend: Backend, centres: Array, squared_radii: Array, extents: dict[int, Extent]) -> Spread:
    """The balls that touch each part."""
    if not len(centres):
        return {}
    xp, radii, reached = backend.xp, backend.xp.sqrt(squared_radii)[:, None], {}
    least, most = backend.to_host(xp.stack([(centres - radii).min(axis=0), (centres + radii).max(axis=0)]))
    for other, (_, corners) in extents.items():
        if (corners[0] <= most).all() and (corners[1] >= least).all():
            low, high = backend.from_host(corners)
            gaps = xp.maximum(xp.maximum(low - centres, centres - high), 0)
            if len(rows := xp.flatnonzero((gaps**2).sum(axis=1) <= squared_radii)):
                reached[other] = rows
    return reached


def _answer(backend: Backend, inbox: Spread, points: Array, k: int) -> Spread:
    found = PointSpace(backend, points).query(backend.xp.concatenate(in_order(inbox)), min(k, len(points)))
    where = spans({part: len(queries) for part, queries in inbox.items()})
    return {part: Neighbours(*(each[span].copy() for each in found)) for part, span in where.items()}


def _merge(
    backend: Backend, near: Neighbours, asked: Spread, answers: Spread, own: int
) -> tuple[Found, Spread]:
    if not asked:
        return Found(near, {}), {}
    xp, k = backend.xp, near.indices.shape[1]
    rim = xp.unique(xp.concatenate(in_order(asked)))
    # Until the ghosts are known, one is named by (its part + 1) × 2³² + its index.
    names, squared = near.indices[rim].astype(np.int64), near.squared[rim]
    for other in sorted(asked):
        rows, answer = xp.searchsorted(rim, asked[other]), answers[other]
        both = xp.hstack([names[rows], answer.indices.astype(np.int64) + ((other + 1) << 32)])
        distances = xp.hstack([squared[rows], answer.squared])
        best = xp.argsort(distances, axis=1, kind="stable")[:, :k]
        names[rows] = xp.take_along_axis(both, best, axis=1)
        squared[rows] = xp.take_along_axis(distances, best, axis=1)
    far = names >= 1 << 32
    distinct = xp.unique(names[far])
    names[far] = own + xp.searchsorted(distinct, names[far])
    merged = Neighbours(near.indices.copy(), near.squared.copy())
    merged.indices[rim], merged.squared[rim] = names.astype(np.int32), squared
    by_part = {other: distinct[distinct >> 32 == other + 1] & 0xFFFFFFFF for other in asked}
    ghosts = {other: nodes.astype(np.int32) for other, nodes in by_part.items() if len(nodes)}
    return Found(merged, ghosts), ghosts


def _serve(backend: Backend, inbox: Spread, columns: tuple[Array, ...]) -> dict[int, Any]:
    return {part: tuple(backend.take_rows(each, nodes) for each in columns) for part, nodes in inbox.items()}
