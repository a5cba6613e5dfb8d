"""Turning normals outward where no sensor says which side was seen.

Neighbours vote on whether their normals agree (Hoppe et al., 1992). In each round every group of points takes
its sign from the group with which it has the clearest total of votes, and joins it (Borůvka), so that a few
wrong votes are outweighed.
"""

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from .arrays import both_ways, connected, dot, unit

VOTERS = 6  # of each point's neighbours
GROUND_SAY = 20  # how many other points one of the ground outweighs in choosing a surface's outer side


def outward(
    backend: Backend, points: Array, normals: Array, roughness: Array, neighbours: Neighbours, ground: Array
) -> Array:
    """The normals, which come with z ≥ 0. The ground faces up, and so a room's walls face into the room."""
    xp, n = backend.xp, len(points)
    votes = _votes(backend, points, normals, roughness, neighbours)
    signs = xp.ones(n, np.float32)
    # The ground is one group from the start, under the number after the last point's.
    group_of, count = xp.where(ground, np.int32(n), xp.arange(n, dtype=np.int32)), n + 1
    votes = backend.contract(votes, backend.group(group_of, count))
    while votes.entries:
        merged, count, flips = _round(backend, votes)
        signs, group_of = signs * backend.take_rows(flips, group_of), backend.take_rows(merged, group_of)
        turned = backend.take_rows(flips, backend.entry_rows(votes)) * backend.take_rows(flips, votes.indices)
        before = votes.size
        votes = backend.contract(votes.with_weights(votes.weights * turned), backend.group(merged, count))
        if count == before:
            break

    # A surface that touches no ground faces up, and away from its own centre.
    normals, groups = normals * signs[:, None], backend.group(group_of, count)
    sizes = xp.maximum(groups.starts[1:] - groups.starts[:-1], 1).astype(np.float32)
    centres = backend.take_rows(backend.group_sums(groups, points) / sizes[:, None], group_of)
    say = normals[:, 2] + xp.where(
        ground, GROUND_SAY * normals[:, 2], dot(normals, unit(backend, points - centres))
    )
    inward = backend.take_rows(backend.group_sums(groups, say), group_of) < 0
    return xp.where(inward[:, None], -normals, normals)


def _votes(
    backend: Backend, points: Array, normals: Array, roughness: Array, neighbours: Neighbours
) -> Graph:
    others = backend.xp.ascontiguousarray(neighbours.indices[:, :VOTERS])
    votes = backend.side_votes(points, normals, roughness, others).ravel()
    cast = backend.xp.flatnonzero(votes)
    return both_ways(
        backend, (cast // others.shape[1]).astype(np.int32), others.ravel()[cast], votes[cast], len(points)
    )


def _round(backend: Backend, votes: Graph) -> tuple[Array, int, Array]:
    """Each group's new number, their count, and −1 for the groups that must turn over."""
    xp, n = backend.xp, votes.size
    best = backend.least_of_groups(backend.entry_rows(votes), n, -abs(votes.weights))
    own, entry = xp.arange(n, dtype=np.int32), xp.maximum(best, 0)
    partner = xp.where(best < 0, own, backend.take_rows(votes.indices, entry))
    opposed = (best >= 0) & (backend.take_rows(votes.weights, entry) < 0)
    # Node 2i is one side of group i, and 2i + 1 the other. The two sides of a merged group come out as
    # consecutive components, unless the votes go round in a Möbius strip.
    facing = 2 * partner + opposed
    sides, _ = connected(
        backend, xp.concatenate([2 * own, 2 * own + 1]), xp.concatenate([facing, facing ^ 1]), 2 * n
    )
    front, back = sides[0::2], sides[1::2]
    used, merged = xp.unique(xp.minimum(front, back), return_inverse=True)
    return merged.astype(np.int32), len(used), xp.where(front > back, np.float32(-1), np.float32(1))
