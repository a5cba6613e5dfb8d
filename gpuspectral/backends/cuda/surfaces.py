"""Points in space on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph, Groups
from ..interface.surfaces import LEAST_SPREAD, VOXEL_REACH, Planes, Voxels
from .launch import ROW_LANES, THREADS, kernels
from .transfers import upload

SWEEPS = 32  # between two waits; a path through a tree has some tens of steps


class CudaSurfaces:
    def group_boxes(self, groups: Groups, rows: Array) -> Array:
        boxes = cupy.empty((groups.count, 2, 3), float)
        kernel = kernels("voxels", Input=rows.dtype).group_boxes
        kernel(groups.count, THREADS, rows, groups.members, groups.starts, boxes)
        return boxes

    def to_voxels(self, rows: Array, origin: np.ndarray, axes: np.ndarray) -> Voxels:
        n, frame = len(rows), upload(np.vstack([origin, axes]), float)
        voxels = Voxels(cupy.empty((n, 3), np.float32), cupy.empty(n, np.uint64))
        kernels("voxels", Input=rows.dtype).to_voxels.over(n, rows, n, frame, VOXEL_REACH, *voxels)
        return voxels

    def least_of_groups(self, labels: Array, count: int, values: Array) -> Array:
        greatest, items, module = cupy.zeros(count, np.uint64), cupy.empty(count, np.int32), kernels("least")
        module.offer_values.over(len(labels), labels, cupy.ascontiguousarray(values), len(labels), greatest)
        module.read_offers.over(count, greatest, count, items)
        return items

    def fit_planes(self, points: Array, indices: Array, facing: Array | None = None) -> Planes:
        (n, k), kernel = indices.shape, kernels("surfaces").fit_planes
        planes = Planes(cupy.empty((n, 3), np.float32), cupy.empty(n, np.float32))
        kernel.over(n * ROW_LANES, points, indices, facing, n, k, LEAST_SPREAD, *planes)
        return planes

    def nearest_seed(self, graph: Graph, seeds: Array) -> Array:
        n, module = graph.size, kernels("paths")
        before, after, labels = cupy.empty(n, np.uint64), cupy.empty(n, np.uint64), cupy.empty(n, np.int32)
        module.plant_seeds.over(n, seeds, n, before)
        while True:
            changes = cupy.zeros((), np.uint64)
            for counted in [None] * (SWEEPS - 1) + [changes]:
                module.relax.over(n * ROW_LANES, *graph.arrays, n, before, after, counted)
                before, after = after, before
            if not int(changes):
                break
        module.read_labels.over(n, before, n, labels)
        return labels
