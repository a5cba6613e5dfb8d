"""Parts of one object that a scan leaves unconnected. A bridge is a pair of nodes, one in each part.

Each function gives a (bridges, 2) array on the host.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.sides import DRIFT, OFF_PLANE, Sightings
from .arrays import dot, where
from .parts import SCRAP, Parts
from .surface import Surface

RIM = 3.0  # voxels under a part's top, and the most by which the tops of an inside and its outside differ
GRAZED_GAP = 8.0  # voxels that a sensor misses where it grazes a face, such as the wall at a rim

LOW = 2.5  # voxels from the ground, within which a sliver like a ball's underside is a scrap
LOW_SCRAP = 150  # nodes in such a sliver
# A face is loose too if it lies within 15° of the line of sight, and its mean normal is FLAT long.
GRAZING, FLAT = 0.25, 0.9
HOST = 4  # times the piece's size, at least, is the part that it belongs to
TOUCHING = 1.5  # voxels between them at most,
HOST_GAP = 5.0  # or this many if the piece floats

LEG_LENGTH, LEG_GIRTH = 8.0, 12.0  # voxels: a leg is at least so long, and at most so far round
ROUND = 0.35  # its least roughness; a sliver of a face that is partly hidden has less
DWARFED = 20  # times a wisp's size, at least, is its crown; a person beside a tree is larger than that
NEAR = 3.0  # voxels from a leg to what it carries, or from a wisp on the ground to its crown
ADRIFT = 0.2  # of its height over the ground, from a wisp in the air to its crown

SMOOTH = 0.3  # the roughest point whose plane is worth following
PARALLEL = 0.95  # the cosine between the normals where it goes behind something and where it comes out
FLUSH = 0.7  # voxels of step between the two, in the mean, where the normals' noise cancels
LEAST_CROSSINGS = 4  # between two parts; fewer are chance, as among the goods on a shelf

NONE = np.zeros((0, 2), np.int32)


def over_rims(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """The inside of a cup or a bowl belongs with the outside that rises to the same rim."""
    tops, centres, normals = parts.measures.tops, parts.measures.centres, parts.measures.normals
    own, other, gaps, bridges = _closest(backend, surface, parts, parts.hollow, tops - RIM)
    behind = ((centres[other] - centres[own]) * normals[other])[:, :2].sum(axis=1) > 0
    return bridges[behind & (gaps < GRAZED_GAP) & (abs(tops[own] - tops[other]) < RIM)]


def to_hosts(backend: Backend, surface: Surface, parts: Parts, sensor: np.ndarray | None) -> np.ndarray:
    """A scrap, or a face that was seen edge on, belongs to the larger thing beside it."""
    sizes, normals = parts.measures.sizes, parts.measures.normals
    rays = parts.measures.centres - (0 if sensor is None else sensor)
    grazed = (dot(rays, normals) ** 2 < GRAZING**2 * dot(rays, rays)) & (sensor is not None)
    grazed &= dot(normals, normals) > FLAT**2
    loose = (grazed | (sizes < np.where(parts.measures.heights < LOW, LOW_SCRAP, SCRAP))) & (
        HOST * sizes <= sizes.max()
    )
    own, host, gaps, bridges = _closest(backend, surface, parts, loose)
    near = gaps < np.select([grazed, parts.floating], [GRAZED_GAP, HOST_GAP], TOUCHING)[own]
    return bridges[near & (sizes[host] >= HOST * sizes[own])]


def to_bodies(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """A leg or a trunk belongs to what it carries, and a wisp to the far larger crown beside it."""
    each, sizes = parts.measures, parts.measures.sizes
    lengths = each.summits - each.bottoms
    leg = (lengths > LEG_LENGTH) & (sizes < LEG_GIRTH * lengths) & (HOST * sizes <= sizes.max())
    leg &= each.roughness > ROUND
    wisp = parts.wispy & (DWARFED * sizes <= sizes[parts.diffuse].max(initial=0))
    floors = np.where(leg & ~(wisp & parts.floating), each.tops - RIM, -np.inf)
    own, body, gaps, bridges = _closest(backend, surface, parts, leg | wisp, floors)
    carries = leg[own] & (sizes[body] >= HOST * sizes[own]) & (gaps < NEAR)
    trails = wisp[own] & parts.diffuse[body] & (sizes[body] >= DWARFED * sizes[own])
    return bridges[carries | (trails & (gaps < NEAR + ADRIFT * each.bottoms[own]))]


def behind_things(
    backend: Backend, surface: Surface, parts: Parts, scan: Array, sensor: np.ndarray
) -> np.ndarray:
    """A face that goes behind something, and comes out again in the same plane, is one face.

    `scan` is every node, since ground that is seen through a gap shows that the gap is real.
    """
    xp, take = backend.xp, backend.take_rows
    onward = backend.off_edges(surface.points, surface.normals, surface.graph)
    starts = where(backend, (surface.roughness < SMOOTH) & onward.any(axis=1))
    if not len(starts):
        return NONE
    places, normals, onward = (take(each, starts) for each in (surface.points, surface.normals, onward))
    seen = backend.tree_neighbours(
        backend.sight_lines(scan, None, sensor), 1, backend.sight_lines(places, onward, sensor)
    )
    hits = backend.reappearances(scan, Sightings(places, normals, onward, seen), sensor)
    ends = xp.searchsorted(surface.nodes[:-1], hits).astype(np.int32)
    crossing = (take(surface.nodes, ends) == hits) & (take(parts.labels, starts) != take(parts.labels, ends))
    pairs = xp.column_stack([starts, ends])[crossing].ravel()
    if not len(pairs):
        return NONE
    facts = (take(each, pairs) for each in (parts.labels, surface.roughness, surface.points, surface.normals))
    return _flush(backend.to_host(xp.column_stack([pairs, *facts])).reshape(-1, 2, 9), parts.hollow)


def _flush(crossings: np.ndarray, hollow: np.ndarray) -> np.ndarray:
    """Checks them from the far end too. Each end is a node, its label, roughness, place and normal."""
    pairs, labels = crossings[..., 0].astype(np.int32), crossings[..., 1].astype(int)
    back, (near, far) = crossings[:, 0, 3:6] - crossings[:, 1, 3:6], crossings[..., 6:].swapaxes(0, 1)
    good = (dot(near, far) > PARALLEL) & (crossings[:, 1, 2] < SMOOTH) & ~hollow[labels].any(axis=1)
    good &= abs(dot(back, far)) < OFF_PLANE + DRIFT * np.sqrt(dot(back, back))
    steps = dot(back, near + far) / 2 * np.sign(labels[:, 0] - labels[:, 1])
    names = np.sort(labels[good]) @ [len(hollow), 1]
    _, first, face_of, counts = np.unique(names, return_index=True, return_inverse=True, return_counts=True)
    level = abs(np.bincount(face_of, steps[good])) < FLUSH * counts
    return pairs[good][first[level & (counts >= LEAST_CROSSINGS)]]


class _Closest(NamedTuple):
    own: np.ndarray  # each piece
    other: np.ndarray  # the part that is closest to it, and is no piece
    gaps: np.ndarray
    bridges: np.ndarray


def _closest(
    backend: Backend, surface: Surface, parts: Parts, pieces: np.ndarray, floors: np.ndarray | float = -np.inf
) -> _Closest:
    """`pieces` is a mask of the parts. Only nodes over their part's floor count."""
    if not pieces.any():
        return _Closest(NONE[:, 0], NONE[:, 0], np.zeros(0), NONE)
    table = backend.closest_pairs(
        surface.points, parts.labels, pieces, np.full(len(pieces), floors, np.float32)
    )
    own = np.flatnonzero(table[:, 0] >= 0)
    return _Closest(own, table[own, 2].astype(int), table[own, 3], table[own, :2].astype(np.int32))
