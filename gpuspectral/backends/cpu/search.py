"""Neighbour search on the CPU."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ..interface.search import Approve, Search, check_neighbour_count
from ..interface.types import Array, Graph, Groups, Neighbours
from .distances import CpuDistances
from .kd_tree import KdTrees
from .threads import row_slices
from .tile_distances import subtracted
from .tile_radius import RadiusSearch
from .tile_search import TileSearch, lifted_points

# The exact search's time for a pair of points, on two cores: to select, and to multiply each dimension.
PAIR_SECONDS = 4e-10
DIMENSION_SECONDS = 6e-12


class Tiles:
    """A `Search` by tiles. `run` maps a function over items in threads."""

    def __init__(self, run: Callable, points: np.ndarray) -> None:
        self._run, self._points = run, points
        self._lifted = cache(partial(lifted_points, run, points))

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        return TileSearch(self._run, self._points, k, queries).everywhere(self._lifted)

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        return RadiusSearch(self._run, self._points, squared_radius, queries).graph(approve)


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
