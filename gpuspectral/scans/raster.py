"""A scan as it is seen from above: a grid of square cells over its nodes, for `ndimage` to work on."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.surfaces import VOXEL_REACH
from .operations import operations

STRIP = 64  # voxels; of a run of empty strips this wide only the first is kept, so far tiles cost nothing
CELLS_EACH, SPARE_CELLS = 3, 40_000  # the most cells for each node, and beyond that; cells grow to keep to it


class Raster(NamedTuple):
    width: float  # of a cell, in voxels
    shape: tuple[int, int]
    places: Array  # (2, n) float32, each node's place in cells, from the centre of the first
    cells: Array  # (n,) int32, each node's cell in the flattened grid


def raster_of(backend: Backend, points: Array, width: float = 1.0) -> Raster:
    """Cells of this width, or of a power of two times it. They keep their places as nodes come and go."""
    xp = backend.xp
    plan = xp.ascontiguousarray(points[:, :2].T) + np.float32(0.5)
    middle = VOXEL_REACH // STRIP + 2
    strips = xp.floor(plan / STRIP).astype(np.int32)
    at = strips + backend.from_host(np.array([[middle], [3 * middle]], np.int32))
    kept = xp.zeros(4 * middle, np.int32)
    kept[at] = 1
    kept[1:] |= kept[:-1].copy()
    before = xp.cumsum(kept.reshape(2, -1), axis=1).astype(np.int32).ravel() - 1
    plan += (STRIP * (before[at] - strips)).astype(np.float32)
    extent = backend.to_host(plan.max(axis=1)).astype(float) + 1
    while extent.prod() > (CELLS_EACH * len(points) + SPARE_CELLS) * width**2:
        width *= 2
    rows, columns = (extent // width).astype(int).tolist()
    plan /= np.float32(width)
    whole = plan.astype(np.int32)
    return Raster(width, (rows + 2, columns + 2), plan - np.float32(0.5), whole[0] * (columns + 2) + whole[1])


def lowest(backend: Backend, raster: Raster, values: Array) -> Array:
    """The least of the nodes' float32 values in each cell, or infinity."""
    grid = backend.xp.full(raster.shape[0] * raster.shape[1], np.inf, np.float32)
    backend.xp.minimum.at(grid, raster.cells, values)
    return grid.reshape(raster.shape)


def sampled(backend: Backend, raster: Raster, grid: Array) -> Array:
    """The grid's value at each node, by linear interpolation."""
    return backend.ndimage.map_coordinates(grid, raster.places, order=1, mode="nearest")


def filled(backend: Backend, grid: Array, known: Array) -> Array:
    """With a smooth blend of the known cells in the others."""
    return operations(backend).filled(backend.xp.where(known, grid, np.float32(np.inf)))
