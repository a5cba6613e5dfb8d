"""The ground, by the simple morphological filter (SMRF; Pingel, Clarke and McBride, 2013).

The lowest point of each cell makes a surface. Openings of ever greater radius cut off what stands on it, and
the cells that they spare are the bare ground. SMRF must spare anything flatter than a hill, which a book is.
So of those cells, the ones that lie over the ground's usual level stay only if a slope leads down from them.
Lengths are in voxels.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from .arrays import median
from .operations import operations
from .raster import filled, lowest, raster_of, sampled

PIT = 4  # cells' widths; a return that lies so far under those around it is an outlier
SLOPE = 1 / 3  # an opening marks an object where it cuts deeper than this times its radius
RADII = 8  # cells; wider openings are made on a grid of half the resolution
WIDEST = 32  # the greatest radius
REACH = 128  # the width of the window in which the ground has a usual level
LEVELLINGS = 3  # rounds of finding that level, each without the cells that were far from the last
DEVIATIONS = 2  # times the median distance from the usual level, within which a cell is on it
NOISE = 0.7  # what that distance may be in any case
FEWEST = 4  # cells in that window, or they hold only outliers
STEP = 1.5  # between two cells; a slope has none so high
REGROWTH, BRINK = 3, 0.2  # the openings cut a cliff's brink, so the ground regrows by so many steps this high

THINNEST, THICKEST = 0.3, 2  # the limits of the ground's thickness
LAYERS = 64  # the ground is so many times thinner than the scene is high, unless that is over twice the least
SCATTER = 5  # and so many times thicker than the mean height of its nodes over its lowest, as in grass

RAGGED = 0.5  # the share of the cells that lie near an edge, from which a scan may consist of cut-out things
ROUGH = 1 / 11  # of a cell's width; the most that half of the ground's cells bulge in such a scan
ROUGHEST = 0.5  # and the most that they bulge in the mean in any scan; a quarry has 0.3
COVER = 1 / 16  # of the cells; a surface in fewer is no ground, like the feet of trees that were cut out


class Terrain(NamedTuple):
    heights: Array  # (n,) float32, over the ground or, if there is none, over the lowest node
    thickness: float  # of level ground; 0 if the scan has none


def no_terrain(points: Array) -> tuple[Terrain, Array]:
    heights = points[:, 2] - points[:, 2].min()
    return Terrain(heights, 0.0), heights < 0


def terrain_under(
    backend: Backend, points: Array, height: float, known: Array | None
) -> tuple[Terrain, Array]:
    """The terrain of a scene of this height, and a mask of the nodes on it. `known` marks some of those."""
    xp, ndimage, raster, z = backend.xp, backend.ndimage, raster_of(backend, points), points[:, 2].copy()
    floor = lowest(backend, raster, z if known is None else xp.where(known, z, np.float32(np.inf)))
    held = floor < np.inf
    bare = _bare(backend, floor, raster.width) if known is None else held
    surface = filled(backend, floor, bare)
    heights = z - sampled(backend, raster, surface)
    # On a slope, a cell's points lie above its lowest.
    smooth = ndimage.uniform_filter(surface, 3, mode="nearest")
    rise = sampled(backend, raster, xp.hypot(*xp.gradient(smooth)))

    over = heights - rise
    low = over < THICKEST
    clear = bare & (lowest(backend, raster, xp.where(low, np.float32(np.inf), over)) > 2 * THICKEST)
    if known is None and not _is_ground(backend, smooth / raster.width, held, bare, clear):
        return no_terrain(points)
    counted = (low & clear.ravel()[raster.cells]).astype(np.float32)
    scatter = float((xp.maximum(over, 0) * counted).sum() / (counted.sum() + 1))
    thickness = min(max(THINNEST, min(height / LAYERS, 2 * THINNEST), SCATTER * scatter), float(THICKEST))
    ground = (heights < thickness + rise) & (heights > -1 - thickness - rise)
    return Terrain(heights, thickness), ground if known is None else ground | known


def _is_ground(backend: Backend, surface: Array, held: Array, bare: Array, clear: Array) -> bool:
    """Every scan has a lowest surface. That of a plant, a hedge or roofs is rough, or has no room over it.

    `clear` marks the bare cells in which nothing rises from the ground.
    """
    xp, ndimage = backend.xp, backend.ndimage
    inland = ndimage.minimum_filter(ndimage.maximum_filter(held.astype(np.float32), 5), 13) > 0
    bulges = abs(surface - ndimage.uniform_filter(surface, 7, mode="nearest")) * bare
    layers = xp.stack([held, bare, held & ~inland, clear, bulges > ROUGH, bulges * inland]).astype(np.float32)
    cells, bare, edge, clear, rough, bulge = backend.to_host(layers.reshape(6, -1).sum(axis=1))
    cut_out = edge > RAGGED * cells and (2 * rough > bare or 2 * clear < bare)
    return bool(bare > COVER * cells and bulge < ROUGHEST * bare and not cut_out)


def _bare(backend: Backend, floor: Array, width: float) -> Array:
    """A mask of the cells whose lowest point is on the ground. Empty cells are infinite."""
    xp, ndimage, held, inf = backend.xp, backend.ndimage, floor < np.inf, np.float32(np.inf)
    # A pit is alone: in a lane between two roofs, the third lowest of the cells around is as low.
    brim = ndimage.grey_closing(filled(backend, floor, held), 3, mode="nearest")
    held &= floor >= xp.minimum(brim, ndimage.rank_filter(floor, 2, 5)) - PIT * width
    floor = xp.where(held, floor, inf)
    spared = held & (floor <= _ceiling(backend, filled(backend, floor, held), width, 1))

    # A slope may lead across the empty cells between two lines of a scan, unless they hide a step.
    lows, highs = xp.where(spared, floor, inf), xp.where(spared, floor, -inf)
    least = ndimage.minimum_filter(lows, 3)
    level = ndimage.maximum_filter(highs, 5) < ndimage.minimum_filter(least, 3) + 2 * STEP
    sloping = xp.where(held, spared & (floor < least + STEP), level & (least < inf))
    (slopes, count), low = ndimage.label(sloping, np.ones((3, 3))), _usual(backend, floor, spared, width)
    leads_down = xp.zeros(count + 1, bool)
    leads_down[slopes * low] = True
    bare = low | (spared & sloping & leads_down[slopes])
    for _ in range(REGROWTH):
        bare = floor <= ndimage.maximum_filter(xp.where(bare, floor, -inf), 3) + BRINK
    return bare


def _ceiling(backend: Backend, surface: Array, width: float, first: int) -> Array:
    """The height over which the openings from the `first` radius on take a cell's point for an object's."""
    last, (rows, columns) = min(RADII, max(int(WIDEST / width), 1)), surface.shape
    ceiling, surface = operations(backend).openings(surface, first, last, SLOPE * width)
    if RADII * width >= WIDEST:
        return ceiling
    coarse = _ceiling(backend, surface[::2, ::2].copy(), 2 * width, RADII // 2 + 1)
    return backend.xp.minimum(ceiling, coarse.repeat(2, axis=0).repeat(2, axis=1)[:rows, :columns])


def _usual(backend: Backend, floor: Array, cells: Array, width: float) -> Array:
    """Those of the cells that are not far over the level of most around them (Kraus and Pfeifer, 1998)."""
    xp, usual, window = backend.xp, cells, int(REACH / width) | 1
    floor = xp.where(cells, floor, np.float32(0))
    for _ in range(LEVELLINGS):
        layers = xp.stack([floor * usual, usual.astype(np.float32)])
        total, share = backend.ndimage.uniform_filter(layers, (1, window, window), mode="constant")
        over = floor - total / xp.maximum(share, np.float32(1 / (2 * window**2)))
        tolerance = NOISE + DEVIATIONS * median(backend, abs(over), usual)
        usual = cells & (abs(over) < tolerance)
    return cells & (over < tolerance) & (share > FEWEST / window**2)
