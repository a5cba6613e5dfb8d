"""The trees of a forest. Crowns have no crease between them, so each point goes to a stem or to a top.

From the ground the stems show, and a point belongs to the one that is nearest along the wood. From the air
only the tops do. Lengths are in voxels, or are shares of the canopy's height.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..sparse.graphs import no_edges
from .arrays import nearest_among, quantile, where
from .prepare import Scan
from .raster import Raster, filled, lowest, raster_of
from .surface import ISOLATED, weakened

CANOPY = 0.98  # the quantile of the heights that stands for the canopy's
UNDERGROWTH = 0.08  # from the air nothing lower can be told from the ground
SQUASH = 0.4  # heights shrink by this, as a tree is tall and its points lie over one another
LINKS = 10
LENGTH_STEPS, LONGEST_STEP = 16, 2**20  # to a squared voxel; path lengths are whole numbers of 31 bits

STEM_BAND = 0.2  # the top of the band in which stems are sought, which is under most crowns
STEM_SPAN = 0.7  # of the band, which a stem crosses with no gap of two voxels
STEM_WIDTH = 0.05  # the root mean square distance from its axis, at most: anything wider is a bush

BLUR, WINDOW = 0.15, 1.1  # times a crown's radius: the canopy's smoothing, and the reach of a top
RIVALS = 16  # the nearest peaks, of which none within reach may be higher than a top
CLAIMS = 4  # the nearest tops, which compete for a point
BETWEEN_TREES = 1e-7  # the factor on an edge between two trees, when other levels are asked for


class Forest(NamedTuple):
    ground: Array  # (nodes,) bool; from the air, with the undergrowth
    nodes: Array  # (m,) int32, those of the trees
    trees: Array  # (m,) int32, not all of which need occur


def forest_of(backend: Backend, scan: Scan) -> Forest:
    xp, take, standing = backend.xp, backend.take_rows, where(backend, ~scan.ground)
    if len(standing) > LINKS:
        spacings = backend.tree_neighbours(_squashed(backend, take(scan.nodes.points, standing)), 3).squared
        standing = standing[spacings[:, -1] < ISOLATED**2]
    if len(standing) <= LINKS:
        return Forest(scan.ground, standing, xp.zeros(len(standing), np.int32))
    points, heights = take(scan.nodes.points, standing), take(scan.terrain.heights, standing)
    canopy = max(float(quantile(backend, heights, CANOPY)), 1)
    raster = raster_of(backend, scan.nodes.points)
    seeds = _stems(backend, points, heights, canopy)
    tops, tall = _tops(backend, scan, raster, standing, canopy)
    # A scan from the ground shows a column of voxels through the band, or more, for each top.
    if backend.count(seeds >= 0) >= len(tops) * (STEM_BAND - UNDERGROWTH) * canopy:
        return Forest(scan.ground, standing, _along_wood(backend, _squashed(backend, points), seeds))

    ground = scan.ground.copy()
    ground[standing] = heights < (UNDERGROWTH * canopy if scan.terrain.thickness else -np.inf)
    standing = standing[~ground[standing]]
    if not len(standing):
        return Forest(ground, standing, standing)
    # A taller tree claims more of the space between two.
    plan = xp.ascontiguousarray(raster.places.T[standing])
    near = backend.tree_neighbours(tops, min(CLAIMS, len(tops)), plan)
    claim = (near.squared / xp.maximum(tall, 1)[near.indices]).argmin(axis=1)
    return Forest(ground, standing, near.indices[xp.arange(len(standing)), claim])


def forest_graph(backend: Backend, points: Array, forest: Forest) -> Graph:
    """The graph of the trees' nodes, whose cluster tree has the levels that part trees or join them."""
    if len(forest.nodes) <= LINKS:
        return no_edges(backend, len(forest.nodes))
    places = _squashed(backend, backend.take_rows(points, forest.nodes))
    indices = backend.tree_neighbours(places, LINKS).indices
    graph = backend.symmetrise(indices, backend.xp.ones(indices.shape, np.float32), False)
    return weakened(backend, graph, forest.trees, BETWEEN_TREES)


def _along_wood(backend: Backend, points: Array, seeds: Array) -> Array:
    """The seed at the end of each point's shortest path. Squared steps keep a path to dense points."""
    indices, squared = backend.tree_neighbours(points, LINKS)
    steps = backend.xp.clip(squared * np.float32(LENGTH_STEPS), 1, LONGEST_STEP)
    trees = backend.nearest_seed(backend.symmetrise(indices, steps, False), seeds)
    reached, apart = where(backend, trees >= 0), where(backend, trees < 0)
    if len(apart):
        trees[apart] = trees[nearest_among(backend, points, reached, apart)[0]]
    return trees


