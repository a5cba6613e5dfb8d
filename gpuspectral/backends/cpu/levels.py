"""Putting the tree's levels in order, and measuring them, on the CPU."""

import numpy as np

from ..interface import Array
from ..interface.merging import Merges

TINY = np.finfo(float).tiny


class CpuLevels:
    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        waits = np.full(len(sizes), steps, np.int32)
        for doublings in reversed(range(steps)):
            waits[np.flatnonzero(sizes >= small / (1 << doublings))[: 1 << doublings]] = doublings
        return waits

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        volume, columns = float(merges.mass[order[0]]), (merges.weight, merges.mass, merges.other_mass)
        weight, ours, theirs = (column.take(order[1:]).astype(float) / volume for column in columns)
        theirs = np.maximum(theirs, TINY)
        both = ours + theirs
        gained = ours * np.log2(both / ours) + theirs * np.log2(both / theirs)
        bits, cut, chance = (np.r_[0, np.cumsum(each)] for each in (gained, weight, ours * theirs))
        return bits, cut / np.maximum(chance, TINY), 2 * chance
