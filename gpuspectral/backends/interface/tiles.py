"""Neighbour search in many dimensions, where pairs are compared a tile at a time."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from .types import Array, Graph, Groups, Neighbours

CELL_CERTAINTY = 0.98
"""A search by cells may pass over a point that is nearer than the k-th, but never one within this share of
its squared distance. Proving the rest would cost more than the cells save, and errors stay far inside it."""

TIE_ROUNDINGS = 8
"""Distances this many roundings apart are tied. Where the k-th candidate ties with all the spare ones,
as among one-hot rows, no bound can prove that nothing nearer was missed, so CELL_CERTAINTY is asked for."""


class TileOperations(Protocol):
    """Points and queries are C-contiguous, of one type, float32 or float64, with a typical spread near 1.

    Neighbours' distances come from subtracting coordinates, and a tie goes the same way each time.
    """

    def tile_index(self, points: Array) -> Any:
        """What `tile_neighbours` builds from the points before any query, unless it is given `index`."""

    def tile_neighbours(
        self, points: Array, k: int, queries: Array | None = None, index: Any = None
    ) -> Neighbours:
        """The exact k nearest points to each query. Without queries, to each point, itself left out."""

    def cell_neighbours(self, points: Array, k: int, cells: Groups, pairs: np.ndarray) -> Neighbours:
        """The k nearest to each point among the others of its own cell and of the cells paired with it.

        `pairs` is an (m, 2) array on the host. It lists two different cells at most once, the most promising
        first, and leaves every point at least k others to choose from.
        """

    def nearest_candidates(self, points: Array, candidates: Array, k: int, order: Array) -> Neighbours:
        """The k nearest to each point among its row of distinct `candidates`.

        Points are taken in `order`, in which those near each other should come together.
        """

    def tile_within(
        self,
        points: Array,
        squared_radius: float,
        approve: Callable[[int], None],
        queries: Array | None = None,
    ) -> Graph:
        """The pairs within a radius, weighted by squared distance. `approve` sees their count first.

        Without queries a point is not paired with itself, and the graph is exactly symmetric.
        """

    def tile_seconds(self, n: int, dimensions: int) -> float:
        """Roughly how long the exact search of n points takes on this device."""


def check_neighbour_count(k: int, points: int, own_left_out: bool) -> None:
    available = points - own_left_out
    if not 1 <= k <= available:
        raise ValueError(f"k must be between 1 and {available}, the number of points to choose from, got {k}")