def _stems(backend: Backend, points: Array, heights: Array, canopy: float) -> Array:
    """A label for each node that is part of a stem, and −1 for the others."""
    xp, low, high = backend.xp, UNDERGROWTH * canopy, STEM_BAND * canopy
    seeds, band = xp.full(len(points), -1, np.int32), where(backend, (heights > low) & (heights < high))
    if len(band) <= LINKS:
        return seeds
    places, heights = _squashed(backend, backend.take_rows(points, band)), backend.take_rows(heights, band)
    neighbours = backend.tree_neighbours(places, LINKS)
    close = xp.where(neighbours.squared < 4, np.float32(4), np.float32(0.5))
    labels, count = backend.components(backend.symmetrise(neighbours.indices, close, False), 1.0)
    foot, head = (heights[backend.least_of_groups(labels, count, each)] for each in (heights, -heights))
    x, y = places[:, 0].astype(float), places[:, 1].astype(float)
    columns = xp.column_stack([x, y, x * x + y * y, xp.ones_like(x)])
    sums = backend.group_sums(backend.group(labels, count), columns)
    (x, y, squares), sizes = (sums[:, :3] / sums[:, 3:]).T, sums[:, 3]
    stem = (head - foot > STEM_SPAN * (high - low)) & (sizes > high - low)
    stem &= squares - x * x - y * y < (STEM_WIDTH * canopy) ** 2
    seeds[band] = xp.where(stem[labels], labels, np.int32(-1))
    return seeds


def _tops(
    backend: Backend, scan: Scan, raster: Raster, standing: Array, canopy: float
) -> tuple[Array, Array]:
    """The places, in cells, and the heights of the peaks that no higher one is near; one at least."""
    xp, heights = backend.xp, scan.terrain.heights
    depths = xp.where(scan.ground, np.float32(0), np.float32(np.inf))
    depths[standing] = -heights[standing]
    model = -lowest(backend, raster, depths)
    held = model > -np.inf
    covered = backend.ndimage.maximum_filter(held.astype(np.float32), 5)
    model = filled(backend, xp.maximum(model, 0), held | (covered == 0))
    model = xp.maximum(model, backend.ndimage.median_filter(model, 3))  # fills pits where a beam went deep
    radius = _crown_radius(backend, model, covered, canopy / raster.width)
    smooth = backend.ndimage.gaussian_filter(model, BLUR * radius, mode="nearest")

    least = xp.minimum(UNDERGROWTH * canopy, smooth.max())
    is_peak = (smooth == backend.ndimage.maximum_filter(smooth, 3)) & (smooth >= least)
    cells = where(backend, is_peak.ravel())
    places = xp.column_stack([cells // raster.shape[1], cells % raster.shape[1]]).astype(np.float32)
    tall = smooth.ravel()[cells]
    if len(cells) == 1:
        return places, tall
    rivals = backend.tree_neighbours(places, min(RIVALS, len(cells) - 1))
    ranks = xp.argsort(xp.argsort(tall, kind="stable"))
    beaten = (ranks[rivals.indices] > ranks[:, None]) & (rivals.squared < (WINDOW * radius) ** 2)
    kept = where(backend, beaten.astype(np.float32).sum(axis=1) == 0)
    return places[kept], tall[kept]


def _crown_radius(backend: Backend, model: Array, covered: Array, canopy: float) -> float:
    """In cells: the lag at which the canopy's variogram has half of its value at a lag of its own height."""
    xp, most = backend.xp, max(min(canopy, min(model.shape) // 2), 1)
    lags, sums = np.unique(np.geomspace(1, most, 8).astype(int)), []
    for lag in lags.tolist():
        for grid, mask in ((model, covered), (model.T, covered.T)):
            both = mask[lag:] * mask[:-lag]
            sums += [(both * (grid[lag:] - grid[:-lag]) ** 2).sum(), both.sum()]
    squares, pairs = backend.to_host(xp.stack(sums)).reshape(-1, 2, 2).sum(axis=1).T
    variogram = np.maximum.accumulate(squares / np.maximum(pairs, 1))
    return max(float(np.interp(variogram[-1] / 2, np.r_[0, variogram], np.r_[0, lags])), 1)


def _squashed(backend: Backend, points: Array) -> Array:
    return points * backend.from_host(np.array([1, 1, SQUASH], np.float32))
