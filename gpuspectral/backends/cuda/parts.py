"""The parts of a scan, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Groups
from ..interface.merging import Merges
from ..interface.parts import CORE, LEAST_MASS, LEAST_WIDTH, MEASURES, Measures, Samples
from .launch import THREADS, kernels
from .phases import in_phases, zeroed
from .points import chosen_tree
from .transfers import upload

CLOSEST_PHASES = 8  # six levels of boxes at most, the search, and the table


class CudaParts:
    def holds(self, merges: Merges, least: int, power: float) -> Array:
        n, sides = len(merges.size), (merges.weight, merges.size, merges.mass, merges.other_mass)
        held = cupy.empty(n, np.float32)
        kernels("parts").holds.over(n, *sides, n, least, power, LEAST_MASS, held)
        return held

    def measure_parts(self, groups: Groups, samples: Samples, foot: float) -> Measures:
        table = cupy.empty((groups.count, MEASURES), np.float32)
        kernels("parts").measure_parts(
            groups.count, THREADS, groups.members, groups.starts, *samples, foot, CORE, LEAST_WIDTH, table
        )
        return Measures.of(table.get())

    def closest_pairs(
        self, points: Array, labels: Array, pieces: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        n, count = len(points), len(pieces)
        (tallies, best), table = zeroed(CLOSEST_PHASES, count), cupy.empty((count, 4), float)
        problem = points, labels, n, upload(pieces), upload(floors), count
        scratch = *chosen_tree(n, 3), cupy.empty(n, np.int32)
        in_phases(kernels("parts").closest_pairs, n, tallies, best.view(np.uint64), *problem, *scratch, table)
        return table.get()
