"""The graph of a forest. Crowns have no crease between them, so each point goes to its nearest stem or top.

Lengths are shares of the canopy's height.
"""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from .arrays import cells_of, plan, quantile, where
from .surface import no_edges, weakened
from .terrain import Terrain

CANOPY = 0.98  # the quantile of the heights that stands for the canopy's
SQUASH = 0.4  # heights shrink by this, as a tree is tall and its points lie over one another
LINKS = 10
STEM_BAND = (0.08, 0.2)  # above the undergrowth, and under most crowns
STEM_SPAN = 0.7  # of the band, which a stem crosses with no gap
STEM_GAP = 2.0  # voxels
STEM_WIDTH = 0.05  # the root mean square distance from its axis, at most: anything wider is a bush
STEMS_SEEN = 0.4  # stems for each top, from which the scan is taken to be from the ground
TOP_REACH = 0.05  # a top is the highest point within this share of its own height plus the canopy's
TOP_CELLS = 4  # across the greatest reach; each cell is represented by its highest point
TOP_RIVALS = 56  # cells, which cover that reach
UNDERGROWTH = 0.08  # from the air nothing lower can be told from the ground
BETWEEN_TREES = 1e-7  # the factor on an edge between two trees, which puts them under the usual level
LENGTH_STEPS = 16  # to a squared voxel: path lengths are whole numbers
LONGEST_STEP = 2.0**20  # so that a path fits in 31 bits


def forest_graph(backend: Backend, points: Array, terrain: Terrain) -> tuple[Array, Array, Graph]:
    """Which nodes are ground, the nodes that belong to trees, and the graph of those."""
    xp, heights = backend.xp, terrain.heights
    ground = heights < (terrain.thickness or -np.inf)
    standing = where(backend, ~ground)
    if len(standing) <= LINKS:
        return ground, standing, no_edges(backend, len(standing))
    canopy = max(float(quantile(backend, heights[standing], CANOPY)), 1.0)
    seeds, stems = _stems(backend, points, heights, canopy)
    tops = _tops(backend, points, heights, canopy)
    if stems < STEMS_SEEN * len(tops):
        seeds = xp.full(len(points), -1, np.int32)
        seeds[tops] = xp.arange(len(tops), dtype=np.int32)
        ground = heights < (max(terrain.thickness, UNDERGROWTH * canopy) if terrain.thickness else -np.inf)
        standing = where(backend, ~ground)
    if len(standing) <= LINKS:
        return ground, standing, no_edges(backend, len(standing))

    squashed = backend.take_rows(points, standing)
    squashed[:, 2] *= SQUASH
    neighbours = backend.tree_neighbours(squashed, LINKS)
    # Squared lengths make a path keep to where the points are dense: along the wood, and not through the air.
    steps = xp.clip(neighbours.squared * np.float32(LENGTH_STEPS), 1, LONGEST_STEP)
    lengths = backend.symmetrise(neighbours.indices, steps, False)
    trees = backend.nearest_seed(lengths, backend.take_rows(seeds, standing))
    graph = weakened(
        backend, lengths.with_weights(xp.ones(lengths.entries, np.float32)), trees, BETWEEN_TREES
    )
    reached = where(backend, trees >= 0)
    return ground, standing[reached], backend.subgraph(graph, reached)


def _stems(backend: Backend, points: Array, heights: Array, canopy: float) -> tuple[Array, int]:
    """A label for each node that is part of a stem, and −1 for the others; and how many stems there are."""
    xp, (low, high) = backend.xp, (share * canopy for share in STEM_BAND)
    seeds, band = xp.full(len(points), -1, np.int32), where(backend, (heights > low) & (heights < high))
    if len(band) <= LINKS:
        return seeds, 0
    places, heights = backend.take_rows(points, band), backend.take_rows(heights, band)
    places[:, 2] *= SQUASH
    neighbours = backend.tree_neighbours(places, LINKS)
    close = xp.where(neighbours.squared < STEM_GAP**2, np.float32(4), np.float32(0.5))
    labels, count = backend.components(backend.symmetrise(neighbours.indices, close, False), 1.0)
    lowest, highest = (heights[backend.least_of_groups(labels, count, each)] for each in (heights, -heights))
    x, y = places[:, 0].astype(float), places[:, 1].astype(float)
    sums = backend.group_sums(
        backend.group(labels, count), xp.column_stack([x, y, x * x + y * y, xp.ones_like(x)])
    )
    (x, y, squares), sizes = (sums[:, :3] / sums[:, 3:]).T, sums[:, 3]
    stem = (highest - lowest > STEM_SPAN * (high - low)) & (sizes > high - low)
    stem &= squares - x * x - y * y < (STEM_WIDTH * canopy) ** 2
    seeds[band] = xp.where(stem[labels], labels, np.int32(-1))
    return seeds, backend.count(stem)


def _tops(backend: Backend, points: Array, heights: Array, canopy: float) -> Array:
    """Local maxima in a window that grows with the tree (Popescu and Wynne, 2004)."""
    peaks = cells_of(backend, points, 2 * TOP_REACH * canopy / TOP_CELLS, -heights).chosen
    peaks = peaks[heights[peaks] > UNDERGROWTH * canopy]
    if len(peaks) < 2:
        return peaks
    rivals = backend.tree_neighbours(plan(backend, points[peaks]), min(TOP_RIVALS, len(peaks) - 1))
    own = heights[peaks][:, None]
    beaten = (heights[peaks][rivals.indices] > own) & (rivals.squared < (TOP_REACH * (own + canopy)) ** 2)
    return peaks[beaten.astype(np.float32).sum(axis=1) == 0]
