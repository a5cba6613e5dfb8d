"""Turning normals outward where no sensor says which side was seen.

Neighbours vote on whether their normals agree (Hoppe et al., 1992). In each round every group of points takes
its sign from the group with which it has the clearest total of votes, and joins it (Borůvka), so that a few
wrong votes are outweighed. Smooth sheets are settled first, and one that curls round, as a ball or a drum
does, faces outward whatever it touches: in the wedge where it touches, the votes are confidently wrong.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from .arrays import both_ways, dot, unit, where

VOTERS = 6  # of each point's neighbours
WHOLE_VOTE = 16  # votes are whole numbers up to this, so that both ends of a border reach the same total
SHEET = 0.3  # the greatest roughness within a smooth sheet
SEAM = 0.15  # of its width, a sheet must border another for the two to be one; less is a leak
CURLED = 0.6  # the mean cosine between a sheet's normals and the way from its centre; 1 on a ball
LEAST_CURLED = 100  # points; a smaller sheet may be a dent
GROUND_SAY = 20  # how many other points one whose side is known outweighs


class _Sides(NamedTuple):
    signs: Array  # (n,) float32, ±1: within a group, the normals times these agree
    group_of: Array  # (n,) int32
    groups: int


class _Votes(NamedTuple):
    first: Array  # int32 points
    second: Array
    cosines: Array


def outward(
    backend: Backend, points: Array, normals: Array, roughness: Array, neighbours: Neighbours, ground: Array
) -> Array:
    """The normals, which come with z ≥ 0. The ground faces up, and so a room's walls face into the room."""
    xp, take, n = backend.xp, backend.take_rows, len(points)
    others = xp.ascontiguousarray(neighbours.indices[:, :VOTERS])
    cosines = backend.side_votes(points, normals, roughness, others)
    cast = xp.flatnonzero(cosines)
    votes = _Votes((cast // others.shape[1]).astype(np.int32), others.ravel()[cast], cosines.ravel()[cast])

    smooth = (roughness < SHEET) & ~ground
    alone = _Sides(xp.ones(n, np.float32), xp.arange(n, dtype=np.int32), n)
    sheets = _joined(backend, alone, votes, smooth[votes.first] & smooth[votes.second], SEAM)
    bulge, sizes = _bulges(backend, points, normals, sheets)
    curled = (abs(bulge) > CURLED * sizes) & (sizes >= LEAST_CURLED)
    signs = xp.where((curled & (bulge < 0))[sheets.group_of], -sheets.signs, sheets.signs)

    # The points whose side is known become one group, under a new number.
    known = ground | curled[sheets.group_of]
    sides = _Sides(signs, xp.where(known, np.int32(sheets.groups), sheets.group_of), sheets.groups + 1)
    sides = _joined(
        backend, sides, votes, take(sides.group_of, votes.first) != take(sides.group_of, votes.second), 0.0
    )

    # Any other surface faces up, and away from its own centre.
    say = xp.where(known, GROUND_SAY * signs, normals[:, 2]) * sides.signs
    total = (
        backend.group_sums(backend.group(sides.group_of, sides.groups), say)
        + _bulges(backend, points, normals, sides)[0]
    )
    return normals * xp.where(take(total, sides.group_of) < 0, -sides.signs, sides.signs)[:, None]


def _bulges(backend: Backend, points: Array, normals: Array, sides: _Sides) -> tuple[Array, Array]:
    """For each group, the summed cosines between its normals and the way from its centre; and its size."""
    groups = backend.group(sides.group_of, sides.groups)
    sizes = backend.xp.maximum(groups.starts[1:] - groups.starts[:-1], 1).astype(np.float32)
    centres = backend.take_rows(backend.group_sums(groups, points) / sizes[:, None], sides.group_of)
    return backend.group_sums(groups, dot(normals, unit(backend, points - centres)) * sides.signs), sizes


def _joined(backend: Backend, sides: _Sides, votes: _Votes, counted: Array, seam: float) -> _Sides:
    """Merge groups by the `counted` votes, but none whose total is under `seam` × √(the lesser size)."""
    xp, take, (signs, group_of, count) = backend.xp, backend.take_rows, sides
    counted = where(backend, counted)
    if not len(counted):
        return sides
    first, second, cosines = (take(each, counted) for each in votes)
    cosines = xp.rint(cosines * np.float32(WHOLE_VOTE)) * take(signs, first) * take(signs, second)
    graph = both_ways(backend, take(group_of, first), take(group_of, second), cosines, count)
    sizes = xp.ones(count, np.float32)
    while graph.entries:
        merged, flips, turned, fewer = backend.join_sides(graph, sizes, seam * WHOLE_VOTE)
        if fewer == count:
            break
        signs, group_of, count = signs * take(flips, group_of), take(merged, group_of), fewer
        groups = backend.group(merged, count)
        graph, sizes = backend.contract(graph.with_weights(turned), groups), backend.group_sums(groups, sizes)
    return _Sides(signs, group_of, count)
