"""The k nearest points by tiles: shortlists from float32 matrix products, ranked by exact distance.

The products give lower bounds. A query is in doubt if a point that missed its shortlist could have been
among its k nearest; it is searched again in float64, subtracting every pair that cannot be ruled out.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ..interface.search import CELL_CERTAINTY, TIE_ROUNDINGS
from ..interface.types import Groups, Neighbours
from .threads import blocks_of
from .tile_distances import as_columns, as_rows, pairs_of, product_error, subtracted
from .tile_shortlists import Shortlists

SIDE = 640  # points along a tile's side: NumPy's calls cost little, and the tile still fits the cache
REDO_SIDE = 256  # shorter, so that a query's limit tightens before many pairs are subtracted
SPARE = 6  # candidates beyond k: the error of the bounds must fit between the k-th and the last


def lifted_points(run: Callable, points: np.ndarray) -> np.ndarray:
    """The points as the columns of the products."""
    lifted = np.empty((len(points), points.shape[1] + 2), np.float32)

    def lift(block: slice) -> None:
        lifted[block] = as_columns(points[block], np.float32)

    run(lift, blocks_of(len(points), SIDE))
    return lifted


class TileSearch:
    """One k-nearest search, which fills `found`. `run` maps a function over items in threads."""

    def __init__(self, run: Callable, points: np.ndarray, k: int, queries: np.ndarray | None) -> None:
        self.run, self.points, self.k, self.width = run, points, k, k + SPARE
        self.skip_own = queries is None
        self.queries = points if queries is None else queries
        self.certainty = 1.0
        shape = (len(self.queries), k)
        self.found = Neighbours(np.empty(shape, np.int32), np.empty(shape, points.dtype))

    def everywhere(self, lifted: Callable[[], np.ndarray]) -> Neighbours:
        """Search all the points exactly. `lifted` gives their `lifted_points`, which only queries need."""
        everyone = np.arange(len(self.points), dtype=np.int32)
        if self.skip_own:
            blocks = [everyone[block] for block in blocks_of(len(everyone), SIDE)]
            count = len(blocks)
            # Each block is paired with those up to half way round after it, so every pair meets once.
            reach = [(count - (2 * block >= count)) // 2 for block in range(count)]
            partners = [np.arange(block + 1, block + 1 + far) % count for block, far in enumerate(reach)]
            doubts = self._among(blocks, partners)
        else:
            doubts = self._against(everyone, lifted())
        self._redo([(np.concatenate([everyone[:0], *doubts]), [everyone])])
        return self.found

    def in_cells(self, cells: Groups, pairs: np.ndarray) -> Neighbours:
        """Search each point's own cell and the cells paired with it."""
        self.certainty = CELL_CERTAINTY
        members = np.split(cells.members, cells.starts[1:-1])
        parts = [[cell[block] for block in blocks_of(len(cell), SIDE)] for cell in members]
        owner = np.repeat(np.arange(cells.count), [len(part) for part in parts])
        linked = np.eye(cells.count, dtype=bool)
        linked[pairs[:, 0], pairs[:, 1]] = linked[pairs[:, 1], pairs[:, 0]] = True
        partners = [at + 1 + np.flatnonzero(linked[cell, owner[at + 1 :]]) for at, cell in enumerate(owner)]
        doubts = self._among([block for part in parts for block in part], partners)
        jobs = ((rows, np.flatnonzero(linked[cell])) for rows, cell in zip(doubts, owner, strict=True))
        self._redo((rows, [members[cell] for cell in near]) for rows, near in jobs if len(rows))
        return self.found

    def _among(self, blocks: list[np.ndarray], partners: list[np.ndarray]) -> list[np.ndarray]:
        """Compare each block with itself and its partners, by one product a pair.

        Returns the rows in doubt.
        """
        lists = [Shortlists(len(block), self.width, len(self.points)) for block in blocks]

        def meet_itself(at: int) -> np.ndarray:
            columns = as_columns(self.points.take(blocks[at], axis=0), np.float32)
            bounds = as_rows(columns) @ columns.T
            np.fill_diagonal(bounds, np.inf)
            lists[at].offer(bounds, blocks[at])
            return columns

        def meet_partners(at: int) -> None:
            rows = as_rows(lifted[at])
            for other in partners[at]:
                bounds = rows @ lifted[other].T
                lists[at].offer(bounds, blocks[other])
                lists[other].offer(bounds, blocks[at], across=True)

        lifted = self.run(meet_itself, range(len(blocks)))
        self.run(meet_partners, [at for at in range(len(blocks)) if len(partners[at])])
        return self.run(lambda at: self._rank(blocks[at], lists[at]), range(len(blocks)))

    def _against(self, everyone: np.ndarray, lifted: np.ndarray) -> list[np.ndarray]:
        """Compare each block of queries with every block of points. Returns the rows in doubt."""

        def search(part: slice) -> np.ndarray:
            rows = as_rows(as_columns(self.queries[part], np.float32))
            lists = Shortlists(len(rows), self.width, len(self.points))
            for block in blocks_of(len(lifted), SIDE * SIDE // len(rows)):  # few queries get long tiles
                lists.offer(rows @ lifted[block].T, everyone[block])
            return self._rank(np.arange(part.start, part.stop, dtype=np.int32), lists)

        return self.run(search, blocks_of(len(self.queries), SIDE))

    def _rank(self, rows: np.ndarray, lists: Shortlists) -> np.ndarray:
        """Write the nearest candidates of these queries, and return those in doubt."""
        k = self.k
        indices, bounds = lists.candidates()
        squared = np.full(indices.shape, np.nan, self.points.dtype)
        squared[:, :k] = subtracted(self.queries, rows, self.points, indices[:, :k])
        _, down, along = pairs_of(bounds[:, k:] <= squared[:, :k].max(axis=1, keepdims=True))
        squared[down, k + along] = subtracted(self.queries, rows[down], self.points, indices[down, k + along])
        # The bounds have nearly always sorted a row already.
        mixed = np.flatnonzero((squared[:, 1:] <= np.fmax.accumulate(squared[:, :-1], axis=1)).any(axis=1))
        order = np.lexsort((indices[mixed], squared[mixed]))
        indices[mixed], squared[mixed] = indices[mixed[:, None], order], squared[mixed[:, None], order]
        self.found.indices[rows], self.found.squared[rows] = indices[:, :k], squared[:, :k]
        last = squared[:, k - 1]
        tied = squared[:, -1] / (1 + TIE_ROUNDINGS * np.finfo(last.dtype).eps) <= last
        return rows[(bounds[:, -1] <= np.where(tied, CELL_CERTAINTY, self.certainty) * last) & (last > 0)]

    def _redo(self, jobs: Iterable[tuple[np.ndarray, list[np.ndarray]]]) -> None:
        """Search again. Each job has some queries in doubt, and the cells in which to look for them."""
        parts = [(rows[part], cells) for rows, cells in jobs for part in blocks_of(len(rows), REDO_SIDE)]
        self.run(lambda part: self._search_again(part[0], np.sort(np.concatenate(part[1]))), parts)

    def _search_again(self, rows: np.ndarray, candidates: np.ndarray) -> None:
        lifted = as_rows(as_columns(self.queries[rows], np.float64))
        leeway = 1 + product_error(self.points.shape[1], self.points.dtype.type)  # subtraction rounds too
        limits = self.found.squared[rows, -1].astype(np.float64)
        indices = np.zeros((len(rows), self.k), np.int32)
        squared = np.full(indices.shape, np.nan, self.points.dtype)
        for block in blocks_of(len(candidates), REDO_SIDE):
            columns = candidates[block]
            passed = lifted @ as_columns(self.points[columns], np.float64).T / leeway <= limits[:, None]
            passed &= (rows[:, None] != columns) | (not self.skip_own)
            live = np.flatnonzero(passed.any(axis=1))
            _, down, along = pairs_of(passed[live])
            exact = np.full((len(live), len(columns)), np.nan, squared.dtype)
            exact[down, along] = subtracted(self.queries, rows[live[down]], self.points, columns[along])
            both = np.c_[indices[live], np.broadcast_to(columns, exact.shape)], np.c_[squared[live], exact]
            order = np.argsort(both[1], kind="stable")[:, : self.k]  # of equals, the earlier stays ahead
            indices[live], squared[live] = (np.take_along_axis(each, order, axis=1) for each in both)
            # Indices ascend, so once a query has k copies of itself nothing can displace them.
            limits = np.where(squared[:, -1] == 0, -np.inf, np.fmin(limits, squared[:, -1]))
        self.found.indices[rows], self.found.squared[rows] = indices, squared
