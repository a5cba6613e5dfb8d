"""k-means steps on CUDA."""

import cupy
import numpy as np

from ..interface import Array
from ..interface.centres import HOPE, SETTLED, TICKS, Assignment, CentreOperations
from .card import current_card, per_launch
from .launch import THREADS, WARP, kernels
from .phases import in_phases, most_blocks, zeroed
from .transfers import upload

SEEDING_BLOCK, SEEDING_TRIALS = 1024, 8  # as in kernels/seeding.cu
STEP_PHASES = 3  # as in kernels/lloyd.cu
CENTRES = 16  # likewise: a thread measures this many at a time
TABLE_VALUES = 1 << 25  # the most values in the blocks' tables of partial sums, all together
TEAMS = (8, 4, 2, 1)


class CudaCentres(CentreOperations):
    def sample_rows(self, weights: Array, importance: Array, draws: np.ndarray) -> tuple[Array, Array]:
        n, size, module = len(weights), len(draws), kernels("sampling")
        ticks = cupy.empty(n, np.int64)
        rows, shares = cupy.empty(size, np.int32), cupy.empty(size, np.float32)
        module.count_ticks.over(n, weights, weights.sum(), importance, importance.sum(), n, TICKS, ticks)
        module.draw_rows.over(size, cupy.cumsum(ticks), weights, n, upload(draws, float), size, rows, shares)
        return rows, shares

    def seed_centres(self, points: Array, weights: Array, draws: np.ndarray) -> Array:
        (n, d), (restarts, k, trials) = points.shape, draws.shape
        candidates = cupy.empty((restarts, d, SEEDING_TRIALS), np.float32)
        distances = cupy.empty((restarts, 2 + SEEDING_TRIALS, n), np.float32)
        centres = cupy.empty((restarts, k, d), np.float32)
        sample = cupy.ascontiguousarray(points.T), weights, n, d, upload(draws, float)
        tried = -(-trials // SEEDING_TRIALS) * SEEDING_TRIALS
        terms, seed = restarts * n * tried * (d + current_card().double_cost), kernels("seeding").seed_centres
        for first in range(0, k, most := per_launch(terms, blocks=restarts)):
            steps = k, first, min(first + most, k), trials
            seed(restarts, SEEDING_BLOCK, *sample, *steps, candidates, distances, centres)
        return centres

    def lloyd(self, points: Array, weights: Array, centres: Array, steps: int) -> tuple[Array, Assignment]:
        (n, d), (restarts, k, _) = points.shape, centres.shape
        teams = next(count for count in TEAMS if count == 1 or count * (d + 2) <= THREADS)
        most = max(1, min(most_blocks(), TABLE_VALUES // (teams * k * (d + 2))) // restarts)
        span = THREADS * max(1, -(-n // (most * THREADS)))
        spans = -(-n // span)
        tables = cupy.empty(restarts * (spans * teams * k * (d + 2) + 2))
        labels, squared = cupy.empty((restarts, n), np.int32), cupy.empty((restarts, n), np.float32)
        means = cupy.empty((min(steps, 2), *centres.shape), np.float32)  # the steps write these in turn
        totals = cupy.empty(restarts * k * 2 + 1)  # the last is the count of steps taken, negative at a pause
        given = points, weights, n, d, centres, restarts, k, span, spans, teams
        rest = steps, SETTLED, HOPE, labels, squared, tables, means, totals
        threads = restarts * max(spans * THREADS, k * (d + 2) * WARP // 2)
        terms = restarts * n * (d + 2) * (k + CENTRES + 2 * current_card().double_cost)
        for first in range(0, steps, each := min(steps, per_launch(terms, blocks=restarts * spans))):
            tallies = zeroed(STEP_PHASES * each)[0]
            in_phases(kernels("lloyd").lloyd, threads, tallies, *given, first, first + each, *rest)
            if (taken := int((found := totals.get())[-1])) > 0:
                break
        last = Assignment(labels, squared, means[(taken - 1) % 2], found[:-1].reshape(restarts, k, 2))
        return centres if taken == 1 else means[taken % 2], last
