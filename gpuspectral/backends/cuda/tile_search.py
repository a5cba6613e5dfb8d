"""The k nearest points by tiles: shortlists from the tensor cores, ranked by exact distance.

A bound on the error of half precision says whether a point that missed a query's shortlist could have been
among its k nearest. Queries left in doubt get a longer shortlist, and then one made by subtraction.
A GPU without tensor cores only subtracts.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..interface.search import CELL_CERTAINTY, TIE_ROUNDINGS
from ..interface.types import Array, Groups, Neighbours
from .card import SUBTRACTED_TERMS, current_card, per_launch
from .launch import THREADS, WARP, kernels
from .tile_plan import NO_PAIRS, Layout, plan_tiles

# As in kernels/tile_halves.cuh, tile_products.cu and tile_differences.cu.
PRODUCT_SIDE = 128
PRODUCT_DEPTH = 32
PRODUCT_SHARED_BYTES = 53 * 1024
DIFFERENCE_SIDE = 64

SPARE = 8  # candidates beyond k, and a quarter of k more: the bound must fit between the k-th and the last
SECOND_SPARE = 128  # candidates added on the second try
INBOX_RATIO = 4  # an inbox's length to its shortlist's: a pass can then triple what a query has seen
SMALL_INBOXES = 2**28  # bytes; under this, asking for the free memory costs more than it could save
OFFER_TERMS = 4  # offering a pair to a shortlist takes about as long as this many terms of its distance
LOAD_TERMS = 16  # and loading a coordinate from memory, this many
GOLDEN = (5**0.5 - 1) / 2


class Side(NamedTuple):
    """The queries or the points, in the order in which the tiles take them."""

    points: Array
    order: Array | None  # the index at each position; None for the order as given
    starts: np.ndarray  # on the host, the position at which each cell begins, and the end

    @property
    def size(self) -> int:
        return int(self.starts[-1])


class Halves(NamedTuple):
    """A side's points in half precision, laid out for the tensor cores."""

    values: Array
    norms: Array
    rounding: Array  # the largest ratio of a point's rounding error to its norm, as a float's bits


class Shortlists(NamedTuple):
    keys: Array  # (queries, width)
    limits: Array | None  # (queries,) every key under this was offered


class TileIndex:
    """The points as the tiles take them, made on first use and then good for any queries."""

    def __init__(self, points: Array) -> None:
        self._points = points

    @functools.cached_property
    def side(self) -> Side:
        """The points in scattered order, so that every pass is a fair sample even of sorted input."""
        n = len(self._points)
        order = cupy.empty(n, np.int32)
        stride = next(step for step in range(int(n * GOLDEN), n + 1) if math.gcd(step, n) == 1)
        kernels("tile_candidates", Real=self._points.dtype).scatter_order.over(n, n, stride, order)
        return Side(self._points, order, np.array([0, n]))

    @functools.cached_property
    def halves(self) -> Halves:
        return _halved(self.side)


