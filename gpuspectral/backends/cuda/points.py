"""Points on CUDA: standardising them, and making nodes of them with one wait."""

import math

import cupy
import numpy as np
from numpy.typing import DTypeLike

from ..interface import Array, SparseRows
from ..interface.points import CROWD, FARTHEST, INNER_SHELL, Cloud, Standardised, first_bits
from .launch import ROW_LANES, kernels, lanes_for
from .transfers import upload

COUNTED_EACH = 32  # items that each thread counts, so that few warps contend for the total
STATUS = 3  # words, as in kernels/nodes.cu
FEW_KEYS = 4096  # up to this many keys are ranked in one launch; a library's sort takes several and a wait


class CudaPoints:
    def standardise(
        self, points: Array, centre: np.ndarray, scale: float, dtype: DTypeLike, unit: bool = False
    ) -> Standardised:
        if isinstance(points, SparseRows):
            (indptr, columns, values), n, placed = points.matrix.arrays, len(points), None
        else:
            indptr, columns, values, n, placed = None, None, points, len(points), upload(centre, float)
        length, out = values.size // max(n, 1), cupy.empty(values.shape, dtype)
        reach, hashes, lanes = cupy.empty(n, np.float32), cupy.empty(n, np.uint64), lanes_for(length, 2)
        kernel = kernels("standardise", Input=values.dtype, Real=out.dtype).standardise
        layout = indptr, columns, n, length, lanes
        kernel.over(n * lanes, values, *layout, unit, placed, scale, FARTHEST, out, reach, hashes)
        out = out if indptr is None else SparseRows(points.matrix.with_weights(out), points.columns)
        return Standardised(out, reach, hashes)

    def make_nodes(self, rows: Standardised, limit: float, collapse: bool, spatial: bool) -> Cloud | None:
        (n, d), module = rows.points.shape, kernels("nodes", Real=rows.points.dtype)
        zeros = cupy.zeros(STATUS + 3 * n * collapse, np.uint32)
        status = zeros[:STATUS]
        slot_of_copy, table = (zeros[STATUS : STATUS + n], zeros[STATUS + n :]) if collapse else (None, None)
        module.find_copies.over(n, *rows, n, d, limit, table, slot_of_copy, status)

        nodes = _sorted(rows, slot_of_copy, status, spatial=True) if spatial else None
        copies, out_of_range, crowded = status.tolist()
        if out_of_range:
            return None
        if nodes is None and not copies:
            every = cupy.arange(n, dtype=np.int32)
            return Cloud(rows.points, rows.reach, every, every, None, False)
        points, reach, node_of_row, row_of_node = nodes or _sorted(rows, slot_of_copy, status, spatial=False)
        size, counts = n - copies, None
        if copies:
            joined, counts = cupy.zeros(size, np.int32), cupy.empty(size, np.float32)
            later = row_of_node[size:]
            module.join_copies.over(copies, later, copies, table, slot_of_copy, node_of_row, joined)
            module.total_counts.over(size, joined, size, counts)
        points = points[:size] if spatial else self.take_rows(rows.points, row_of_node[:size])
        return Cloud(points, reach[:size], node_of_row, row_of_node[:size], counts, bool(crowded))

    def count_unresolved(self, squared: Array, reach: Array, margin: float, least: float) -> Array:
        total, kernel = cupy.zeros(1, np.uint32), kernels("nodes", Real=squared.dtype).count_unresolved
        kernel.over(len(reach), squared, reach, *squared.shape, margin, least, total)
        return total

    def take_rows(self, values: Array, rows: Array, out: Array | None = None) -> Array:
        out = cupy.empty((len(rows), *values.shape[1:]), values.dtype) if out is None else out
        words = math.prod(values.shape[1:]) * values.itemsize // 4
        source, target = cupy.ascontiguousarray(values).view(np.uint32), out.view(np.uint32)
        wide = words % 4 == 0 and (source.data.ptr | target.data.ptr) % 16 == 0
        module = kernels("copies")
        take, each = (module.take_packs, words // 4) if wide else (module.take_words, words)
        take.over(len(rows) * each, source, cupy.ascontiguousarray(rows), len(rows), each, target)
        return out

    def count(self, mask: Array) -> int:
        total = cupy.zeros((), np.uint64)
        threads = -(-mask.size // COUNTED_EACH)
        kernels("labels").count_true.over(threads, cupy.ascontiguousarray(mask), mask.size, total)
        return int(total)

    def morton_keys(self, points: Array, prefix: Array | None, skip: int, bits: int) -> Array:
        keys, kernel = cupy.empty(len(points), np.uint64), kernels("nodes", Real=points.dtype).morton_keys
        kernel.over(len(points), points, *points.shape, prefix, skip, bits, INNER_SHELL, None, keys)
        return keys


def _sorted(
    rows: Standardised, slot_of_copy: Array | None, status: Array, spatial: bool
) -> tuple[Array, ...]:
    """The first four fields of `Cloud`, with the copies last. Unless `spatial`, the points are left out."""
    (n, d), module = rows.points.shape, kernels("nodes", Real=rows.points.dtype)
    keys, bits = cupy.empty(n, np.uint64), first_bits(d) if spatial else 0
    module.morton_keys.over(n, rows.points, n, d, None, 0, bits, INNER_SHELL, slot_of_copy, keys)
    if n > FEW_KEYS:
        order = cupy.argsort(keys)
    else:
        order = cupy.empty(n, np.int64)
        module.order_keys.over(n * ROW_LANES, keys, n, order)
    points = cupy.empty((n, d), rows.points.dtype) if spatial else None
    nodes = points, cupy.empty(n, np.float32), cupy.empty(n, np.int32), cupy.empty(n, np.int32)
    module.place_nodes.over(n, rows.points, rows.reach, keys, order, n, d, CROWD, *nodes, status)
    return nodes
