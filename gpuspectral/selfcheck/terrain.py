"""Comparisons of the operations on a scan's ground, crowns and parts."""

import numpy as np

from ..backends.interface.parts import Samples
from ..backends.interface.terrain import CELL, SUPPORT, Settled
from ..scans.arrays import cells_of
from .pair import OnHost, Pair, close, require

HEIGHT_ERROR = 0.01  # voxels
SAME_HEIGHT = 0.98  # of the points: a cell at a tolerance may fall to either side, and tilts its neighbours
SAME_SUMMARY = 0.01  # of the ruggedness or the cover


def compare_terrain(pair: Pair, points: np.ndarray, forest: bool) -> Settled | None:
    reference = pair.reference
    cells = cells_of(reference, points, CELL, points[:, 2])
    patches = reference.tree_neighbours(points, min(12, len(points)), points[cells.chosen])
    normals = None if forest else reference.fit_planes(points, patches.indices).normals
    found, expected = pair.both("settle_terrain", points, cells, patches, normals)
    require((found is None) == (expected is None), "settle_terrain: only one has found a surface")
    if expected is not None:
        same = np.mean(abs(found.heights - expected.heights) < HEIGHT_ERROR)
        require(same >= SAME_HEIGHT, f"settle_terrain: only {same:.1%} of the heights agree")
        require(
            abs(np.subtract(found[1:], expected[1:])) < SAME_SUMMARY, "settle_terrain: ruggedness or cover"
        )

    pair.exact("count_heights", points[:, 2].copy())
    places = np.ascontiguousarray(points[::2] + np.float32(0.3))
    nearest = reference.tree_neighbours(points[:, :2].copy(), min(SUPPORT, len(points)), places[:, :2].copy())
    pair.close("terrain_planes", points, places, nearest, scale=10 * float(np.ptp(points)))
    return expected


def compare_watershed(pair: Pair, peaks: np.ndarray) -> np.ndarray:
    """Those at a positive x are leafy. Gives the tops."""
    around = pair.reference.tree_neighbours(peaks[:, :2].copy(), min(8, len(peaks) - 1))
    return pair.exact(
        "watershed", peaks, abs(peaks[:, 2]), around, (peaks[:, 0] > 0).astype(np.int32), 2.0, 0.08
    )


def compare_parts(pair: Pair, points: np.ndarray, count: int) -> None:
    reference, random, n = pair.reference, np.random.default_rng(count), len(points)
    labels = (np.argsort(np.argsort(points[:, 0])) * count // n).astype(np.int32)
    indices = reference.tree_neighbours(points, min(12, n - 1)).indices
    samples = Samples(
        points, *reference.fit_planes(points, indices), random.random(n, np.float32), points[:, 2] - 1
    )
    found, expected = pair.both("measure_parts", reference.group(labels, count), samples, 0.5)
    close("measure_parts", found, expected, scale=1)
    for share in (0, 0.3, 1):
        floors = np.where(random.random(count) < 0.5, -np.inf, np.median(points[:, 2])).astype(np.float32)
        found, expected = pair.both(
            "closest_pairs", points, labels, OnHost(random.random(count) < share), OnHost(floors)
        )
        require(abs(found - expected) < 1e-4, "closest_pairs: the pairs differ")

    graph = reference.symmetrise(indices, random.random(indices.shape, np.float32), False)
    pair.close(
        "holds", reference.grow_tree(graph, None, reference.row_sums(graph), None, False), 3, 0.25, scale=0
    )
