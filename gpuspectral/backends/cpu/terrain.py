"""The ground under a scan and the crowns over it, on the CPU."""

import numpy as np

from ..interface import Array, Neighbours
from ..interface import terrain as rules
from ..interface.surfaces import LEAST_SPREAD, VOXEL_REACH
from ..interface.terrain import BINS, CELL, LENGTH_BIN, RESIDUAL_BIN, Cells, Settled
from .joining import choices, followed, strength_of
from .kd_tree import CpuKdTree
from .surfaces import CpuSurfaces
from .threads import row_slices


class CpuTerrain(CpuKdTree, CpuSurfaces):
    def settle_terrain(
        self, points: Array, cells: Cells, patches: Neighbours, normals: Array | None
    ) -> Settled | None:
        lowest = points.take(cells.chosen, axis=0)
        sound = _sound(points, lowest, patches, normals)
        levels, keys = [lowest[sound]], cells.keys[sound]
        if len(keys) < rules.SUPPORT:
            return None
        while len(keys) >= 4 * rules.FIRST_CELLS:
            wider = self.group_keys(keys >> np.uint64(3))
            least = self.least_of_groups(wider.labels, wider.count, levels[-1][:, 2])
            levels, keys = [*levels, levels[-1][least]], keys[least] >> np.uint64(3)
        surface, tolerance, ruggedness = self._densified(levels, forest=normals is None)
        for _ in range(rules.CREEP):
            planes, distances = self._over(surface, lowest)
            known, surface = len(surface), lowest[_fitting(planes, distances, tolerance)]
            if len(surface) < (1 + rules.SETTLED) * known:
                break
        planes, steps = planes.take(cells.cell_of, axis=0).T, (points - lowest.take(cells.cell_of, axis=0)).T
        heights = planes[0] + steps[2] - planes[1] * steps[0] - planes[2] * steps[1]
        return Settled(heights, ruggedness, len(surface) / len(lowest))

    def terrain_planes(self, ground: Array, places: Array, neighbours: Neighbours) -> Array:
        axes, planes = ground.T.copy(), np.empty((len(places), 3), np.float32)

        def work(rows: slice) -> None:
            squared = neighbours.squared[rows].T.copy()
            weights = 1 / (squared + squared[0] + 1)
            weights /= weights.sum(axis=0)
            around = axes.take(neighbours.indices[rows].T, axis=1) - places[rows].T[:, None]
            mean = (around * weights).sum(axis=1)
            around -= mean[:, None]
            (xx, xy, xz), (_, yy, yz) = np.einsum("aki,bki->abi", around[:2] * weights, around)
            ridge = rules.LEVELLING * (xx + yy) + LEAST_SPREAD
            determinant = (xx + ridge) * (yy + ridge) - xy * xy
            along_x = ((yy + ridge) * xz - xy * yz) / determinant
            along_y = ((xx + ridge) * yz - xy * xz) / determinant
            planes[rows] = np.c_[along_x * mean[0] + along_y * mean[1] - mean[2], along_x, along_y]

        self.map(work, row_slices(len(places), 3 * neighbours.indices.shape[1]))
        return planes

    def count_heights(self, heights: Array) -> Array:
        half = rules.HEIGHT_BINS // 2
        bins = np.floor(heights / np.float32(rules.HEIGHT_BIN)).clip(-half - 1, half) + half + 1
        return np.bincount(bins.astype(np.intp), minlength=rules.HEIGHT_BINS + 2).astype(np.uint32)

    def watershed(
        self,
        peaks: Array,
        heights: Array,
        neighbours: Neighbours,
        leafy: Array,
        width: float,
        prominence: float,
    ) -> Array:
        count, basins = len(peaks), np.arange(len(peaks))
        levels = (
            np.floor(peaks[:, 2] * rules.PASS_STEPS).astype(np.int64) + 2 * VOXEL_REACH * rules.PASS_STEPS
        )
        lesser = np.minimum(heights[:, None], heights[neighbours.indices])
        linked = neighbours.squared < np.maximum(rules.CROWN_GAP * lesser, 2 * width) ** 2
        first, second = np.nonzero(linked)[0], neighbours.indices[linked]
        passes, summits = np.minimum(levels[first], levels[second]), levels << 32 | basins
        for _ in range(rules.CROWN_ROUNDS):
            best, tall = choices(count, first, second, passes), heights[summits & 0xFFFFFFFF]
            moving = (best > 0) & ((summits >> 32) - strength_of(best) < rules.PASS_STEPS * prominence * tall)
            if not moving.any():
                areas = np.bincount(basins, minlength=count) * width**2
                moving = (best > 0) & (areas < np.pi * (rules.NARROWEST * tall) ** 2)
            if not moving.any():
                break
            ends = followed(best * moving)[0]
            np.maximum.at(summits, ends, summits.copy())
            basins, first, second = ends[basins], ends[first], ends[second]
            apart = first != second
            first, second, passes = first[apart], second[apart], passes[apart]
        mostly = np.bincount(basins, leafy, count) > rules.LEAFY * np.bincount(basins, minlength=count)
        return np.where(mostly, summits & 0xFFFFFFFF, -1).astype(np.int32)[basins]

    def _densified(self, levels: list[np.ndarray], forest: bool) -> tuple[np.ndarray, float, float]:
        """The finest level's points that are ground, its tolerance, and the least ruggedness."""
        first = levels.pop()
        residuals = abs(first[:, 2] - np.quantile(first[:, 2], 0.5, method="lower"))
        quartile, median = np.quantile(residuals, [0.25, 0.5], method="lower").tolist()
        tolerance = max(rules.FIRST_TOLERANCE * median, rules.THINNEST)
        surface = _not_overhanging(first) if forest else first[residuals <= tolerance]
        ruggedness = quartile / (CELL * 2 ** len(levels))
        while levels:
            finer = levels.pop()
            width, (planes, distances) = CELL * 2 ** len(levels), self._over(surface, finer)
            usual = _quantile(abs(planes[distances > 0, 0]), RESIDUAL_BIN * width, 4)
            tolerance = min(max(rules.TOLERANCE * usual, rules.THINNEST), rules.STEEPEST * width)
            surface, ruggedness = (
                finer[_fitting(planes, distances, tolerance)],
                min(ruggedness, usual / width),
            )
        return surface, min(tolerance, rules.STEEPEST * CELL), ruggedness

    def _over(self, surface: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The surface's plane under each place, and the horizontal distance to its nearest point."""
        nearest = self.tree_neighbours(surface[:, :2].copy(), min(rules.SUPPORT, len(surface)), places[:, :2])
        return self.terrain_planes(surface, places, nearest), np.sqrt(nearest.squared[:, 0])


def _quantile(values: np.ndarray, step: float, parts: int) -> float:
    """The median for 2 `parts`, and the lower quartile for 4; past every bin if there are no values."""
    counts = np.bincount(np.minimum(values / np.float32(step), BINS - 1).astype(np.intp), minlength=BINS)
    return step * int((parts * counts.cumsum()[:-1] <= len(values)).sum())


def _sound(
    points: np.ndarray, lowest: np.ndarray, patches: Neighbours, normals: np.ndarray | None
) -> np.ndarray:
    if normals is None:
        second = np.sqrt(patches.squared[:, 2])
        return second <= rules.STRAY * (_quantile(second, LENGTH_BIN, 2) + LENGTH_BIN)
    steps = points.T.copy().take(patches.indices.T, axis=1) - lowest.T[:, None]
    depths = abs(np.einsum("aki,ia->ki", steps, normals)).max(axis=0)
    deepest = max(rules.SPREAD * _quantile(depths, LENGTH_BIN, 4), rules.THINNEST)
    return (normals[:, 2] > rules.LEVEL) & (depths < deepest)


def _fitting(planes: np.ndarray, distances: np.ndarray, tolerance: float) -> np.ndarray:
    return (abs(planes[:, 0]) < tolerance + rules.DRIFT * distances) | (distances == 0)


def _not_overhanging(first: np.ndarray) -> np.ndarray:
    """Most cells of a forest may show only crowns. Those rise at over 45° from other cells' lowest points."""
    steps = first[:, None] - first
    steep = steps[..., 2] > np.hypot(steps[..., 0], steps[..., 1])
    return first[steep.sum(axis=1) <= 1]  # one may be a stray under the ground
