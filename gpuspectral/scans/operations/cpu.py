"""The scans' operations with NumPy. Each axis is gathered by itself, as NumPy is slow along rows of three."""

import numpy as np
from scipy import ndimage

from ...backends.cpu.threads import Threads, row_slices
from ...backends.interface import Array, Neighbours
from ...backends.interface.surfaces import Planes
from ..arrays import TINY
from . import rules
from .joining import joined
from .rules import Creases, Sided


class CpuOperations:
    def __init__(self, threads: Threads) -> None:
        self.map = threads.map

    def creases(self, points: Array, planes: Planes, neighbours: Neighbours, k: int) -> Creases:
        places, directions, n = points.T.copy(), planes.normals.T.copy(), len(points)
        creases = Creases(np.empty(n, np.float32), np.empty(n, np.float32))

        def least_around(values: np.ndarray, rows: slice) -> np.ndarray:
            return values.take(neighbours.indices[rows].T).min(axis=0)

        slices = row_slices(n, 3 * k)
        smoothest = np.concatenate(self.map(lambda rows: least_around(planes.roughness, rows), slices))

        def work(rows: slice) -> None:
            others = np.array(neighbours.indices[rows, :k].T, np.intp, order="C")
            distances = np.sqrt(neighbours.squared[rows, :k].T + TINY, order="C")
            steps = places[:, None, rows] - places.take(others, axis=1)
            own, theirs = directions[:, None, rows], directions.take(others, axis=1)
            bends = np.einsum("aki,aki->ki", own - theirs, steps) / distances
            opposed = np.maximum(-np.einsum("ai,aki->ki", own[:, 0], theirs), 0)
            folds = np.maximum(-bends, 0) + rules.OPPOSED * opposed
            wedged = rules.WEDGED * np.maximum(planes.roughness[rows] - rules.FOLDED, 0)
            rough = least_around(smoothest, rows)
            solid = ((rules.FOLIAGE[1] - rough) / (rules.FOLIAGE[1] - rules.FOLIAGE[0])).clip(0, 1)
            creases.depth[rows] = (folds.mean(axis=0) + wedged) * solid
            creases.width[rows] = distances.mean(axis=0)

        self.map(work, slices)
        return creases

    def crease_weights(
        self, neighbours: Neighbours, k: int, creases: Creases, features: Array | None, softness: float
    ) -> Array:
        (depth, width), weights = creases, np.empty((len(creases.depth), k), np.float32)

        def work(rows: slice) -> None:
            others = neighbours.indices[rows, :k].astype(np.intp)
            barrier = np.maximum(depth[rows, None], depth.take(others)) / softness
            for column in () if features is None else features.T:
                barrier += (column[rows, None] - column[others]) ** 2
            apart = neighbours.squared[rows, :k] / (width[rows, None] * width.take(others))
            weights[rows] = (np.exp(-apart) + rules.LEAST_AFFINITY) * (np.exp(-barrier) + rules.FAINTEST)

        self.map(work, row_slices(len(weights), 2 * k))
        return weights

    def _votes(self, points: Array, normals: Array, roughness: Array, indices: Array) -> Array:
        places, sides = points.T.copy(), (normals.T * (roughness <= rules.ROUGHEST_VOTER)).copy()
        votes = np.empty(indices.shape, np.float32)

        def work(rows: slice) -> None:
            others = np.array(indices[rows].T, np.intp, order="C")
            own, theirs = sides[:, None, rows], sides.take(others, axis=1)
            edges = places.take(others, axis=1) - places[:, None, rows]
            along = (own * edges).sum(axis=0) * (theirs * edges).sum(axis=0) / ((edges**2).sum(axis=0) + TINY)
            votes[rows] = ((own * theirs).sum(axis=0) - along).T

        self.map(work, row_slices(len(points), 3 * indices.shape[1]))
        return votes

    def outward(self, surface: Sided, indices: Array) -> Array:
        (points, normals, roughness, ground), n = surface, len(indices)
        votes = self._votes(points, normals, roughness, indices)
        cast = np.flatnonzero(votes)
        whole = np.rint(votes.take(cast) * rules.WHOLE_VOTE).astype(np.int32)
        first, second = cast // votes.shape[1], indices.take(cast)

        smooth = (roughness < rules.SHEET) & ~ground
        within, signs = smooth.take(first) & smooth.take(second), np.ones(n, np.int32)
        sheets, signs = joined(np.arange(n), signs, first[within], second[within], whole[within])
        bulges, sizes = _bulges(surface, sheets, signs, 0)
        curled = (abs(bulges) > rules.CURLED * sizes).take(sheets)
        signs[curled & (bulges.take(sheets) < 0)] *= -1

        known = ground | curled
        say = np.where(known, rules.GROUND_SAY * signs, normals[:, 2])
        groups, signs = joined(np.where(known, n, sheets), signs, first, second, whole)
        signs[_bulges(surface, groups, signs, say)[0].take(groups) < 0] *= -1
        return normals * signs.astype(np.float32)[:, None]

    def filled(self, raster: Array) -> Array:
        (rows, columns), known = raster.shape, raster < np.inf
        sums = np.zeros((2, rows + rows % 2, columns + columns % 2), np.float32)
        sums[0, :rows, :columns], sums[1, :rows, :columns] = np.where(known, raster, 0), known
        sums = sums[:, ::2] + sums[:, 1::2]
        total, count = sums[:, :, ::2] + sums[:, :, 1::2]
        means = total / np.maximum(count, 1)
        if means.size > 1 and not count.all():
            means = self.filled(np.where(count > 0, means, np.float32(np.inf)))
        blend = np.where(known, raster, means.repeat(2, axis=0).repeat(2, axis=1)[:rows, :columns])
        return np.where(known, raster, ndimage.uniform_filter(blend, 3, mode="nearest"))

    def openings(self, surface: Array, first: int, last: int, slope: float) -> tuple[Array, Array]:
        ceiling = np.full(surface.shape, np.inf, np.float32)
        for radius in range(first, last + 1):
            opened = ndimage.grey_opening(surface, 2 * radius + 1, mode="nearest")
            limit = opened + np.float32(slope * radius)
            ceiling, surface = np.where(surface > limit, np.minimum(ceiling, limit), ceiling), opened
        return ceiling, surface


def _bulges(surface: Sided, groups: Array, signs: Array, say: Array) -> tuple[Array, Array]:
    """Each group's signed sum of `say` and of the cosines with the way from its centre; and its size."""
    sizes = np.bincount(groups)
    centres = np.array([np.bincount(groups, axis) / sizes.clip(1) for axis in surface.points.T], np.float32)
    ways = surface.points.T - centres.take(groups, axis=1)
    cosines = np.einsum("ia,ai->i", surface.normals, ways) / np.sqrt(np.einsum("ai,ai->i", ways, ways) + TINY)
    return np.bincount(groups, (cosines + say) * signs), sizes
