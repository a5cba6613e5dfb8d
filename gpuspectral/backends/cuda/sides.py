"""The sides of scanned surfaces, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph
from ..interface import sides as rules
from ..interface.sides import (
    CLEAR_VOTE,
    DRIFT,
    EDGE,
    OFF_PLANE,
    ON_RAY,
    ROUGHEST_VOTER,
    STEP,
    STEPS,
    Sided,
    Sightings,
)
from .launch import ROW_LANES, kernels
from .phases import in_phases, zeroed

SUM_WORDS = 5  # of uint64, in the Sums of kernels/outward.cu
ROUND_PHASES, OTHER_PHASES = 3, 7


class CudaSides:
    def side_votes(self, points: Array, normals: Array, roughness: Array, indices: Array) -> Array:
        votes = cupy.empty(indices.shape, np.float32)
        kernels("sides").side_votes.over(
            indices.size,
            points,
            normals,
            roughness,
            indices,
            *indices.shape,
            ROUGHEST_VOTER,
            CLEAR_VOTE,
            votes,
        )
        return votes

    def outward(self, surface: Sided, indices: Array, votes: Array) -> Array:
        (n, k), turned = votes.shape, cupy.empty(surface.normals.shape, np.float32)
        sums, slots = 2 * SUM_WORDS * (n + 1), 3 * n * k // 2 + 1
        tallies, zeros = zeroed(
            OTHER_PHASES + 2 * ROUND_PHASES * rules.SIDE_ROUNDS, sums + slots + slots // 2 + 1
        )
        table = zeros[sums : sums + slots].view(np.uint64), zeros[sums + slots :].view(np.int32)
        groups = (cupy.empty(n + 1, kind) for kind in (np.uint64, np.int32, np.int8, np.int8))
        joining = rules.WHOLE_VOTE, rules.SIDE_ROUNDS, rules.SHEET
        problem = *surface, indices, votes, n, k, *joining, rules.CURLED, rules.GROUND_SAY
        scratch = zeros[:sums].view(np.uint64), *table, *groups
        in_phases(kernels("outward").turn_outward, slots, tallies, *problem, *scratch, turned)
        return turned

    def off_edges(self, points: Array, normals: Array, graph: Graph) -> Array:
        onward = cupy.empty((graph.size, 3), np.float32)
        kernels("sides").off_edges.over(
            graph.size * ROW_LANES, points, normals, graph.indptr, graph.indices, graph.size, EDGE, onward
        )
        return onward

    def sight_lines(self, starts: Array, onward: Array | None, sensor: np.ndarray) -> Array:
        steps = 1 if onward is None else STEPS
        lines = cupy.empty((len(starts) * steps, 3), np.float32)
        kernels("sides").sight_lines.over(
            len(lines), starts, onward, len(starts), steps, STEP, *sensor, lines
        )
        return lines

    def reappearances(self, scan: Array, sightings: Sightings, sensor: np.ndarray) -> Array:
        starts, normals, onward, seen = sightings
        ends, limits = cupy.empty(len(starts), np.int32), (STEPS, STEP, ON_RAY, OFF_PLANE, DRIFT)
        kernels("sides").reappearances.over(
            len(starts), scan, starts, normals, onward, *seen, len(starts), *limits, *sensor, ends
        )
        return ends
