"""The scans' operations on CUDA."""

import cupy
import numpy as np

from ...backends.cuda.launch import ROW_LANES, kernels
from ...backends.cuda.phases import in_phases, zeroed
from ...backends.interface import Array, Neighbours
from ...backends.interface.surfaces import Planes
from . import rules
from .rules import Creases, Sided

SUM_WORDS = 5  # of uint64, in the Sums of kernels/outward.cu
ROUND_PHASES, OTHER_PHASES = 3, 7


class CudaOperations:
    def creases(self, points: Array, planes: Planes, neighbours: Neighbours, k: int) -> Creases:
        n, stride = neighbours.indices.shape
        creases = Creases(cupy.empty(n, np.float32), cupy.empty(n, np.float32))
        smoothest, lists, module = cupy.empty(n, np.float32), (*neighbours, n, stride, k), kernels("surfaces")
        module.smoothest_around.over(
            n * ROW_LANES, planes.roughness, neighbours.indices, n, stride, smoothest
        )
        shape = rules.OPPOSED, rules.WEDGED, rules.FOLDED, *rules.FOLIAGE
        module.creases.over(n * ROW_LANES, points, *planes, smoothest, *lists, *shape, *creases)
        return creases

    def crease_weights(
        self, neighbours: Neighbours, k: int, creases: Creases, features: Array | None, softness: float
    ) -> Array:
        n, stride = neighbours.indices.shape
        weights, columns = cupy.empty((n, k), np.float32), 0 if features is None else features.shape[1]
        kernel, shape = kernels("surfaces").crease_weights, (softness, rules.LEAST_AFFINITY, rules.FAINTEST)
        kernel.over(n * k, *neighbours, n, stride, k, *creases, features, columns, *shape, weights)
        return weights

    def outward(self, surface: Sided, indices: Array) -> Array:
        votes, roughest = cupy.empty(indices.shape, np.float32), rules.ROUGHEST_VOTER
        kernels("outward").side_votes.over(votes.size, *surface[:3], indices, *votes.shape, roughest, votes)
        (n, k), turned = votes.shape, cupy.empty(surface.normals.shape, np.float32)
        sums, slots = 2 * SUM_WORDS * (n + 1), 3 * n * k // 2 + 1
        phases = OTHER_PHASES + 2 * ROUND_PHASES * rules.SIDE_ROUNDS
        tallies, zeros = zeroed(phases, sums + slots + slots // 2 + 1)
        table = zeros[sums : sums + slots].view(np.uint64), zeros[sums + slots :].view(np.int32)
        groups = (cupy.empty(n + 1, kind) for kind in (np.uint64, np.int32, np.int8, np.int8))
        joining = rules.WHOLE_VOTE, rules.SIDE_ROUNDS, rules.SHEET
        problem = *surface, indices, votes, n, k, *joining, rules.CURLED, rules.GROUND_SAY
        scratch = zeros[:sums].view(np.uint64), *table, *groups
        in_phases(kernels("outward").turn_outward, slots, tallies, *problem, *scratch, turned)
        return turned

    def filled(self, raster: Array) -> Array:
        (rows, columns), filled = raster.shape, cupy.empty(raster.shape, np.float32)
        levels = max((max(rows, columns) - 1).bit_length(), 1)
        cells = sum((-rows >> level) * (-columns >> level) for level in range(1, levels + 1))
        scratch = cupy.empty((2, cells), np.float32)
        arguments = raster, rows, columns, levels, scratch[0], scratch[1], filled
        in_phases(kernels("raster").fill_gaps, raster.size, zeroed(2 * levels)[0], *arguments)
        return filled

    def openings(self, surface: Array, first: int, last: int, slope: float) -> tuple[Array, Array]:
        scratch, (ceiling, opened) = (cupy.empty((2, *surface.shape), np.float32) for _ in range(2))
        arguments = surface, *surface.shape, first, last, slope, scratch, ceiling, opened
        in_phases(kernels("raster").open_in_turn, surface.size, zeroed(4 * last)[0], *arguments)
        return ceiling, opened
