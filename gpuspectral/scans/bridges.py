"""Parts of one object that a scan leaves unconnected. A bridge is a pair of nodes, one in each part.

Each function gives a (bridges, 2) array on the host. Lengths are in voxels.
"""

import numpy as np

from ..backends.interface import Array, Backend, Level
from .arrays import dot, group_keys, nearest_among, unit, where
from .operations.rules import SHEET
from .parts import Parts
from .sample import SCRAMBLE
from .surface import ISOLATED, Surface

RIM = 3  # the depth of a vessel's rim, and the most by which the tops of its inside and outside differ

SCRAP = 100  # nodes; a smaller part may be a piece of something, like a car's seat or a chimney
TOUCHING = 1.5  # the gap between a scrap on the ground and its host, at most
FLOATING = 4  # the height over the ground from which a scrap does not stand on it
HANGING = 10  # the gap between such a scrap and its host, at most
SQUASH = 0.2  # heights shrink by this in those gaps, since the pieces of a thing lie over one another
NEIGHBOURS = 16  # among which a host is sought

EDGE = 0.5  # between a node and the mean of its neighbours, from which it lies on an edge
STEP, STEPS = 4, 8  # a plane is followed so far at a time, this many times
NEAR = 2  # from a line of sight or a plane, within which a node is on it
FLUSH = 0.7  # the mean step between where a face goes behind something and where it comes out
LEAST_CROSSINGS = 4  # between two parts; fewer are chance, as among the goods on a shelf

NONE = np.zeros((0, 2), np.int32)


