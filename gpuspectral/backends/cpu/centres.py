"""k-means steps on the CPU."""

import numpy as np
from scipy.sparse import csc_array

from ..interface import Array
from ..interface.centres import HOPE, SETTLED, TICKS, Assignment
from .threads import Threads, row_slices


class CpuCentres(Threads):
    def sample_rows(self, weights: Array, importance: Array, draws: np.ndarray) -> tuple[Array, Array]:
        shares = (each * (np.float64(TICKS) / each.sum()) for each in (weights, importance))
        ticks = sum((each.astype(np.int64) for each in shares), np.ones(1, np.int64))
        ends = np.cumsum(ticks)
        rows = np.searchsorted(ends[:-1], (draws * ends[-1]).astype(np.int64), side="right")
        sample_weights = weights[rows] * (ends[-1] / ticks[rows] / len(draws))
        return rows.astype(np.int32), sample_weights.astype(np.float32)

    def seed_centres(self, points: Array, weights: Array, draws: np.ndarray) -> Array:
        restarts, k, trials = draws.shape
        n, every = len(points), np.arange(restarts)
        norms = np.einsum("ij,ij->i", points, points)
        left = np.c_[-2 * points, norms, np.ones_like(norms)]
        right = np.c_[points, np.ones_like(norms), norms].T.copy()
        closest = np.full((restarts, n), np.inf, np.float32)
        chosen = np.empty((restarts, k), np.intp)
        for step in range(k):
            odds = np.cumsum(weights * (closest if step else np.ones_like(closest)), axis=1, dtype=np.float64)
            picks = [o.searchsorted(u * o[-1], "right") for o, u in zip(odds, draws[:, step], strict=True)]
            candidates = np.minimum(picks, n - 1)
            squared = (left[candidates.ravel()] @ right).reshape(restarts, trials, n)
            np.minimum(squared, closest[:, None], out=squared)
            best = (squared @ weights).argmin(axis=1)
            closest, chosen[:, step] = np.maximum(squared[every, best], 0), candidates[every, best]
        return points[chosen]

    def assign(self, points: Array, weights: Array | None, centres: Array) -> Assignment:
        (n, d), (restarts, k, _) = points.shape, centres.shape
        labels, squared = np.empty((restarts, n), np.int32), np.empty((restarts, n), np.float32)
        flat = centres.reshape(-1, d)
        halves = np.einsum("ij,ij->i", flat, flat) / 2
        offsets = k * np.arange(restarts, dtype=np.int32)

        def work(rows: slice) -> np.ndarray:
            x = points[rows]
            scores = x @ flat.T - halves  # the nearest centre has the highest c·x − |c|² / 2
            nearest = scores.reshape(len(x), restarts, k).argmax(axis=2).T.astype(np.int32)
            chosen = nearest + offsets[:, None]
            away = flat.take(chosen, axis=0)
            away -= x
            labels[:, rows], squared[:, rows] = nearest, np.einsum("rij,rij->ri", away, away)
            share = np.ones(len(x)) if weights is None else weights[rows].astype(float)
            values = np.ones((len(x), d + 1))
            starts = restarts * np.arange(len(x) + 1, dtype=np.int32)
            values[:, :d] = x
            members = csc_array((np.repeat(share, restarts), chosen.T.ravel(), starts), (len(flat), len(x)))
            inertia = np.bincount(chosen.ravel(), (share * squared[:, rows]).ravel(), len(flat))
            return np.column_stack([members @ values, inertia])

        sums = sum(self.map(work, row_slices(n, restarts * min(k, 32))), np.zeros((len(flat), d + 2)))
        sums = sums.reshape(restarts, k, d + 2)
        weight = sums[..., d : d + 1]
        means = np.divide(sums[..., :d], weight, out=centres.astype(float), where=weight > 0)
        return Assignment(labels, squared, means.astype(np.float32), sums[..., d:].copy())

    def lloyd(self, points: Array, weights: Array, centres: Array, steps: int) -> tuple[Array, Assignment]:
        found = self.assign(points, weights, centres)
        for _ in range(steps - 1):
            before, centres = found.totals[..., 1].sum(axis=1), found.means
            found = self.assign(points, weights, centres)
            after = found.totals[..., 1].sum(axis=1)
            if ((before - after <= SETTLED * before) | (after - HOPE * (before - after) > after.min())).all():
                break
        return centres, found
