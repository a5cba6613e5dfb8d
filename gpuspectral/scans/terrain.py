"""The ground, with tolerances that come from the data.

The lowest points of a few large cells make a first surface. The lowest point of each smaller cell is added if
it is about as near that surface as most of the others are. So a book stands off a table, whose residuals are
tiny, while a hill belongs to a landscape, whose residuals are large. `Backend.settle_terrain` has the rules.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.terrain import CELL, HEIGHT_BIN, HEIGHT_BINS, SUPPORT, THINNEST
from .arrays import cells_of, plan, where

PATCH = 12  # points in the plane that says whether a cell's lowest point lies on something level
THICKNESS = 3.5  # times the ground's median height over its own lowest points: five deviations of noise
THICKEST = 2.0  # voxels
RUGGED = 0.05  # residuals' lower quartile over the cell's width: 0.03 on steep hills, 0.08 under a plant
ENDS = 0.01  # nor is a lid or a roof: this share is far under it, and less is over it
COVER = 0.15  # a surface in fewer of the cells is no ground either, like the feet of trees that were cut out


class Terrain(NamedTuple):
    heights: Array  # (n,) float32, over the ground or, if there is none, over the lowest surface
    thickness: float  # points nearer the surface than this are ground; 0 if the scan has no ground


def terrain_under(backend: Backend, points: Array, *, forest: bool = False) -> Terrain:
    settled = None
    if len(points) > PATCH:
        cells = cells_of(backend, points, CELL, points[:, 2])
        patches = backend.tree_neighbours(points, PATCH, backend.take_rows(points, cells.chosen))
        normals = None if forest else backend.fit_planes(points, patches.indices).normals
        settled = backend.settle_terrain(points, cells, patches, normals)
    if settled is None:
        return Terrain(points[:, 2] - points[:, 2].min(), 0.0)
    heights, ruggedness, cover = settled
    return Terrain(heights, _thickness(backend, heights) if ruggedness <= RUGGED and cover > COVER else 0.0)


def terrain_through(backend: Backend, points: Array, ground: Array) -> Terrain:
    """For a ground that is known in places: a mask with at least one point."""
    known = backend.take_rows(points, where(backend, ground))
    nearest = backend.tree_neighbours(plan(backend, known), min(SUPPORT, len(known)), plan(backend, points))
    heights = backend.xp.where(ground, np.float32(0), backend.terrain_planes(known, points, nearest)[:, 0])
    return Terrain(heights, _thickness(backend, heights))


def _thickness(backend: Backend, heights: Array) -> float:
    counts = backend.to_host(backend.count_heights(heights)).astype(int)
    starts = (np.arange(len(counts)) - 1 - HEIGHT_BINS // 2) * HEIGHT_BIN
    near = np.cumsum(counts * (abs(starts + HEIGHT_BIN / 2) < THICKEST))
    a_top = counts[starts >= THICKEST].sum() <= ENDS * len(heights) < counts[0]
    if a_top or not near[-1]:
        return 0.0
    return float(np.clip(THICKNESS * starts[np.searchsorted(near, near[-1] / 2)], THINNEST, THICKEST))
