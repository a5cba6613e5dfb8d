"""The pairs within a radius, tile by tile: counted first, then written straight into CSR."""

from collections.abc import Callable

import numpy as np

from ..interface.types import Graph
from .tile_distances import as_columns, as_rows, blocks_of, pairs_of, product_error, subtracted

SIDE = 512  # a tile of float64 and its masks about fill the L2 cache
TOLERANCE = 2.0**-36  # a product stands in for subtraction where its relative error is surely below this


class RadiusSearch:
    def __init__(
        self, run: Callable, points: np.ndarray, squared_radius: float, queries: np.ndarray | None
    ) -> None:
        self.run, self.points, self.symmetric = run, points, queries is None
        self.queries = points if queries is None else queries
        self.radius = points.dtype.type(min(squared_radius, float(np.finfo(points.dtype).max)))
        self.row_blocks = blocks_of(0, len(self.queries), SIDE)
        self.column_blocks = blocks_of(0, len(points), SIDE)

    def graph(self, approve: Callable[[int], None]) -> Graph:
        indptr = np.zeros(len(self.queries) + 1, np.int64)

        def count(rows: slice, _: slice, squared: np.ndarray) -> None:
            indptr[1:][rows] += _row_counts(squared <= self.radius)

        self._sweep(count)
        np.cumsum(indptr, out=indptr)
        entries, cursors = int(indptr[-1]), indptr[:-1].copy()
        approve(entries)
        graph = Graph(indptr, np.empty(entries, np.int32), np.empty(entries, self.points.dtype))

        def fill(rows: slice, columns: slice, squared: np.ndarray) -> None:
            squared = np.ascontiguousarray(squared)
            inside = squared <= self.radius
            counts = _row_counts(inside)
            stops = np.cumsum(counts, dtype=np.int64)
            cursors[rows] += counts
            places = np.repeat(cursors[rows] - stops, counts)
            places += np.arange(len(places))
            indices = np.arange(columns.start, columns.stop, dtype=np.int32)
            graph.indices[places] = np.broadcast_to(indices, inside.shape)[inside]
            graph.weights[places] = squared[inside]

        self._sweep(fill)
        return graph

    def _sweep(self, visit: Callable[[slice, slice, np.ndarray], None]) -> None:
        """Visit every tile. Going by antidiagonals keeps threads on different rows, and columns ascending."""

        def visit_both(tile: tuple[int, int]) -> None:
            rows, columns = self.row_blocks[tile[0]], self.column_blocks[tile[1]]
            squared = self._distances(rows, columns)
            visit(rows, columns, squared)
            if self.symmetric and rows != columns:
                visit(columns, rows, squared.T)

        down, across = len(self.row_blocks), len(self.column_blocks)
        for total in range(down + across - 1):
            last = total // 2 if self.symmetric else min(total, down - 1)
            self.run(visit_both, [(row, total - row) for row in range(max(0, total - across + 1), last + 1)])

    @np.errstate(over="ignore", invalid="ignore")
    def _distances(self, rows: slice, columns: slice) -> np.ndarray:
        lifted = as_rows(as_columns(self.queries[rows], np.float64, lowered=False))
        squared = lifted @ as_columns(self.points[columns], np.float64, lowered=False).T
        # |y|² ≤ 2 |x|² + 2 |x − y|², so a query's own norm tells how small a distance can be trusted.
        least = 3 * product_error(self.points.shape[1], np.float64) / TOLERANCE * lifted[:, -2:-1]
        low, high = float(self.radius) * (1 - 2 * TOLERANCE), float(self.radius) * (1 + 2 * TOLERANCE)
        _, down, along = pairs_of(~((squared > least) & ((squared < low) | (squared > high))))
        squared = squared.astype(self.points.dtype, copy=False)
        squared[down, along] = subtracted(self.queries, rows.start + down, self.points, columns.start + along)
        if self.symmetric and rows == columns:
            squared = np.minimum(squared, squared.T)
            np.fill_diagonal(squared, np.inf)
        return squared


def _row_counts(mask: np.ndarray) -> np.ndarray:
    return mask.view(np.uint8).sum(axis=1, dtype=np.uint16)  # several times faster than summing in int64
