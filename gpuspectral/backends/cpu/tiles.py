"""Neighbour search in many dimensions on the CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..interface.tiles import check_neighbour_count
from ..interface.types import Array, Graph, Groups, Neighbours
from .threads import Threads, row_slices
from .tile_distances import subtracted
from .tile_radius import RadiusSearch
from .tile_search import TileSearch, lifted_points

# The exact search's time for a pair of points, on two cores: to select, and to multiply each dimension.
PAIR_SECONDS = 4e-10
DIMENSION_SECONDS = 6e-12


class CpuTiles(Threads):
    def tile_index(self, points: Array) -> Any:
        return lifted_points(self.map, points)

    def tile_neighbours(
        self, points: Array, k: int, queries: Array | None = None, index: Any = None
    ) -> Neighbours:
        check_neighbour_count(k, len(points), queries is None)
        return TileSearch(self.map, points, k, queries).everywhere(index)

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

    def tile_within(
        self,
        points: Array,
        squared_radius: float,
        approve: Callable[[int], None],
        queries: Array | None = None,
    ) -> Graph:
        return RadiusSearch(self.map, points, squared_radius, queries).graph(approve)

    def tile_seconds(self, n: int, dimensions: int) -> float:
        return n**2 * (PAIR_SECONDS + dimensions * DIMENSION_SECONDS)
