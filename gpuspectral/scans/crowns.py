"""Foliage, steam and spray have no faces, so their creases and gaps are chance. They go by their outline.

Seen from above, such matter is one crown for each top that stands clear of the others. So a row of trees
comes apart, while a hedge or a plume does not. `Backend.watershed` has the rules.
"""

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.merging import Merges
from .arrays import cells_of, plan, where
from .parts import TALL, Parts

PROMINENCE = 0.08  # of its height, by which a crown's top stands over the pass to any other
SIDELONG = 0.25  # the same where a sensor is known, whose shadows and field of view notch the canopy
CELL_SHARE = 0.06  # of the canopy's height is a cell's width, so that a narrower crevice is no valley
LEAST_CELL = 2.0  # voxels, or cells would be empty by chance
AROUND = 8  # cells that may be a cell's neighbours: those that touch it, or more distant ones at an edge


def crown_tops(backend: Backend, points: Array, heights: Array, parts: Parts, seen: bool) -> Array | None:
    """For each node, the int32 node at the top of its crown, or −1; None if there are no crowns."""
    if not parts.diffuse.any():
        return None
    xp, take = backend.xp, backend.take_rows
    aloft = parts.wispy & parts.floating & (parts.measures.summits > TALL)
    nodes = where(backend, backend.from_host(parts.diffuse | aloft)[parts.labels])
    places = take(points, nodes)
    canopy = np.average(parts.measures.summits, weights=parts.measures.sizes * parts.diffuse)
    width = max(LEAST_CELL, CELL_SHARE * float(canopy))
    cells = cells_of(backend, places, width, -places[:, 2])
    if len(cells.chosen) <= AROUND:
        return None
    leafy = xp.zeros(len(cells.chosen), np.int32)
    xp.maximum.at(
        leafy, cells.cell_of, backend.from_host(parts.diffuse.astype(np.int32))[take(parts.labels, nodes)]
    )
    peaks, places = take(nodes, cells.chosen), take(places, cells.chosen)
    around = backend.tree_neighbours(plan(backend, places), AROUND)
    highest = backend.watershed(
        places, take(heights, peaks), around, leafy, width, SIDELONG if seen else PROMINENCE
    )
    tops = xp.full(len(points), -1, np.int32)
    tops[nodes] = take(xp.where(highest < 0, highest, peaks[highest]), cells.cell_of)
    return tops


def grafted(backend: Backend, merges: Merges, undone: Array, tops: Array) -> Merges:
    """The tree in which each crown is one firm branch, led by its top. Finer levels within it stay."""
    xp, every = backend.xp, backend.xp.arange(len(tops), dtype=np.int32)
    leaves_crown = undone | (merges.parent == every) | (backend.take_rows(tops, merges.parent) != tops)
    moved = (tops >= 0) & (leaves_crown | (tops == every))
    return merges._replace(parent=xp.where(moved, tops, merges.parent), other_mass=merges.other_mass * ~moved)
