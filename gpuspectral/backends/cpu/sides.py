"""The sides of scanned surfaces, on the CPU."""

import numpy as np
from scipy import sparse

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
from .graphs import as_matrix
from .joining import choices, followed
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

    def outward(self, surface: Sided, indices: Array, votes: Array) -> Array:
        (_, normals, roughness, ground), n = surface, len(votes)
        cast = np.flatnonzero(votes)
        whole = np.rint(votes.take(cast) * rules.WHOLE_VOTE).astype(np.int32)
        first, second = cast // votes.shape[1], indices.take(cast)

        smooth = (roughness < rules.SHEET) & ~ground
        within, signs = smooth.take(first) & smooth.take(second), np.ones(n, np.int32)
        sheets, signs = _joined(np.arange(n), signs, first[within], second[within], whole[within])
        bulges, sizes = _bulges(surface, sheets, signs, 0)
        curled = (abs(bulges) > rules.CURLED * sizes).take(sheets)
        signs[curled & (bulges.take(sheets) < 0)] *= -1

        known = ground | curled
        say = np.where(known, rules.GROUND_SAY * signs, normals[:, 2])
        groups, signs = _joined(np.where(known, n, sheets), signs, first, second, whole)
        signs[_bulges(surface, groups, signs, say)[0].take(groups) < 0] *= -1
        return normals * signs.astype(np.float32)[:, None]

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


def _joined(
    groups: np.ndarray,
    signs: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's group and sign after joining by the votes between the points `first` and `second`."""
    count = len(groups) + 1
    votes, first, second = (
        votes * signs.take(first) * signs.take(second),
        groups.take(first),
        groups.take(second),
    )
    for _ in range(rules.SIDE_ROUNDS):
        apart = np.flatnonzero(first != second)
        first, second = first.take(apart), second.take(apart)
        pairs = np.minimum(first, second).astype(np.int32), np.maximum(first, second).astype(np.int32)
        totals = sparse.csr_array((votes.take(apart), pairs), (count, count)).tocoo()
        first, second, votes = totals.row, totals.col, totals.data
        firm = np.flatnonzero(votes)
        if not len(firm):
            break
        ends, opposed = followed(choices(count, first.take(firm), second.take(firm), votes.take(firm)))
        flips = np.where(opposed, np.int32(-1), np.int32(1))
        votes, signs = votes * flips.take(first) * flips.take(second), signs * flips.take(groups)
        groups, first, second = ends.take(groups), ends.take(first), ends.take(second)
    return groups, signs


def _bulges(
    surface: Sided, groups: np.ndarray, signs: np.ndarray, say: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's signed sum of `say` and of the cosines with the way from its centre; and its size."""
    sizes = np.bincount(groups)
    ways = np.array(
        [axis - (np.bincount(groups, axis) / sizes.clip(1)).take(groups) for axis in surface.points.T],
        np.float32,
    )
    cosines = np.einsum("ia,ai->i", surface.normals, ways) / np.sqrt(np.einsum("ai,ai->i", ways, ways) + TINY)
    return np.bincount(groups, (cosines + say) * signs), sizes


def _rays(starts: np.ndarray, onward: np.ndarray, sensor: np.ndarray) -> np.ndarray:
    return (starts - sensor.astype(np.float32))[:, None] + onward[:, None] * TRAVELLED[:, None]


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...a,...a->...", a, b)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors) + TINY)[..., None]
