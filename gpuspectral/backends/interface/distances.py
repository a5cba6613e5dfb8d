"""Blocks of distances in full, for a few thousand points, for sparse rows, and for a given matrix."""

from typing import Any, Protocol

from .types import Array, Graph, Neighbours

PRODUCT_NOISE = 2.0**-44  # of |x|² + |y|²: a sparse squared distance under this is rounding, and becomes 0


class DistanceOperations(Protocol):
    def least_in_rows(self, squared: Array, k: int, own: int | None = None) -> Neighbours:
        """The k least of each row, with ties going to the lower column. Row r leaves out column `own` + r."""

    def sparse_index(self, by_column: Graph, norms: Array) -> Any:
        """The index for `sparse_distances`, from the points' transpose and their float64 squared norms."""

    def sparse_distances(self, index: Any, queries: Graph, norms: Array) -> Array:
        """(queries, points) squared distances in the values' type, from inner products in float64.

        The queries' columns number the rows of the transpose, and are −1 where no point has the column.
        Their `indptr` need not start at 0.
        """
