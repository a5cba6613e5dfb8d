"""Self-tuning weights on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Neighbours
from ..interface.weights import WIDTH_LIMIT, Falloff, Scales
from .launch import ROW_LANES, kernels


class CudaWeights:
    def local_scales(
        self, neighbours: Neighbours, typical: float, fading: float, faintest: float, wide: float, jump: float
    ) -> Scales:
        size, k = neighbours.squared.shape
        scales = Scales(*(cupy.empty(size, np.float32) for _ in Scales._fields))
        rules = typical, fading, faintest, wide, jump, 1 / WIDTH_LIMIT, WIDTH_LIMIT
        kernels("weights").local_scales.over(size * ROW_LANES, _single(neighbours), size, k, *rules, *scales)
        return scales

    def tuned_weights(
        self, neighbours: Neighbours, own: Scales, theirs: Scales, falloff: Falloff, out: Array | None = None
    ) -> Array:
        size, k = neighbours.indices.shape
        weights = cupy.empty((size, k), np.float32) if out is None else out
        lists = neighbours.indices, _single(neighbours), size, k
        kernels("weights").tuned_weights.over(size * ROW_LANES, *lists, *own, *theirs, *falloff, weights)
        return weights


def _single(neighbours: Neighbours) -> Array:
    """The squared distances in float32: coordinates may need float64, but a distance does not."""
    return neighbours.squared.astype(np.float32, copy=False)
