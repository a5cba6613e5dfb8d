"""Putting the tree's levels in order, and measuring them, on CUDA."""

import cupy
import numpy as np

from ..interface import Array
from ..interface.merging import Merges
from .launch import THREADS, WARP, kernels

WAITING_SPAN = 1024  # as in kernels/levels.cu
CURVE_BLOCKS = 1024  # at most; each adds up the totals of all before it


class CudaLevels:
    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        n, module, spans = len(sizes), kernels("levels"), -(-len(sizes) // WAITING_SPAN)
        counts, lasts = cupy.empty((steps, spans), np.int32), cupy.empty(steps, np.int64)
        waits = cupy.empty(n, np.int32)
        module.count_large.over(spans * WARP, sizes, n, small, steps, spans, counts)
        module.last_placed(steps, THREADS, sizes, n, small, spans, counts, lasts)
        module.waiting_times.over(n, sizes, n, small, steps, lasts, waits)
        return waits

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        n, module = len(order), kernels("levels")
        span = THREADS * -(-n // (THREADS * CURVE_BLOCKS))
        blocks, (bits, cut, chance) = -(-n // span), (cupy.empty(n) for _ in range(3))
        recorded, totals = (merges.weight, merges.mass, merges.other_mass), cupy.empty((3, blocks))
        module.sum_merges(blocks, THREADS, order, n, span, *recorded, bits, cut, chance, totals)
        module.finish_curve(blocks, THREADS, n, span, totals, bits, cut, chance)
        return bits, cut, chance
