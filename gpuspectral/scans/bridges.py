"""Parts of one object that a scan leaves unconnected. A bridge is a pair of points, one in each part."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from .arrays import dot, least_of_groups, unit, where
from .surface import Surface

HOLLOW = 0.2  # the mean cosine between a part's normals and the way to its centre, from which it is an inside
LEAST_INSIDE = 30  # nodes; smaller parts look hollow by noise
RIM = 3.0  # voxels under a part's top, and the most by which the tops of an inside and its outside differ
RIM_GAP = 8.0  # voxels of a rim that a sensor misses, where it grazes the wall

SCRAP = 50  # nodes; a smaller part may be a piece of something, like a car's seat
POROUS = 0.5  # and so may a part of any size with this mean roughness: foliage, or spray
HOST = 4  # times the piece's size, at least, is the part that it belongs to
TOUCHING = 1.5  # voxels between them at most,
HOST_GAP = 5.0  # or this many if the piece floats
FLOATING = 4.0  # voxels over the ground

SMOOTH = 0.3  # the roughest point whose plane is worth following
EDGE = 0.5  # voxels between a point and the mean of its neighbours, from which it lies on an edge
STEP, STEPS = 4.0, 8  # a plane is followed this many voxels at a time, this many times
RAY = 2.0  # voxels from a line of sight, within which a point is on it
OFF_PLANE, DRIFT = 1.0, 0.06  # voxels, and voxels for each one travelled, that a plane may be missed by
PARALLEL = 0.95  # the cosine between the normals at the two ends
LEAST_CROSSINGS = 4  # between two parts; fewer are chance


class Parts(NamedTuple):
    """What the tree's level makes of a surface."""

    labels: Array  # (m,) int32
    sizes: Array  # (parts,) float32, in nodes
    centres: Array  # (parts, 3)
    normals: Array  # (parts, 3) means
    hollow: Array  # (parts,) bool
    roughness: Array  # (parts,) means


def parts_of(backend: Backend, surface: Surface, labels: Array, count: int) -> Parts:
    xp, groups = backend.xp, backend.group(labels, count)
    sizes = (groups.starts[1:] - groups.starts[:-1]).astype(np.float32)
    centres = (backend.group_sums(groups, surface.points.astype(float)) / sizes[:, None]).astype(np.float32)
    inward = unit(backend, backend.take_rows(centres, labels) - surface.points)
    means = (
        backend.group_sums(groups, xp.column_stack([surface.normals, dot(surface.normals, inward), surface.roughness]))
        / sizes[:, None]
    )
    return Parts(labels, sizes, centres, means[:, :3], (means[:, 3] > HOLLOW) & (sizes >= LEAST_INSIDE), means[:, 4])


def over_rims(backend: Backend, surface: Surface, parts: Parts) -> Array:
    """(bridges, 2): the inside of a cup or a bowl belongs with the outside that rises to the same rim."""
    xp, points, labels = backend.xp, surface.points, parts.labels
    tops = points[:, 2][least_of_groups(backend, labels, len(parts.sizes), -points[:, 2])]
    on_rim, hollow = points[:, 2] > tops[labels] - RIM, parts.hollow[labels]
    inside, outside = where(backend, on_rim & hollow), where(backend, on_rim & ~hollow)
    if not (len(inside) and len(outside)):
        return xp.zeros((0, 2), np.int32)
    nearest = backend.tree_neighbours(points[outside], 1, points[inside])
    across = outside[nearest.indices[:, 0]]
    own, other = labels[inside], labels[across]
    away = parts.centres[other] - parts.centres[own]
    away[:, 2] = 0
    fits = (nearest.squared[:, 0] < RIM_GAP**2) & (abs(tops[own] - tops[other]) < RIM)
    fits &= dot(parts.normals[other], away) > 0
    best = least_of_groups(backend, own, len(tops), xp.where(fits, nearest.squared[:, 0], np.float32(np.inf)))
    best = best[(best >= 0) & fits[xp.maximum(best, 0)]]
    return xp.column_stack([inside[best], across[best]])


