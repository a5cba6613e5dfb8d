"""Neighbour search on the CPU: by k-d trees in few dimensions, and by tiles in many."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from ..interface.search import Approve, Search, check_neighbour_count
from ..interface.types import Array, Graph, Groups, Neighbours
from .distances import CpuDistances
from .rows import stacked
from .threads import row_slices
from .tile_distances import subtracted
from .tile_radius import pairs_within
from .tile_search import TileSearch, lifted_points

LEAF_SIZE = 24

_scipy_tree = partial(cKDTree, leafsize=LEAF_SIZE, balanced_tree=False)
# The exact search's time for a pair of points, on two cores: to select, and to multiply each dimension.
PAIR_SECONDS = 4e-10
DIMENSION_SECONDS = 6e-12


class KdTrees:
    """A `Search` by two k-d trees, each built when first needed. `run` maps a function in threads."""

    def __init__(self, run: Callable, points: np.ndarray) -> None:
        self._run, self._points = run, points

    @cached_property
    def _for_neighbours(self) -> KDTree:
        """pykdtree works in the points' own type, and takes little over half of SciPy's time."""
        return KDTree(self._points, LEAF_SIZE)

    @cached_property
    def _for_radius(self) -> cKDTree:
        return _scipy_tree(self._points)

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        points, tree = self._points, self._for_neighbours
        asked = points if queries is None else queries
        result = Neighbours(np.empty((len(asked), k), np.int32), np.empty((len(asked), k), points.dtype))
        width = k + (queries is None)

        def work(rows: slice) -> None:
            found = tree.query(np.ascontiguousarray(asked[rows], points.dtype), width, sqr_dists=True)
            squared, indices = (part.reshape(-1, width) for part in found)
            if queries is None:
                # The first column is dropped. Where it holds a copy of the point, that copy takes the point's
                # place.
                own = np.arange(rows.start, rows.stop)
                tied = np.flatnonzero(indices[:, 0] != own)
                indices[tied] = np.where(indices[tied] == own[tied, None], indices[tied, :1], indices[tied])
            result.indices[rows], result.squared[rows] = indices[:, -k:], squared[:, -k:]

        self._run(work, row_slices(len(asked), 2 * k))
        return result

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        points, tree, dtype = self._points, self._for_radius, self._points.dtype
        asked = points if queries is None else queries
        radius, slices = np.sqrt(squared_radius), row_slices(len(asked), 256)
        counts = self._run(lambda rows: _scipy_tree(asked[rows]).count_neighbors(tree, radius), slices)
        approve(int(sum(counts)) - len(points) * (queries is None))

        def work(rows: slice) -> Graph:
            pairs = _scipy_tree(asked[rows]).sparse_distance_matrix(tree, radius, output_type="ndarray")
            order = np.argsort(pairs["i"] * len(points) + pairs["j"])
            if queries is None:
                order = order[(pairs["i"] + rows.start != pairs["j"])[order]]
            indptr = pairs["i"][order].searchsorted(np.arange(rows.stop - rows.start + 1))
            return Graph(indptr, pairs["j"][order].astype(np.int32), (pairs["v"][order] ** 2).astype(dtype))

        return stacked(self._run(work, slices))


class Tiles:
    """A `Search` by tiles. `run` maps a function over items in threads."""

    def __init__(self, run: Callable, points: np.ndarray) -> None:
        self._run, self._points = run, points
        self._lifted = cache(partial(lifted_points, run, points))

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        return TileSearch(self._run, self._points, k, queries).everywhere(self._lifted)

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        return pairs_within(self._run, self._points, squared_radius, approve, queries)


class CpuSearch(CpuDistances):
    def tree_search(self, points: Array) -> Search:
        return KdTrees(self.map, points)

    def tile_search(self, points: Array) -> Search:
        return Tiles(self.map, points)

    def cell_neighbours(self, points: Array, k: int, cells: Groups, pairs: np.ndarray) -> Neighbours:
        return TileSearch(self.map, points, k, None).in_cells(cells, pairs)

    def nearest_candidates(self, points: Array, candidates: Array, k: int, order: Array) -> Neighbours:
        found = Neighbours(np.empty((len(points), k), np.int32), np.empty((len(points), k), points.dtype))

        def work(part: slice) -> None:
            rows = order[part]
            listed = np.sort(candidates[rows])
            squared = subtracted(points, rows, points, listed)
            nearest = np.argsort(squared, kind="stable")[:, :k]
            found.indices[rows] = np.take_along_axis(listed, nearest, axis=1)
            found.squared[rows] = np.take_along_axis(squared, nearest, axis=1)

        self.map(work, row_slices(*candidates.shape))
        return found

    def tile_seconds(self, n: int, dimensions: int) -> float:
        return n**2 * (PAIR_SECONDS + dimensions * DIMENSION_SECONDS)
