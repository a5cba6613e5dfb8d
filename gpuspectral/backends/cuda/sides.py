"""The sides of scanned surfaces, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph
from ..interface.sides import (
    CLEAR_VOTE,
    DOUBLINGS,
    DRIFT,
    EDGE,
    OFF_PLANE,
    ON_RAY,
    ROUGHEST_VOTER,
    STEP,
    STEPS,
    Joined,
    Sightings,
)
from .graphs import renumbered
from .launch import ROW_LANES, kernels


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

    def join_sides(self, votes: Graph, sizes: Array, seam: float) -> Joined:
        n, module, graph = votes.size, kernels("sides"), (votes.indptr, votes.indices, votes.weights)
        choices, roots, flags = cupy.empty(n, np.int64), cupy.empty(n, np.int32), cupy.empty(n + 1, np.int64)
        flips, turned = cupy.empty(n, np.float32), cupy.empty(votes.entries, np.float32)
        module.choose_sides.over(n * ROW_LANES, *graph, n, sizes, seam**2, choices)
        module.follow_sides.over(n, choices, n, 2**DOUBLINGS, roots, flips, flags)
        module.turn_votes.over(n * ROW_LANES, *graph, n, flips, turned)
        labels, count = renumbered(roots, flags)
        return Joined(labels, flips, turned, count)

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