def to_hosts(backend: Backend, surface: Surface, parts: Parts, heights: Array) -> Array:
    """(bridges, 2): a scrap, or a wisp in the air, belongs to the much larger thing beside it."""
    xp, points, labels, sizes = backend.xp, surface.points, parts.labels, parts.sizes
    floating = heights[least_of_groups(backend, labels, len(sizes), heights)] > FLOATING
    scrap, porous = sizes < SCRAP, parts.roughness > POROUS
    loose = (scrap | (porous & floating & (HOST * sizes < sizes.max())))[labels]
    pieces, hosts = where(backend, loose), where(backend, ~loose)
    if not (len(pieces) and len(hosts)):
        return xp.zeros((0, 2), np.int32)
    nearest = backend.tree_neighbours(points[hosts], 1, points[pieces])
    best = least_of_groups(backend, labels[pieces], len(sizes), nearest.squared[:, 0])
    entry = xp.maximum(best, 0)
    across = hosts[nearest.indices[:, 0][entry]]
    fits = (best >= 0) & (nearest.squared[:, 0][entry] < xp.where(floating, HOST_GAP**2, TOUCHING**2))
    fits &= (sizes[labels[across]] >= HOST * sizes) & (scrap | porous[labels[across]])
    return xp.column_stack([pieces[entry], across])[fits]


def behind_things(backend: Backend, surface: Surface, parts: Parts, scan: Array, sensor: np.ndarray) -> Array:
    """(bridges, 2): a face that goes behind something, and comes out again in the same plane, is one face.

    `scan` is every node, since the ground that is seen through a gap shows that the gap is real.
    """
    xp, graph, eye = backend.xp, surface.graph, backend.from_host(sensor.astype(np.float32))
    solid = (surface.roughness < SMOOTH) & ~parts.hollow[parts.labels]
    # The Laplacian of the places, with every edge alike, points off the edge of a surface.
    ones = graph.with_weights(xp.ones(graph.entries, np.float32))
    degrees = xp.maximum(graph.indptr[1:] - graph.indptr[:-1], 1).astype(np.float32)
    onward = surface.points - backend.multiply(ones, surface.points) / degrees[:, None]
    onward -= surface.normals * dot(onward, surface.normals)[:, None]
    starts = where(backend, solid & (dot(onward, onward) > EDGE**2))
    if not len(starts):
        return xp.zeros((0, 2), np.int32)
    places, normals = surface.points[starts], surface.normals[starts]

    travelled = xp.arange(1, STEPS + 1, dtype=np.float32) * np.float32(STEP)
    rays = (places - eye)[:, None] + unit(backend, onward[starts])[:, None] * travelled[:, None]
    sighted = backend.tree_neighbours(unit(backend, scan - eye), 1, unit(backend, rays).reshape(-1, 3))
    hits = sighted.indices.reshape(-1, STEPS)
    seen = sighted.squared.reshape(-1, STEPS) * dot(rays, rays) < RAY**2
    before, allowed = dot(scan[hits] - places[:, None], normals[:, None]), OFF_PLANE + DRIFT * travelled
    hidden = seen & (before > allowed)

    # The first step that shows something other than a screen must show the same plane.
    step = xp.where(seen & ~hidden, travelled, np.float32(np.inf)).argmin(axis=1)
    at = xp.arange(len(starts)), step
    ends = xp.minimum(xp.searchsorted(surface.nodes, hits[at]), len(solid) - 1).astype(np.int32)
    screened = xp.cumsum(hidden, axis=1)[at]
    good = (
        seen[at] & (screened > 0) & (2 * screened >= step) & (surface.nodes[ends] == hits[at]) & solid[ends]
    )
    missed = xp.maximum(abs(before[at]), abs(dot(surface.points[ends] - places, surface.normals[ends])))
    good &= (missed < allowed[step]) & (dot(normals, surface.normals[ends]) > PARALLEL)
    good &= parts.labels[starts] != parts.labels[ends]
    return _confirmed(backend, xp.column_stack([starts, ends])[good], parts)


def _confirmed(backend: Backend, crossings: Array, parts: Parts) -> Array:
    """One for each two parts that have enough of them."""
    if not len(crossings):
        return crossings
    xp, (a, b) = backend.xp, parts.labels[crossings].astype(np.int64).T
    pairs = xp.minimum(a, b) * len(parts.sizes) + xp.maximum(a, b)
    _, first, counts = xp.unique(pairs, return_index=True, return_counts=True)
    return crossings[first[counts >= LEAST_CROSSINGS]]
