"""The tree of boxes that searches points of few dimensions on CUDA."""

from functools import partial
from typing import Any

import cupy
import numpy as np

from ..interface import Array, Graph, Neighbours
from ..interface.points import TREE_DIMENSIONS
from ..interface.search import Approve, check_neighbour_count
from .card import per_launch
from .graphs import unfilled
from .launch import WARP, Kernel, kernels
from .transfers import running_totals

MOST_WARPS = 4  # as in kernels/tree_queries.cuh
HEAP_BYTES = 36 * 1024  # shared memory for a block's heaps; every GPU allows this much without opting in
GROUP_LEAVES = 4  # the leaves that a warp's queries may spread over: farther apart they share no work
LIKELY_WITHIN = 256  # points in a radius, as guessed for the launches that count them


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
    """A `Search` in which warps walk the points' boxes."""

    def __init__(self, points: Array) -> None:
        self.points, self.boxes, self.dtype = points, _boxes(points), points.dtype
        self.kernels = partial(kernels, Real=points.dtype, D=_padded(points))

    def nearest(self, k: int, queries: Array | None = None, tally: Array | None = None) -> Neighbours:
        """The number of distances computed is added to `tally`, one uint64."""
        check_neighbour_count(k, len(self.points), queries is None)
        shape = len(self.points if queries is None else queries), k
        found = Neighbours(cupy.empty(shape, np.int32), cupy.empty(shape, self.dtype))
        if (heaps := WARP * k * (self.dtype.itemsize + 4)) <= HEAP_BYTES:
            self._walk(self.kernels("tree").nearest, queries, k, k, *found, tally, heap=heaps)
        else:
            self._walk(self.kernels("tree_rare").nearest_in_place, queries, k, k, *found, tally)
        return found

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        limits, count = np.finfo(self.dtype), len(self.points if queries is None else queries)
        radius = self.dtype.type(min(max(squared_radius, float(limits.tiny)), float(limits.max) / 2))
        bound, counts = np.nextafter(radius, limits.max), cupy.zeros(count + 1, np.int64)
        walk = partial(self._walk, self.kernels("tree_rare").within, queries)
        walk(LIKELY_WITHIN, bound, counts, None, None)
        indptr, entries = running_totals(counts)
        approve(entries)
        graph = unfilled(indptr, entries, self.dtype)
        if entries:
            walk(entries // count, bound, indptr, graph.indices, graph.weights)
        return graph

    def _walk(self, kernel: Kernel, queries: Array | None, wanted: int, *rest: Any, heap: int = 0) -> None:
        """Launch a search for about `wanted` points for each query, with `heap` shared bytes for a warp."""
        (n, d), count = self.points.shape, len(self.points if queries is None else queries)
        group = max(1, min(WARP, GROUP_LEAVES * WARP * count // n))
        warps = min(MOST_WARPS, HEAP_BYTES // max(heap, 1))
        most = per_launch(warps * WARP * WARP * (WARP + wanted) << d, self.dtype)  # each dimension doubles it
        blocks, problem = -(-count // (group * warps)), (self.points, self.boxes, n, d, queries, count, group)
        kernel.in_parts(most, blocks, warps * WARP, *problem, *rest, shared_bytes=warps * heap)
