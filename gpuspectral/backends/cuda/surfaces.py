"""Points in space on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph, Groups
from ..interface.surfaces import LEAST_SPREAD, VOXEL_REACH, Planes, Voxels
from .launch import ROW_LANES, THREADS, kernels
from .transfers import running_totals, upload

BOUNDED_EACH = 16  # rows for a thread, so that few warps queue at the bounds
SWEEPS = 32  # between two waits; a path through a tree has some tens of steps


class CudaSurfaces:
    def bounds(self, rows: Array, centre: np.ndarray, limit: float) -> np.ndarray | None:
        greatest, threads = cupy.zeros(7, np.uint64), -(-len(rows) // BOUNDED_EACH)
        kernels("voxels", Input=rows.dtype).bounds.over(threads, rows, len(rows), *centre, limit, greatest)
        found, sign = cupy.asnumpy(greatest), np.uint64(1 << 63)
        values = np.where(found & sign, found ^ sign, ~found)[:6].view(float)
        return None if found[6] else np.array([-values[:3], values[3:]])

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

    def group_keys(self, keys: Array) -> Groups:
        n, module, order = len(keys), kernels("runs"), cupy.argsort(keys)
        heads, labels, members = cupy.empty(n, np.int64), cupy.empty(n, np.int32), cupy.empty(n, np.int32)
        module.mark_heads.over(n, keys, order, n, heads)
        totals, count = running_totals(heads)
        starts = cupy.empty(count + 1, np.int64)
        module.list_runs.over(n, totals, order, n, labels, members, starts)
        return Groups(labels, members, starts)

    def least_of_groups(self, labels: Array, count: int, values: Array) -> Array:
        greatest, items, module = cupy.zeros(count, np.uint64), cupy.empty(count, np.int32), kernels("runs")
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