def over_rims(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """The inside of a cup or a bowl belongs with the outside that rises to the same rim."""
    inside = backend.from_host(parts.hollow)[parts.labels]
    at_rim = surface.points[:, 2] > backend.from_host(parts.tops - RIM)[parts.labels]
    starts, targets = where(backend, at_rim & inside), where(backend, at_rim & ~inside)
    if not len(starts) or not len(targets):
        return NONE
    nearest = nearest_among(backend, surface.points, targets, starts)
    own, other, gaps, bridges = _shortest(backend, parts, starts, *nearest)
    behind = ((parts.centres[other] - parts.centres[own]) * parts.normals[other])[:, :2].sum(axis=1) > 0
    return bridges[behind & (gaps < ISOLATED) & (abs(parts.tops[own] - parts.tops[other]) < RIM)]


def to_hosts(backend: Backend, surface: Surface, parts: Parts) -> np.ndarray:
    """A scrap belongs to the nearest part of twice its size or more, if it touches that or hangs in the air.

    One node of a part stands for all of those in a cell of two voxels, so that the search reaches far.
    """
    xp, take = backend.xp, backend.take_rows
    points, keys = backend.to_voxels(surface.points, np.zeros(3), np.diag([1, 1, SQUASH]) / 2)
    cells = group_keys(backend, keys * SCRAMBLE + parts.labels.astype(np.uint64))
    nodes = xp.sort(backend.least_of_groups(cells.labels, cells.count, surface.roughness))
    sizes = backend.from_host((parts.sizes * ~parts.ground).astype(np.float32))[take(parts.labels, nodes)]
    scraps = where(backend, (sizes > 0) & (sizes < SCRAP))
    if not len(scraps):
        return NONE
    points, starts = take(points, nodes), take(nodes, scraps)
    indices, squared = backend.tree_neighbours(points, min(NEIGHBOURS, len(nodes)), take(points, scraps))
    squared = xp.where(sizes[indices] >= 2 * sizes[scraps][:, None], 4 * squared, np.float32(np.inf))
    ends = nodes[indices[xp.arange(len(scraps)), squared.argmin(axis=1)]]
    own, _, gaps, bridges = _shortest(backend, parts, starts, ends, squared.min(axis=1))
    return bridges[gaps < np.where(parts.bottoms[own] > FLOATING, HANGING, TOUCHING)]


def behind_things(backend: Backend, surface: Surface, parts: Parts, scan: Array, sensor: Array) -> np.ndarray:
    """A face that goes behind something, and comes out again in the same plane, is one face.

    `scan` is every node, since ground that is seen through a gap shows that the gap is real.
    """
    xp, take = backend.xp, backend.take_rows
    graph = surface.graph.with_weights(xp.ones(surface.graph.entries, np.float32))
    degrees = backend.row_sums(graph)
    away = backend.laplacian_product(Level(graph, degrees, degrees), surface.points)
    away /= xp.maximum(degrees, 1)[:, None]
    away -= surface.normals * dot(away, surface.normals)[:, None]
    starts = where(backend, (surface.roughness < SHEET) & (dot(away, away) > EDGE**2))
    if not len(starts):
        return NONE
    places, normals, onward = (take(each, starts) for each in (surface.points, surface.normals, away))
    hits = _reappearances(backend, scan - sensor, places - sensor, normals, unit(backend, onward))
    ends = xp.searchsorted(surface.nodes[:-1], hits).astype(np.int32)
    crossing = (take(surface.nodes, ends) == hits) & (take(parts.labels, starts) != take(parts.labels, ends))
    pairs = xp.column_stack([starts, ends])[crossing].ravel()
    if not len(pairs):
        return NONE
    facts = (take(each, pairs) for each in (parts.labels, surface.roughness, surface.points, surface.normals))
    return _flush(backend.to_host(xp.column_stack([pairs, *facts])).reshape(-1, 2, 9), parts.hollow)


def _reappearances(backend: Backend, scan: Array, starts: Array, normals: Array, onward: Array) -> Array:
    """For each start, the node where its plane comes out from behind something, or −1. The sensor is at 0.

    At each step along the plane, a node that is seen before it is a screen. The first node seen that is no
    screen is the answer, if it lies on the plane and screens showed at half of the earlier steps or more.
    """
    xp = backend.xp
    travelled = backend.from_host(np.arange(1, STEPS + 1, dtype=np.float32) * STEP)
    rays = starts[:, None] + onward[:, None] * travelled[:, None]
    hits, squared = backend.tree_neighbours(unit(backend, scan), 1, unit(backend, rays).reshape(-1, 3))
    seen = squared.reshape(-1, STEPS) * dot(rays, rays) < NEAR**2
    places = backend.take_rows(scan, hits.ravel()).reshape(rays.shape)
    before = dot(places - starts[:, None], normals[:, None])
    screen = seen & (before > NEAR)
    step = (seen & ~screen).argmax(axis=1)
    at = xp.arange(len(starts)) * STEPS + step
    screens = screen.cumsum(axis=1).ravel()[at]
    found = (seen & (abs(before) <= NEAR)).ravel()[at] & (screens > 0) & (2 * screens >= step)
    return xp.where(found, hits.ravel()[at], np.int32(-1))


def _flush(crossings: np.ndarray, hollow: np.ndarray) -> np.ndarray:
    """Checks them from the far end too. Each end is a node, its label, roughness, place and normal."""
    pairs, labels = crossings[..., 0].astype(np.int32), crossings[..., 1].astype(int)
    back, (near, far) = crossings[:, 0, 3:6] - crossings[:, 1, 3:6], crossings[..., 6:].swapaxes(0, 1)
    good = (abs(dot(back, far)) < NEAR) & (crossings[:, 1, 2] < SHEET) & ~hollow[labels].any(axis=1)
    steps = dot(back, near + far) / 2 * np.sign(labels[:, 0] - labels[:, 1])
    names = np.sort(labels[good]) @ [len(hollow), 1]
    _, first, face_of, counts = np.unique(names, return_index=True, return_inverse=True, return_counts=True)
    level = abs(np.bincount(face_of, steps[good])) < FLUSH * counts
    return pairs[good][first[level & (counts >= LEAST_CROSSINGS)]]


def _shortest(
    backend: Backend, parts: Parts, starts: Array, ends: Array, squared: Array
) -> tuple[np.ndarray, ...]:
    """The shortest of these pairs from each part: that part, the other, the length, and the pair."""
    best = backend.least_of_groups(backend.take_rows(parts.labels, starts), len(parts.sizes), squared)
    columns = best, starts[best], ends[best], parts.labels[ends[best]], squared[best]
    table = backend.to_host(backend.xp.column_stack(columns))
    own = np.flatnonzero(table[:, 0] >= 0)
    return own, table[own, 3].astype(int), np.sqrt(table[own, 4]), table[own, 1:3].astype(np.int32)
