"""The sides of scanned surfaces, on the CPU."""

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
from .graphs import as_matrix
from .hashing import mix32
from .threads import Threads, row_slices

TINY = np.float32(1e-30)
TRAVELLED = np.arange(1, STEPS + 1, dtype=np.float32) * np.float32(STEP)


class CpuSides(Threads):
    def side_votes(self, points: Array, normals: Array, roughness: Array, indices: Array) -> Array:
        places, sides = points.T.copy(), (normals.T * (roughness <= ROUGHEST_VOTER)).copy()
        votes = np.empty(indices.shape, np.float32)

        def work(rows: slice) -> None:
            others = np.array(indices[rows].T, np.intp, order="C")
            own, theirs = sides[:, None, rows], sides.take(others, axis=1)
            edges = places.take(others, axis=1) - places[:, None, rows]
            along = (own * edges).sum(axis=0) * (theirs * edges).sum(axis=0) / ((edges**2).sum(axis=0) + TINY)
            cosines = (own * theirs).sum(axis=0) - along
            votes[rows] = (cosines * (abs(cosines) >= CLEAR_VOTE)).T

        self.map(work, row_slices(len(points), 3 * indices.shape[1]))
        return votes

    def join_sides(self, votes: Graph, sizes: Array, seam: float) -> Joined:
        n, lengths, others = votes.size, np.diff(votes.indptr), votes.indices.astype(np.intp)
        nodes, hashes = np.arange(n), mix32(np.arange(n, dtype=np.uint32))
        rows = np.repeat(nodes, lengths)
        keys = abs(votes.weights).astype(np.int64) << 32 | (hashes.take(rows) ^ hashes.take(others))
        keys *= votes.weights**2 > np.float32(seam**2) * np.minimum(sizes.take(rows), sizes.take(others))
        greatest = np.maximum.reduceat(np.r_[keys, 0], votes.indptr[:-1])
        best = np.flatnonzero((keys == greatest.take(rows)) & (keys > 0))
        parent, opposed = nodes.copy(), np.zeros(n, bool)
        parent[rows[best]], opposed[rows[best]] = others[best], votes.weights[best] < 0
        stays = (parent[parent] == nodes) & (nodes <= parent)
        parent[stays], opposed[stays] = nodes[stays], False
        for _ in range(DOUBLINGS):
            if stays[parent].all():
                break
            parent, opposed = parent[parent], opposed ^ opposed[parent]
        lost = ~stays[parent]
        numbers = np.cumsum(stays | lost, dtype=np.int32)
        flips = np.where(opposed & ~lost, np.float32(-1), np.float32(1))
        turned = votes.weights * flips.take(rows) * flips.take(others)
        return Joined(numbers[np.where(lost, nodes, parent)] - 1, flips, turned, int(numbers[-1]))

    def off_edges(self, points: Array, normals: Array, graph: Graph) -> Array:
        degrees = np.diff(graph.indptr)[:, None]
        sums = as_matrix(graph.with_weights(np.ones(graph.entries))) @ points
        away = ((points * degrees - sums) / np.maximum(degrees, 1)).astype(np.float32)
        away -= normals * _dot(away, normals)[:, None]
        return _unit(away) * (_dot(away, away) > EDGE**2)[:, None]

    def sight_lines(self, starts: Array, onward: Array | None, sensor: np.ndarray) -> Array:
        return _unit(
            starts - sensor.astype(np.float32)
            if onward is None
            else _rays(starts, onward, sensor).reshape(-1, 3)
        )

    def reappearances(self, scan: Array, sightings: Sightings, sensor: np.ndarray) -> Array:
        starts, normals, onward, (hits, squared) = sightings
        hits, rays = hits.reshape(-1, STEPS), _rays(starts, onward, sensor)
        seen = squared.reshape(-1, STEPS) * _dot(rays, rays) < ON_RAY**2
        before, allowed = (
            _dot(scan.take(hits, axis=0) - starts[:, None], normals[:, None]),
            OFF_PLANE + DRIFT * TRAVELLED,
        )
        screen = seen & (before > allowed)
        step = (seen & ~screen).argmax(axis=1)
        at = np.arange(len(starts)), step
        screens = screen.cumsum(axis=1)[at]
        return np.where(
            seen[at] & (abs(before[at]) <= allowed[step]) & (screens > 0) & (2 * screens >= step),
            hits[at],
            -1,
        )


def _rays(starts: np.ndarray, onward: np.ndarray, sensor: np.ndarray) -> np.ndarray:
    return (starts - sensor.astype(np.float32))[:, None] + onward[:, None] * TRAVELLED[:, None]


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...a,...a->...", a, b)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors) + TINY)[..., None]
