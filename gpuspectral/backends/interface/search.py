"""Neighbour search: by a tree in few dimensions, by tiles of pairs in many, and by blocks of distances."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .types import Array, Graph, Groups, Neighbours

Approve = Callable[[int], None]
"""Called with the entries counted so far, before their graph is allocated; raises if they are too many."""

PRODUCT_NOISE = 2.0**-44  # of |x|² + |y|²: a sparse squared distance under this is rounding, and becomes 0

CELL_CERTAINTY = 0.98
"""A search by cells may pass over a point that is nearer than the k-th, but never one within this share of
its squared distance. Proving the rest would cost more than the cells save, and errors stay far inside it."""

TIE_ROUNDINGS = 8
"""Distances this many roundings apart are tied. Where the k-th candidate ties with all the spare ones,
as among one-hot rows, no bound can prove that nothing nearer was missed, so CELL_CERTAINTY is asked for."""


class Search(Protocol):
    """An exact search among some points. It keeps any index that it builds, for later queries.

    Without `queries`, each point is a query and leaves itself out.
    """

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours: ...

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        """The pairs within a radius, weighted by squared distance. Without queries, exactly symmetric."""


class SearchOperations(Protocol):
    """Points and queries are C-contiguous, of one type, float32 or float64, with a typical spread near 1.

    Neighbours' distances come from subtracting coordinates, and a tie goes the same way each time.
    """

    def tree_search(self, points: Array) -> Search:
        """For up to TREE_DIMENSIONS. The rows may come in any order, and Morton order is the quickest."""

    def tile_search(self, points: Array) -> Search:
        """For any number of dimensions."""

    def tree_neighbours(self, points: Array, k: int, queries: Array | None = None) -> Neighbours:
        return self.tree_search(points).nearest(k, queries)

    def tile_neighbours(self, points: Array, k: int, queries: Array | None = None) -> Neighbours:
        return self.tile_search(points).nearest(k, queries)

    def cell_neighbours(self, points: Array, k: int, cells: Groups, pairs: np.ndarray) -> Neighbours:
        """The k nearest to each point among the others of its own cell and of the cells paired with it.

        `pairs` is an (m, 2) array on the host. It lists two different cells at most once, the most promising
        first, and leaves every point at least k others to choose from.
        """

    def nearest_candidates(self, points: Array, candidates: Array, k: int, order: Array) -> Neighbours:
        """The k nearest to each point among its row of distinct `candidates`.

        Points are taken in `order`, in which those near each other should come together.
        """

    def tile_seconds(self, n: int, dimensions: int) -> float:
        """Roughly how long the exact search of n points takes on this device."""

    def least_in_rows(self, squared: Array, k: int, own: int | None = None) -> Neighbours:
        """The k least of each row, with ties going to the lower column. Row r leaves out column `own` + r."""

    def sparse_distances(self, by_column: Graph, norms: Array) -> Callable[[Graph, Array], Array]:
        """Index some points, from their transpose and their float64 squared norms.

        The result takes queries and their norms to (queries, points) squared distances in the values' type,
        from inner products in float64. The queries' columns number the rows of the transpose, and are −1
        where no point has the column. Their `indptr` need not start at 0.
        """


def check_neighbour_count(k: int, points: int, own_left_out: bool) -> None:
    available = points - own_left_out
    if not 1 <= k <= available:
        raise ValueError(f"k must be between 1 and {available}, the number of points to choose from, got {k}")
