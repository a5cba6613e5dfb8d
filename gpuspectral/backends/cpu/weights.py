"""Self-tuning weights on the CPU."""

import numpy as np

from ..interface import Array, Neighbours
from ..interface.weights import WIDTH_LIMIT, Falloff, Scales
from .threads import Threads, row_slices


class CpuWeights(Threads):
    def local_scales(
        self, neighbours: Neighbours, typical: float, fading: float, faintest: float, wide: float, jump: float
    ) -> Scales:
        size, k = neighbours.squared.shape
        scales = Scales(*(np.empty(size, np.float32) for _ in Scales._fields))

        def work(rows: slice) -> None:
            with np.errstate(over="ignore", under="ignore"):
                squared = neighbours.squared[rows].astype(np.float32, copy=False)
                width = (np.einsum("ij->i", np.sqrt(squared)) / k).clip(1 / WIDTH_LIMIT, WIDTH_LIMIT)
                scales.width[rows], scales.reach[rows] = width, squared[:, -1]
                scales.strength[rows] = np.maximum(np.minimum(typical / width, 1) ** fading, faintest)
                if k > 2:
                    far = np.flatnonzero(squared[:, -1] > np.float32(wide))
                    before, after = squared[far, 1:-1], squared[far, 2:]
                    ends = np.where(after > np.float32(jump) * before, before, after[:, -1:])
                    scales.reach[rows][far] = ends.min(axis=1)

        self.map(work, row_slices(size, k))
        return scales

    def tuned_weights(
        self, neighbours: Neighbours, own: Scales, theirs: Scales, falloff: Falloff, out: Array | None = None
    ) -> Array:
        sharpness, ends, floor = falloff
        weights = np.empty(neighbours.indices.shape, np.float32) if out is None else out

        def work(rows: slice) -> None:
            others = neighbours.indices[rows].astype(np.intp)
            with np.errstate(over="ignore", under="ignore"):
                squared = neighbours.squared[rows].astype(np.float32, copy=False)
                values = np.exp(squared / (theirs.width.take(others) * own.width[rows, None]) * -sharpness)
            if ends:
                short = np.flatnonzero(squared[:, -1] > own.reach[rows])  # few rows pass their own reach
                reach = np.maximum(theirs.reach.take(others[short]), own.reach[rows][short, None])
                values[short] *= squared[short] <= reach
            values += floor
            weights[rows] = values * np.minimum(theirs.strength.take(others), own.strength[rows, None])

        self.map(work, row_slices(*weights.shape))
        return weights
