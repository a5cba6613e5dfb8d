"""Points on CUDA, and the tree that searches them in few dimensions."""

import math
from functools import partial
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from ..interface import Approve, Array, Graph, Neighbours, SparseRows
from ..interface.points import FARTHEST, INNER_SHELL, TREE_DIMENSIONS, Nodes, Standardised
from ..interface.tiles import check_neighbour_count
from .card import per_launch
from .launch import WARP, Kernel, kernels, lanes_for
from .nodes import make_nodes
from .transfers import running_totals, upload

MOST_WARPS = 4  # as in kernels/tree_queries.cuh
HEAP_BYTES = 36 * 1024  # shared memory for a block's heaps; every GPU allows this much without opting in
COUNTED_EACH = 32  # items that each thread counts, so that few warps contend for the total
GROUP_LEAVES = 4  # the leaves that a warp's queries may spread over: farther apart they share no work
LIKELY_WITHIN = 256  # points in a radius, as guessed for the launches that count them


class CudaPoints:
    def standardise(
        self, points: Array, centre: np.ndarray, scale: float, dtype: DTypeLike, unit: bool = False
    ) -> Standardised:
        return _standardised(points, None, None, points.shape, unit, upload(centre, float), scale, dtype)

    def standardise_sparse(
        self, rows: SparseRows, scale: float, dtype: DTypeLike, unit: bool
    ) -> Standardised:
        matrix, shape = rows.matrix, (len(rows), rows.matrix.entries // max(len(rows), 1))
        placed = _standardised(matrix.weights, matrix.indptr, matrix.indices, shape, unit, None, scale, dtype)
        return placed._replace(points=SparseRows(matrix.with_weights(placed.points), rows.columns))

    def make_nodes(self, rows: Standardised, limit: float, collapse: bool, spatial: bool) -> Nodes | None:
        return make_nodes(self.take_rows, rows, limit, collapse, spatial)

    def count_unresolved(self, squared: Array, reach: Array, margin: float, least: float) -> Array:
        total = cupy.zeros(1, np.uint32)
        kernels("nodes", Real=squared.dtype).count_unresolved.over(
            len(reach), squared, reach, *squared.shape, margin, least, total
        )
        return total

    def take_rows(self, values: Array, rows: Array, out: Array | None = None) -> Array:
        out = cupy.empty((len(rows), *values.shape[1:]), values.dtype) if out is None else out
        words = math.prod(values.shape[1:]) * values.itemsize // 4
        source, target = cupy.ascontiguousarray(values).view(np.uint32), out.view(np.uint32)
        wide = words % 4 == 0 and (source.data.ptr | target.data.ptr) % 16 == 0
        take, each = (
            (kernels("copies").take_packs, words // 4) if wide else (kernels("copies").take_words, words)
        )
        take.over(len(rows) * each, source, cupy.ascontiguousarray(rows), len(rows), each, target)
        return out

    def count(self, mask: Array) -> int:
        total = cupy.zeros((), np.uint64)
        threads = -(-mask.size // COUNTED_EACH)
        kernels("labels").count_true.over(threads, cupy.ascontiguousarray(mask), mask.size, total)
        return int(total)

    def morton_keys(self, points: Array, prefix: Array | None, skip: int, bits: int) -> Array:
        keys = cupy.empty(len(points), np.uint64)
        kernels("nodes", Real=points.dtype).morton_keys.over(
            len(points), points, *points.shape, prefix, skip, bits, INNER_SHELL, None, keys
        )
        return keys

    def tree_index(self, points: Array) -> Any:
        return _boxes(points)

    def tree_neighbours(
        self, points: Array, k: int, queries: Array | None = None, index: Any = None
    ) -> Neighbours:
        check_neighbour_count(k, len(points), queries is None)
        return Tree(points, queries, index).nearest(k)

    def tree_within(
        self,
        points: Array,
        squared_radius: float,
        approve: Approve,
        queries: Array | None = None,
        index: Any = None,
    ) -> Graph:
        return Tree(points, queries, index).within(squared_radius, approve)


def _standardised(
    values: Array,
    indptr: Array | None,
    columns: Array | None,
    shape: tuple[int, int],  # the rows, and their mean length
    unit: bool,
    centre: Array | None,
    scale: float,
    dtype: DTypeLike,
) -> Standardised:
    n, lanes = shape[0], lanes_for(shape[1], 2)
    result = Standardised(
        cupy.empty(values.shape, dtype), cupy.empty(n, np.float32), cupy.empty(n, np.uint64)
    )
    kernels("standardise", Input=values.dtype, Real=np.dtype(dtype)).standardise.over(
        n * lanes, values, indptr, columns, *shape, lanes, unit, centre, scale, FARTHEST, *result
    )
    return result


def _padded(points: Array) -> int:
    return 3 if points.shape[1] <= 3 else TREE_DIMENSIONS


def _boxes(points: Array) -> Array:
    """The tree of kernels/tree_walk.cuh."""
    (n, d), make_boxes = points.shape, kernels("tree", Real=points.dtype, D=_padded(points)).make_boxes
    sizes = [-(-n // WARP)]
    while sizes[-1] > WARP:
        sizes.append(-(-sizes[-1] // WARP))
    level = boxes = cupy.empty((sum(sizes), 2, -(-_padded(points) // 4) * 4), points.dtype)
    make_boxes.over(n, points, d, None, n, boxes)
    for size in sizes[:-1]:
        make_boxes.over(size, None, d, level[:size], size, level[size:])
        level = level[size:]
    return boxes


class Tree:
    """The points' boxes, and the queries that will walk them."""

    def __init__(self, points: Array, queries: Array | None = None, boxes: Array | None = None) -> None:
        (n, d), self.dimensions, self.dtype = points.shape, points.shape[1], points.dtype
        self.kernels = partial(kernels, Real=points.dtype, D=_padded(points))
        boxes = _boxes(points) if boxes is None else boxes
        self.count = n if queries is None else len(queries)
        group = max(1, min(WARP, GROUP_LEAVES * WARP * self.count // n))
        self.warps = -(-self.count // group)
        self.arguments = points, boxes, n, d, queries, self.count, group

    def nearest(self, k: int, tally: Array | None = None) -> Neighbours:
        """The k nearest to each query. The number of distances computed is added to `tally`, one uint64."""
        found = Neighbours(cupy.empty((self.count, k), np.int32), cupy.empty((self.count, k), self.dtype))
        heaps = WARP * k * (self.dtype.itemsize + 4)
        if heaps <= HEAP_BYTES:
            kernel = self.kernels("tree").nearest
        else:
            kernel, heaps = self.kernels("tree_rare").nearest_in_place, 0
        self._walk(kernel, k, k, *found, tally, heap_bytes=heaps)
        return found

    def within(self, squared_radius: float, approve: Approve) -> Graph:
        limits, kernel = np.finfo(self.dtype), self.kernels("tree_rare").within
        radius = self.dtype.type(min(max(squared_radius, float(limits.tiny)), float(limits.max) / 2))
        bound, counts = np.nextafter(radius, limits.max), cupy.zeros(self.count + 1, np.int64)
        self._walk(kernel, LIKELY_WITHIN, bound, counts, None, None)
        indptr, entries = running_totals(counts)
        approve(entries)
        graph = Graph(indptr, cupy.empty(entries, np.int32), cupy.empty(entries, self.dtype))
        if entries:
            self._walk(kernel, entries // self.count, bound, indptr, graph.indices, graph.weights)
        return graph

    def _walk(self, kernel: Kernel, wanted: int, *arguments: Any, heap_bytes: int = 0) -> None:
        """Launch a search for about `wanted` points for each query. The work doubles with each dimension."""
        warps = min(MOST_WARPS, HEAP_BYTES // max(heap_bytes, 1))
        most = per_launch(warps * WARP * WARP * (WARP + wanted) << self.dimensions, self.dtype)
        grid = most, -(-self.warps // warps), warps * WARP
        kernel.in_parts(*grid, *self.arguments, *arguments, shared_bytes=warps * heap_bytes)
