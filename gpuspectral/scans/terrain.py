"""The ground, by progressive densification (Axelsson, 2000), with tolerances that come from the data.

The lowest points of a few large cells make a first surface. The lowest point of each smaller cell is added if
it is about as near that surface as most of the others are. So a book stands off a table, whose residuals are
tiny, while a hill belongs to a landscape, whose residuals are large.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from .arrays import by_cell, plan, quantile, where

CELL = 4  # voxels across the smallest cell: enough to hold a point of the ground between two scan lines
FIRST_CELLS = 40  # at least, in the first surface, so that its median is the ground's and not one roof's
PATCH = 12  # points in the plane that says whether a cell's lowest point lies on something level
LEVEL = 0.75  # the least z of such a plane's normal: 41°
STRAY = 2.5  # times the usual distance to a second neighbour, from which a lowest point is noise
SUPPORT = 8  # points of the surface in each local plane
FIRST_TOLERANCE = 3  # times the median residual
TOLERANCE = 8  # times the lower quartile of the residuals, which is the ground's even under much clutter
STEEPEST = 0.4  # of a cell's width: no tolerance is greater, whatever the others' residuals
DRIFT = 0.03  # the slope at which the ground may leave the surface where no point holds that down
CREEP = 4  # rounds at most in which the surface creeps up to a brink that its coarse planes cut off
SETTLED = 0.01  # a round that adds less than this share is the last
THINNEST = 0.6  # voxels; no tolerance is less, and the ground is no thinner
THICKNESS = 3.5  # times the ground's median height over its own lowest points: five deviations of noise
THICKEST = 2.0  # voxels
RUGGED = 0.05  # residuals' lower quartile over the cell's width: 0.03 on steep hills, 0.08 under a plant
ENDS, DEEP = 0.01, 8.0  # nor is a lid or a roof: this share is so many voxels under it, and less is over it
COVER = 0.15  # a surface in fewer of the cells is no ground either, like the feet of trees that were cut out


class Terrain(NamedTuple):
    heights: Array  # (n,) float32, over the ground or, if there is none, over the lowest surface
    thickness: float  # points nearer the surface than this are ground; 0 if the scan has no ground


def terrain_under(backend: Backend, points: Array, *, forest: bool = False) -> Terrain:
    xp = backend.xp
    order, keys = by_cell(backend, points, CELL)
    ordered = backend.take_rows(points, order)
    cell_of, keys, lowest = _lowest(backend, keys, ordered, 0)

    candidates = lowest
    if len(points) > PATCH:
        patches = backend.tree_neighbours(points, PATCH, lowest)
        if forest:  # under a canopy no plane shows, so only strays are left out
            sound = patches.squared[:, 2] <= STRAY**2 * quantile(backend, patches.squared[:, 2], 0.5)
        else:  # and elsewhere the feet of walls
            sound = backend.fit_planes(points, patches.indices).normals[:, 2] > LEVEL
        kept = where(backend, sound)
        keys, candidates = backend.take_rows(keys, kept), backend.take_rows(lowest, kept)
    if len(candidates) < SUPPORT:
        return Terrain(points[:, 2] - points[:, 2].min(), 0.0)

    levels = [candidates]
    while len(levels[-1]) >= 4 * FIRST_CELLS:
        _, keys, coarser = _lowest(backend, keys, levels[-1], len(levels))
        levels.append(coarser)
    surface, tolerance, ruggedness = _densified(backend, levels, forest)
    for _ in range(CREEP):
        planes, distances = _over(backend, surface, lowest)
        grown = lowest[(abs(planes[:, 0]) < tolerance + DRIFT * distances) | (distances == 0)]
        if len(grown) < (1 + SETTLED) * len(surface):
            break
        surface = grown

    planes, steps = backend.take_rows(planes, cell_of), ordered - backend.take_rows(lowest, cell_of)
    heights = xp.empty(len(points), np.float32)
    heights[order] = planes[:, 0] + steps[:, 2] - planes[:, 1] * steps[:, 0] - planes[:, 2] * steps[:, 1]
    return (
        _measured(backend, heights, ruggedness)
        if len(surface) > COVER * len(lowest)
        else Terrain(heights, 0.0)
    )


def terrain_through(backend: Backend, points: Array, ground: Array) -> Terrain:
    """For a ground that is known in places: a mask with at least one point."""
    heights = _over(backend, backend.take_rows(points, where(backend, ground)), points)[0][:, 0]
    return _measured(
        backend, backend.xp.where(ground, np.float32(0), heights), backend.xp.zeros((), np.float32)
    )


def _measured(backend: Backend, heights: Array, ruggedness: Array) -> Terrain:
    near = heights[abs(heights) < THICKEST]
    if not len(near):
        return Terrain(heights, 0.0)
    xp, ordered = backend.xp, backend.xp.sort(heights)
    ends = ordered[int(ENDS * len(ordered))], ordered[-1 - int(ENDS * len(ordered))]
    typical, rugged, low, high = backend.to_host(xp.stack([quantile(backend, near, 0.5), ruggedness, *ends]))
    a_top = high < THICKEST and low < -DEEP  # nothing stands on it, and the rest hangs under it
    return Terrain(
        heights, 0.0 if rugged > RUGGED or a_top else float(np.clip(THICKNESS * typical, THINNEST, THICKEST))
    )


def _lowest(backend: Backend, keys: Array, points: Array, level: int) -> tuple[Array, Array, Array]:
    """For points sorted by key: each one's cell, 2^level cells wide, and each cell's key and lowest point."""
    cell_of, starts = backend.runs(keys, 3 * level)
    lowest = backend.least_of_groups(cell_of, len(starts) - 1, points[:, 2])
    return cell_of, backend.take_rows(keys, lowest), backend.take_rows(points, lowest)


def _densified(backend: Backend, levels: list[Array], forest: bool) -> tuple[Array, Array, Array]:
    """The finest level's points that are ground, its tolerance, and the ruggedness of the smoothest level."""
    xp, first = backend.xp, levels.pop()
    residuals = abs(first[:, 2] - quantile(backend, first[:, 2], 0.5))
    tolerance = xp.maximum(FIRST_TOLERANCE * quantile(backend, residuals, 0.5), THINNEST)
    surface = _not_overhanging(backend, first) if forest else first[residuals <= tolerance]
    ruggedness = quantile(backend, residuals, 0.25) / (CELL * 2 ** len(levels))
    while levels:
        finer = levels.pop()
        width, known = CELL * 2 ** len(levels), len(surface) / len(finer)
        planes, distances = _over(backend, surface, finer)
        residuals = abs(planes[:, 0]) * (distances > 0)
        usual = quantile(backend, residuals, known + (1 - known) / 4)
        tolerance = xp.clip(TOLERANCE * usual, THINNEST, STEEPEST * width)
        surface, ruggedness = (
            finer[residuals < tolerance + DRIFT * distances],
            xp.minimum(ruggedness, usual / width),
        )
    return surface, xp.minimum(tolerance, STEEPEST * CELL), ruggedness


def _not_overhanging(backend: Backend, first: Array) -> Array:
    """Most cells of a forest may show only crowns. Those rise at over 45° from other cells' lowest points."""
    steps = first[:, None] - first
    steep = steps[..., 2] > backend.xp.hypot(steps[..., 0], steps[..., 1])
    return first[steep.astype(np.float32).sum(axis=1) <= 1]  # one may be a stray under the ground


def _over(backend: Backend, surface: Array, places: Array) -> tuple[Array, Array]:
    """The surface's plane under each place, and the horizontal distance to its nearest point."""
    nearest = backend.tree_neighbours(
        plan(backend, surface), min(SUPPORT, len(surface)), plan(backend, places)
    )
    return backend.terrain_planes(surface, places, nearest), backend.xp.sqrt(nearest.squared[:, 0])
