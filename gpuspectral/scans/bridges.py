"""Parts of one object that a scan leaves unconnected. A bridge is a pair of nodes, one in each part.

Each function gives a (bridges, 2) array on the host.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.sides import DRIFT, OFF_PLANE, Sightings
from .arrays import dot, where
from .parts import Parts
from .surface import Surface

RIM = 3.0  # voxels under a part's top, and the most by which the tops of an inside and its outside differ
RIM_GAP = 8.0  # voxels of a rim that a sensor misses, where it grazes the wall

SCRAP = 50  # nodes; a smaller part may be a piece of something, like a car's seat
LOW, LOW_SCRAP = (
    2.5,
    150,
)  # the same for a sliver within so many voxels of the ground, like a ball's underside
POROUS = 0.5  # and so may a part of any size with this mean roughness: foliage, or spray
GRAZING, FLAT = 0.25, 0.9  # or a face within 15° of the line of sight, with a mean normal this long
HOST = 4  # times the piece's size, at least, is the part that it belongs to
TOUCHING = 1.5  # voxels between them at most,
HOST_GAP = 5.0  # or this many if the piece floats or was grazed
FLOATING = 4.0  # voxels over the ground
RAGGED = 0.15  # a part with less of its nodes on clean planes has no faces
HIGH = 12.0  # voxels over the ground, which is above the cars in a street

SMOOTH = 0.3  # the roughest point whose plane is worth following
PARALLEL = 0.95  # the cosine between the normals where it goes behind something and where it comes out
LEAST_CROSSINGS = 4  # between two parts; fewer are chance

NONE = np.zeros((0, 2), np.int32)


def over_rims(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """The inside of a cup or a bowl belongs with the outside that rises to the same rim."""
    if not parts.hollow.any():
        return NONE
    on_rim = surface.points[:, 2] > backend.from_host(parts.tops - RIM)[parts.labels]
    inside = backend.from_host(parts.hollow)[parts.labels]
    own, other, gaps, bridges = _closest(backend, surface, parts, on_rim & inside, on_rim & ~inside)
    behind = ((parts.centres[other] - parts.centres[own]) * parts.normals[other])[:, :2].sum(axis=1) > 0
    return bridges[behind & (gaps < RIM_GAP) & (abs(parts.tops[own] - parts.tops[other]) < RIM)]


def to_hosts(backend: Backend, surface: Surface, parts: Parts, sensor: np.ndarray | None) -> np.ndarray:
    """A scrap, a wisp in the air, or a face that was seen edge on belongs to the larger thing beside it."""
    sizes, floating, porous = parts.sizes, parts.bottoms > FLOATING, parts.roughness > POROUS
    rays = parts.centres - (0 if sensor is None else sensor)
    grazed = (dot(rays, parts.normals) ** 2 < GRAZING**2 * dot(rays, rays)) & (sensor is not None)
    grazed &= dot(parts.normals, parts.normals) > FLAT**2
    scrap = sizes < np.where(parts.heights < LOW, LOW_SCRAP, SCRAP)
    loose = scrap | ((grazed | (porous & floating)) & (HOST * sizes < sizes.max()))
    if not loose.any():
        return NONE
    pieces = backend.from_host(loose)[parts.labels]
    own, host, gaps, bridges = _closest(backend, surface, parts, pieces, ~pieces)
    fits = (sizes[host] >= HOST * sizes[own]) & (scrap[own] | grazed[own] | porous[host])
    return bridges[fits & (gaps < np.where((floating | grazed)[own], HOST_GAP, TOUCHING))]


def through_foliage(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """Nothing rests on leaves: a ragged part high in the air belongs with the lower one it meets most."""
    ragged = parts.clean < RAGGED
    hanging = ragged & (parts.bottoms > HIGH)
    if not hanging.any():
        return NONE
    graph, groups = surface.graph, backend.group(parts.labels, len(hanging))
    contacts = backend.contract(graph.with_weights(backend.xp.ones(graph.entries, np.float32)), groups)
    table = (
        backend.entry_rows(contacts),
        contacts.indices,
        contacts.weights,
        groups.members[groups.starts[:-1]],
    )
    own, other, edges, members = map(backend.to_host, table)
    able = np.flatnonzero(hanging[own] & ragged[other] & (parts.bottoms[other] < parts.bottoms[own]))
    able = able[np.argsort(-edges[able], kind="stable")]
    best = able[np.unique(own[able], return_index=True)[1]]
    return members[np.c_[own[best], other[best]]]


def behind_things(
    backend: Backend, surface: Surface, parts: Parts, scan: Array, sensor: np.ndarray
) -> np.ndarray:
    """A face that goes behind something, and comes out again in the same plane, is one face.

    `scan` is every node, since ground that is seen through a gap shows that the gap is real.
    """
    xp, take = backend.xp, backend.take_rows
    onward = backend.off_edges(surface.points, surface.normals, surface.graph)
    starts = where(backend, (surface.roughness < SMOOTH) & (dot(onward, onward) > 0))
    if not len(starts):
        return NONE
    places, normals, onward = (take(each, starts) for each in (surface.points, surface.normals, onward))
    seen = backend.tree_neighbours(
        backend.sight_lines(scan, None, sensor), 1, backend.sight_lines(places, onward, sensor)
    )
    hits = backend.reappearances(scan, Sightings(places, normals, onward, seen), sensor)
    ends = xp.minimum(xp.searchsorted(surface.nodes, hits), len(surface.nodes) - 1).astype(np.int32)
    crossing = (take(surface.nodes, ends) == hits) & (take(parts.labels, starts) != take(parts.labels, ends))
    pairs = xp.column_stack([starts, ends])[crossing]
    if not len(pairs):
        return NONE

    # These are few, so the host checks them from the far end too.
    facts = xp.column_stack([surface.points, surface.normals, surface.roughness])
    labels, facts, pairs = (backend.to_host(each) for each in (parts.labels[pairs], facts[pairs], pairs))
    back, normals = facts[:, 0, :3] - facts[:, 1, :3], facts[..., 3:6]
    good = (
        (dot(normals[:, 0], normals[:, 1]) > PARALLEL)
        & (facts[:, 1, 6] < SMOOTH)
        & ~parts.hollow[labels].any(axis=1)
    )
    good &= abs(dot(back, normals[:, 1])) < OFF_PLANE + DRIFT * np.sqrt(dot(back, back))
    _, first, counts = np.unique(np.sort(labels[good]), axis=0, return_index=True, return_counts=True)
    return pairs[good][first[counts >= LEAST_CROSSINGS]]


class _Closest(NamedTuple):
    own: np.ndarray  # each part that has a source
    other: np.ndarray  # the part of the target that is closest to one of them
    gaps: np.ndarray
    bridges: np.ndarray


def _closest(backend: Backend, surface: Surface, parts: Parts, sources: Array, targets: Array) -> _Closest:
    """For two masks of nodes."""
    xp, take, sources, targets = (
        backend.xp,
        backend.take_rows,
        where(backend, sources),
        where(backend, targets),
    )
    if not (len(sources) and len(targets)):
        return _Closest(NONE[:, 0], NONE[:, 0], np.zeros(0), NONE)
    indices, squared = backend.tree_neighbours(
        take(surface.points, targets), 1, take(surface.points, sources)
    )
    across = take(targets, indices.ravel())
    best = backend.least_of_groups(take(parts.labels, sources), len(parts.sizes), squared.ravel())
    rows = xp.column_stack([sources, across, take(parts.labels, across), squared.view(np.int32)])
    table = backend.to_host(xp.column_stack([take(rows, xp.maximum(best, 0)), best]))
    own = np.flatnonzero(table[:, 4] >= 0)
    return _Closest(own, table[own, 2], np.sqrt(table[own, 3].view(np.float32)), table[own, :2])
