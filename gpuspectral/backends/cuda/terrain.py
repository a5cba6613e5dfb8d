"""The ground under a scan and the crowns over it, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Neighbours
from ..interface import terrain as rules
from ..interface.surfaces import LEAST_SPREAD, VOXEL_REACH
from ..interface.terrain import Cells, Settled
from .launch import THREADS, kernels
from .phases import in_phases, zeroed
from .points import chosen_tree

SETTLING_PHASES = 256  # nine for each of 21 levels at most, and for each round of creeping
CROWN_PHASES = 3  # in a round
COUNTED_EACH = 16  # heights for a thread, so that few blocks queue at the histogram


class CudaTerrain:
    def settle_terrain(
        self, points: Array, cells: Cells, patches: Neighbours, normals: Array | None
    ) -> Settled | None:
        (m, k), heights = patches.indices.shape, cupy.empty(len(points), np.float32)
        tallies, zeros = zeroed(SETTLING_PHASES, 2 + rules.BINS // 2)
        problem = points, len(points), *cells, m, *patches, k, normals
        soundness = rules.LENGTH_BIN, rules.RESIDUAL_BIN, rules.CELL, rules.LEVEL, rules.SPREAD, rules.STRAY
        planes = rules.FIRST_CELLS, rules.LEVELLING, LEAST_SPREAD, rules.FIRST_TOLERANCE, rules.TOLERANCE
        growth = rules.THINNEST, rules.STEEPEST, rules.DRIFT, rules.CREEP, rules.SETTLED
        scratch = (
            cupy.empty(m, np.int8),
            cupy.empty(m, np.int32),
            cupy.empty((m, 4), np.float32),
            *chosen_tree(m, 2),
        )
        arguments = (
            zeros[:2],
            zeros[2:].view(np.uint32),
            *problem,
            *soundness,
            *planes,
            *growth,
            *scratch,
            heights,
        )
        in_phases(kernels("terrain").settle, m, tallies, *arguments)
        size, bits = zeros[:2].get().tolist()
        return Settled(heights, float(np.uint32(bits).view(np.float32)), size / m) if size else None

    def terrain_planes(self, ground: Array, places: Array, neighbours: Neighbours) -> Array:
        n, k = neighbours.indices.shape
        planes = cupy.empty((n, 3), np.float32)
        kernels("terrain").terrain_planes.over(
            n, ground, places, *neighbours, n, k, rules.LEVELLING, LEAST_SPREAD, planes
        )
        return planes

    def count_heights(self, heights: Array) -> Array:
        counts, blocks = (
            cupy.zeros(rules.HEIGHT_BINS + 2, np.uint32),
            len(heights) // (COUNTED_EACH * THREADS) + 1,
        )
        bins = rules.HEIGHT_BIN, rules.HEIGHT_BINS
        kernels("terrain").count_heights(
            blocks, THREADS, heights, len(heights), *bins, counts, shared_bytes=counts.nbytes
        )
        return counts

    def watershed(
        self,
        peaks: Array,
        heights: Array,
        neighbours: Neighbours,
        leafy: Array,
        width: float,
        prominence: float,
    ) -> Array:
        (m, k), steps = neighbours.indices.shape, rules.PASS_STEPS
        tallies, offers = zeroed(2 + CROWN_PHASES * rules.CROWN_ROUNDS, 2 * m)
        shape = (
            width,
            rules.CROWN_GAP,
            steps * prominence,
            rules.NARROWEST,
            rules.LEAFY,
            steps,
            2 * VOXEL_REACH * steps,
        )
        scratch = (
            offers.view(np.uint64),
            cupy.empty(m, np.uint64),
            cupy.empty(m, np.uint64),
            cupy.empty(m, np.uint8),
        )
        tops, canopy = cupy.empty(m, np.int32), (peaks, heights, *neighbours, leafy, m, k)
        in_phases(
            kernels("canopy").watershed, m, tallies, *canopy, *shape, rules.CROWN_ROUNDS, *scratch, tops
        )
        return tops