def _slabs(points: Array) -> int:
    return -(-points.shape[1] // PRODUCT_DEPTH)


def _halved(side: Side, other: Halves | None = None) -> Halves:
    """A side in half precision. Its `rounding` is the larger of its own and the `other` side's."""
    values = cupy.empty((_slabs(side.points) * side.size + PRODUCT_SIDE, PRODUCT_DEPTH), np.uint16)
    rounding = cupy.zeros(1, np.uint32) if other is None else other.rounding.copy()
    halves = Halves(values, cupy.empty(side.size, np.float32), rounding)
    source = (side.points, side.points.shape[1], side.order, side.size, _slabs(side.points))
    halve = kernels("tile_candidates", Real=side.points.dtype).halve
    halve.over(max(side.size, PRODUCT_SIDE) * WARP, *source, *halves)
    return halves


class TileSearch:
    """One k-nearest search, which fills `found`."""

    def __init__(self, backend: Any, points: Array, k: int, queries: Array | None) -> None:
        self.backend, self.points, self.k = backend, points, k
        self.skip_own = queries is None
        self.queries = points if queries is None else queries
        self.kernels = kernels("tile_candidates", Real=points.dtype)
        self.dimensions = points.shape[1]
        self.index_mask = (1 << len(points).bit_length()) - 1
        self.cells, self.pairs, self.certainty = None, NO_PAIRS, 1.0
        shape = (len(self.queries), k)
        self.found = Neighbours(cupy.empty(shape, np.int32), cupy.empty(shape, points.dtype))

    def everywhere(self, points: TileIndex) -> Neighbours:
        rows = points.side if self.skip_own else Side(self.queries, None, np.array([0, len(self.queries)]))
        return self._run(rows, points.side, lambda: points.halves)

    def in_cells(self, cells: Groups, pairs: np.ndarray) -> Neighbours:
        self.cells, self.pairs, self.certainty = cells.labels, pairs, CELL_CERTAINTY
        side = Side(self.points, cells.members, self.backend.to_host(cells.starts))
        return self._run(side, side, lambda: _halved(side))

    def among(self, candidates: Array, order: Array) -> Neighbours:
        """Rank each point's given candidates by exact distance."""
        keys = self.backend.take_rows(candidates, order).astype(np.uint64)
        self._rank(Side(self.points, order, np.array([0, len(order)])), Shortlists(keys, None), None)
        return self.found

    def _run(self, rows: Side, columns: Side, halve_columns: Callable[[], Halves]) -> Neighbours:
        """Two tries on the tensor cores, each for the rows still in doubt, and then one by subtraction."""
        if current_card().has_tensor_cores:
            width, column_halves = self.k + SPARE + self.k // 4, halve_columns()
            for tried, early_limits in ((width, self.cells is None), (width + SECOND_SPARE, False)):
                if not rows.size:
                    return self.found
                halves = column_halves if rows is columns else _halved(rows, column_halves)
                lists = self._by_products(rows, halves, columns, column_halves, tried, early_limits)
                rows = self._doubtful(rows, *self._rank(rows, lists, halves))
        if rows.size:
            self._rank(rows, self._by_differences(rows, columns, self.k + SPARE), None)
        return self.found

    def _by_products(
        self, rows: Side, ours: Halves, columns: Side, theirs: Halves, width: int, early_limits: bool
    ) -> Shortlists:
        layout = Layout(rows.starts, columns.starts, self.pairs, symmetric=rows is columns)
        sides = (*ours[:2], rows.order, rows.size, *theirs[:2], columns.order, columns.size)
        fixed = (PRODUCT_SIDE, *sides, _slabs(self.points), layout.symmetric, self.skip_own)
        offer = functools.partial(kernels("tile_products").offer_products, shared_bytes=PRODUCT_SHARED_BYTES)
        speed_up = current_card().terms_per_cycle / (SUBTRACTED_TERMS * current_card().multiprocessors)
        most = per_launch(PRODUCT_SIDE**2 * (self.dimensions / speed_up + OFFER_TERMS))
        return self._shortlist(layout, PRODUCT_SIDE, width, offer, most, fixed, early_limits)

    def _by_differences(self, rows: Side, columns: Side, width: int) -> Shortlists:
        layout = Layout(rows.starts, columns.starts, self.pairs, symmetric=False)
        sides = (rows.points, rows.order, columns.points, columns.order)
        fixed = (THREADS, *sides, self.dimensions, self.index_mask, self.skip_own)
        offer = kernels("tile_differences", Real=self.points.dtype).offer_differences
        most = per_launch(DIFFERENCE_SIDE**2 * (self.dimensions + OFFER_TERMS), self.points.dtype)
        return self._shortlist(layout, DIFFERENCE_SIDE, width, offer, most, fixed, early=False)

    def _shortlist(
        self, layout: Layout, side: int, width: int, offer: Callable, most: int, fixed: tuple, early: bool
    ) -> Shortlists:
        """Each query's `width` least keys.

        `offer` takes `most` tiles in a launch, and `fixed` is its block size and its first arguments.
        """
        count = int(layout.row_starts[-1])
        keys, merged = (cupy.empty((count, width), np.uint64) for _ in range(2))
        limits, counts = cupy.empty(count, np.uint64), cupy.empty(count, np.int32)
        self.kernels.clear_shortlists.over(count * WARP, count, width, keys, limits, counts)
        capacity = self._capacity(count, width)
        inboxes = cupy.empty((count, capacity), np.uint64)
        plan = plan_tiles(layout, side, width, capacity, early)
        bands = self.backend.from_host(plan.bands)
        for tiles, rank in zip(plan.passes, plan.ranks, strict=True):
            lists = (limits, keys, inboxes, counts, width, capacity)
            for first in tiles[::most]:
                offer(min(most, tiles.stop - first), *fixed, bands, len(bands), first, *lists)
            self.kernels.merge_inboxes.over(count * WARP, count, merged, *lists, rank)
            keys, merged = merged, keys
        return Shortlists(keys, limits)

    def _capacity(self, count: int, width: int) -> int:
        """The length of an inbox. A short one costs time and changes no result."""
        wanted = max(INBOX_RATIO * width, PRODUCT_SIDE)
        size = 8 * count * wanted
        if size <= SMALL_INBOXES or self.backend.has_room(2 * size):
            return wanted
        return max(1, min(wanted, self.backend.free_bytes() // 2 // (8 * count)))

    def _rank(self, rows: Side, lists: Shortlists, halves: Halves | None) -> tuple[Array, Array]:
        """Write the rows' neighbours. Given halves, returns which rows are in doubt, and how many by cell."""
        in_doubt, doubts = cupy.empty(rows.size, np.bool_), cupy.zeros(len(rows.starts) - 1, np.int32)
        keys, dtype = lists.keys, self.points.dtype
        sides = (rows.points, rows.order, rows.size, self.points, self.dimensions)
        listed = (keys, keys.shape[1], self.index_mask, cupy.empty(keys.shape, dtype))
        errors = (None, None) if halves is None else (halves.norms, halves.rounding)
        tie = 1 + TIE_ROUNDINGS * np.finfo(dtype).eps
        bound = (*errors, lists.limits, self.certainty, tie, CELL_CERTAINTY, self.cells, in_doubt, doubts)
        warps, width = THREADS // WARP, keys.shape[1]
        most = per_launch(warps * width * (LOAD_TERMS * self.dimensions + width), dtype)
        arguments = *sides, *listed, self.k, *self.found, *bound
        self.kernels.rank_candidates.in_parts(most, -(-rows.size // warps), THREADS, *arguments)
        return in_doubt, doubts

    def _doubtful(self, rows: Side, in_doubt: Array, doubts: Array) -> Side:
        """The rows that are in doubt, by cell."""
        starts = np.concatenate([[0], np.cumsum(self.backend.to_host(doubts))])
        listed = cupy.empty(int(starts[-1]), np.int32)
        if len(listed):
            cursors = self.backend.from_host(starts.astype(np.int32))
            arguments = in_doubt, rows.order, rows.size, self.cells, cursors, listed
            self.kernels.list_doubts.over(rows.size, *arguments)
        return Side(rows.points, listed, starts)
