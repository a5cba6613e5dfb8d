"""Neighbour search on the GPU."""

from collections.abc import Callable

import cupy
import numpy as np

from ..interface.search import PRODUCT_NOISE, Approve, Search, SearchOperations, check_neighbour_count
from ..interface.types import Array, Graph, Groups, Neighbours
from .card import Card, current_card, per_launch
from .launch import THREADS, WARP, kernels
from .tile_search import DIFFERENCE_SIDE, TileIndex, TileSearch
from .transfers import running_totals
from .tree import Tree

BUSY_BLOCKS = 2048  # enough to fill the largest GPU a few times over
WAVES = 8  # of blocks in a launch at least, so that few multiprocessors idle at its end
# Roughly, a large exact search's time for a pair of points on an H100: to select, and for each dimension.
PAIR_SECONDS = 4e-13
DIMENSION_SECONDS = 2.5e-15
MEASURED_ON = Card("H100", capability=90, multiprocessors=132, shares_host_memory=False)
# Up to these sizes every distance is kept: two launches, where shortlists take a dozen and a wait.
FEW_POINTS = 1 << 16  # a single warp goes through a query's distances
FEW_PAIRS = 1 << 24
FEW_TERMS = 1 << 32  # pairs times dimensions
SPAN = 4096  # as in kernels/sparse_distances.cu


class Tiles:
    """A `Search` by tiles."""

    def __init__(self, backend: SearchOperations, points: Array) -> None:
        self._backend, self._points, self._index = backend, points, TileIndex(points)

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours:
        points, (n, d) = self._points, self._points.shape
        check_neighbour_count(k, n, queries is None)
        rows = points if queries is None else queries
        pairs = n * max(len(rows), DIFFERENCE_SIDE)
        if n > FEW_POINTS or pairs > FEW_PAIRS or pairs * d > FEW_TERMS:
            return TileSearch(self._backend, points, k, queries).everywhere(self._index)
        squared = cupy.empty((len(rows), n), points.dtype)
        grid = -(-len(rows) // DIFFERENCE_SIDE), -(-n // DIFFERENCE_SIDE)
        all_pairs = kernels("tile_differences", Real=points.dtype).all_pairs
        all_pairs(grid, THREADS, rows, len(rows), points, n, d, squared)
        return self._backend.least_in_rows(squared, k, 0 if queries is None else None)

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        points, rows = self._points, self._points if queries is None else queries
        down, across = -(-len(rows) // DIFFERENCE_SIDE), -(-len(points) // DIFFERENCE_SIDE)
        # Few queries would leave the GPU idle, so the points are split into runs that are walked apart.
        tile = DIFFERENCE_SIDE**2 * points.shape[1]  # terms
        longest = per_launch(WAVES * tile, points.dtype, blocks=1)
        span = DIFFERENCE_SIDE * max(1, min(across, longest, down * across // BUSY_BLOCKS))
        runs = max(1, -(-len(points) // span))
        most = per_launch(tile * span / DIFFERENCE_SIDE, points.dtype)
        walk = kernels("tile_differences", Real=points.dtype).pairs_within.in_parts
        radius = min(squared_radius, float(np.finfo(points.dtype).max))
        sides = (rows, len(rows), points, len(points), points.shape[1], span, radius, queries is None)

        counts = cupy.zeros(len(rows) * runs + 1, np.int64)
        walk(most, down * runs, THREADS, *sides, counts, None, None)
        offsets, entries = running_totals(counts)
        approve(entries)
        columns, weights = cupy.empty(entries, np.int32), cupy.empty(entries, points.dtype)
        if entries:
            walk(most, down * runs, THREADS, *sides, offsets, columns, weights)
        return Graph(cupy.ascontiguousarray(offsets[::runs]), columns, weights)


class CudaSearch(SearchOperations):
    def tree_search(self, points: Array) -> Search:
        return Tree(points)

    def tile_search(self, points: Array) -> Search:
        return Tiles(self, points)

    def cell_neighbours(self, points: Array, k: int, cells: Groups, pairs: np.ndarray) -> Neighbours:
        return TileSearch(self, points, k, None).in_cells(cells, pairs)

    def nearest_candidates(self, points: Array, candidates: Array, k: int, order: Array) -> Neighbours:
        return TileSearch(self, points, k, None).among(candidates, order)

    def tile_seconds(self, n: int, dimensions: int) -> float:
        ours = current_card()
        selecting = PAIR_SECONDS * MEASURED_ON.multiprocessors / ours.multiprocessors
        summing = DIMENSION_SECONDS * MEASURED_ON.terms_per_cycle / ours.terms_per_cycle
        return n**2 * (selecting + dimensions * summing)

    def least_in_rows(self, squared: Array, k: int, own: int | None = None) -> Neighbours:
        (rows, n), kernel = squared.shape, kernels("selection", Real=squared.dtype).least_in_rows
        found = Neighbours(cupy.empty((rows, k), np.int32), cupy.empty((rows, k), squared.dtype))
        own = -1 if own is None else own
        kernel.over(rows * WARP, cupy.ascontiguousarray(squared), rows, n, k, own, *found)
        return found

    def sparse_distances(self, by_column: Graph, norms: Array) -> Callable[[Graph, Array], Array]:
        def to_points(queries: Graph, their_norms: Array) -> Array:
            n, dtype = len(norms), queries.weights.dtype
            squared, module = cupy.empty((queries.size, n), dtype), kernels("sparse_distances", Real=dtype)
            sides = *queries.arrays, their_norms, queries.size, *by_column.arrays, norms, n
            module.sparse_distances(queries.size * -(-n // SPAN), THREADS, *sides, PRODUCT_NOISE, squared)
            return squared

        return to_points
