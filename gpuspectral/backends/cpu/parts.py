"""The parts of a scan, on the CPU."""

import numpy as np

from ..interface import Array, Groups
from ..interface.merging import Merges
from ..interface.parts import CORE, LEAST_MASS, LEAST_WIDTH, Measures, Samples
from .kd_tree import CpuKdTree
from .surfaces import TINY, CpuSurfaces


class CpuParts(CpuKdTree, CpuSurfaces):
    def holds(self, merges: Merges, least: int, power: float) -> Array:
        tiny = np.float32(LEAST_MASS)
        ties = merges.weight / np.maximum(merges.mass, tiny) + merges.weight / np.maximum(
            merges.other_mass, tiny
        )
        firm = (merges.size < least) | (merges.other_mass == 0)
        return np.where(firm, np.float32(np.inf), ties * merges.size ** np.float32(power))

    def measure_parts(self, groups: Groups, samples: Samples, foot: float) -> Measures:
        sizes = np.diff(groups.starts)
        usual = sizes / np.bincount(groups.labels, 1 / (samples.widths + LEAST_WIDTH))
        core = groups.members[(samples.widths <= CORE * usual.take(groups.labels)).take(groups.members)]
        points, normals, roughness, widths, heights = (each.take(core, axis=0).T for each in samples)
        counts = np.bincount(groups.labels.take(core))
        starts = counts.cumsum() - counts

        def means(*columns: np.ndarray) -> np.ndarray:
            return np.array(
                [np.add.reduceat(each.astype(float), starts) / counts for each in columns], np.float32
            )

        centres = means(*points)
        ways, feet = np.repeat(centres, counts, axis=1) - points, abs(heights) < foot
        inward = np.einsum("ai,ai->i", normals, ways) / np.sqrt(np.einsum("ai,ai->i", ways, ways) + TINY)
        rest = means(*normals, roughness, widths, inward, abs(heights), feet, feet * normals[2])
        ends = [
            np.minimum.reduceat(heights, starts),
            *(np.maximum.reduceat(each, starts) for each in (heights, points[2])),
        ]
        return Measures.of(np.vstack([sizes, centres, rest, *ends]).T.astype(np.float32))

    def closest_pairs(
        self, points: Array, labels: Array, pieces: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        table = np.full((len(pieces), 4), -1.0)
        high, loose = points[:, 2] > floors.take(labels), pieces.take(labels)
        sources, targets = np.flatnonzero(high & loose), np.flatnonzero(high & ~loose)
        if len(sources) and len(targets):
            indices, squared = self.tree_neighbours(
                points.take(targets, axis=0), 1, points.take(sources, axis=0)
            )
            best = self.least_of_groups(labels[sources], len(pieces), squared[:, 0])
            found, best = best >= 0, best[best >= 0]
            across = targets[indices[best, 0]]
            table[found] = np.c_[sources[best], across, labels[across], np.sqrt(squared[best, 0])]
        return table
