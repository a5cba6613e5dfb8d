"""Putting the tree's levels in order, and measuring them, on the CPU."""

import math
from collections.abc import Sequence

import numpy as np

from ..interface import Array
from ..interface.levels import Curve
from ..interface.merging import Merges

TINY = np.finfo(float).tiny


class CpuLevels:
    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        waits = np.full(len(sizes), steps, np.int32)
        for doublings in reversed(range(steps)):
            waits[np.flatnonzero(sizes >= small / (1 << doublings))[: 1 << doublings]] = doublings
        return waits

    def level_curve(self, merges: Merges, order: Array) -> Curve:
        volume, columns = float(merges.mass[order[0]]), (merges.weight, merges.mass, merges.other_mass)
        weight, ours, theirs = (column.take(order[1:]).astype(float) / volume for column in columns)
        theirs = np.maximum(theirs, TINY)
        both = ours + theirs
        gained = ours * np.log2(both / ours) + theirs * np.log2(both / theirs)
        bits, cut, chance = (np.r_[0, np.cumsum(each)] for each in (gained, weight, ours * theirs))
        return Curve(np.arange(1.0, len(order) + 1), bits, cut / np.maximum(chance, TINY))

    def cut_ahead(self, curve: Curve, level: int, look: float) -> float:
        return float(np.interp(curve.bits[level] + look, curve.bits, curve.cut))

    def elbows(
        self, curve: Curve, looks: Sequence[float], power: float, margin: float, by_count: float
    ) -> Array:
        counts, bits, cut = curve
        by_chance, evidence = margin + by_count / counts, np.zeros(len(counts))
        for look in looks:
            ahead, expected = np.interp(bits + look, bits, cut), cut * np.exp2(math.sqrt(look) * by_chance)
            evidence += (ahead**power - expected**power) / math.sqrt(look)
        return evidence * bits
