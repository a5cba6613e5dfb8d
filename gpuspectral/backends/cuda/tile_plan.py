"""Lays out the tiles of a search in passes; kernels/tile_shortlists.cuh reads the result.

A query's limit, the key that a candidate must beat to enter its inbox, is fixed during a pass. If a pass
brings the points that it has seen to g times as many, about g − 1 times its shortlist's width come in under
the limit. So passes grow geometrically, as fast as the inboxes allow.

Where the points come in scattered order, those seen are a fair sample of all, and only the first few of a
shortlist can expect to stay on it. A plan with `early_limits` lets the limit fall to the last of those few,
so fewer keys come in and passes grow faster. A query whose limit fell too far is searched again.
"""

import math
from typing import NamedTuple

import numpy as np

NO_PAIRS = np.empty((0, 2), np.int64)
DEVIATIONS = 5  # standard deviations of margin on a count of keys, which one query in a million exceeds


class Layout(NamedTuple):
    """Which queries meet which points: those of their own cell, and of the cells paired with it."""

    row_starts: np.ndarray  # where each cell begins among the queries, and the end
    column_starts: np.ndarray  # the same among the points
    pairs: np.ndarray
    symmetric: bool  # the queries are the points, in the same order, and a tile serves both of its sides


class Plan(NamedTuple):
    bands: np.ndarray  # (bands, 7) int64, the fields of the kernels' Band
    passes: list[range]  # the tiles of each
    ranks: list[int]  # for each pass, the rank of the key that then becomes a query's limit


def plan_tiles(layout: Layout, side: int, width: int, capacity: int, early_limits: bool = False) -> Plan:
    """The tiles, `side` points square, for shortlists of `width` with inboxes of `capacity`."""
    growth = max(2.0, 1 + capacity / (2 * width))  # fills half of an inbox on average
    own, ranks = [], []
    seen = float(max(1, capacity // side))  # the tiles that a query has seen, once the pass is over
    cells = np.arange(len(layout.row_starts) - 1)
    bands, first = _rectangles(layout, cells, cells, side), 0
    if layout.symmetric:
        bands[:, 5] = bands[:, 5] // 2 + 1  # the other diagonals are mirror images of these
    while len(bands):
        stop = max(first + 1, (int(seen) + 1) // 2 if layout.symmetric else int(seen))
        own.append(part := bands.copy())
        part[:, 4], part[:, 5] = first, np.minimum(bands[:, 5], stop) - first
        bands, first = bands[bands[:, 5] > stop], stop
        staying = width * (2 * stop - 1 if layout.symmetric else stop) * side / layout.column_starts[-1]
        rank = min(width, math.ceil(_at_most(staying)) + 3) if early_limits and len(bands) else width
        ranks.append(rank)
        seen *= growth if rank == width else max(growth, 1 + capacity / _at_most(rank))

    bands = np.concatenate([*own, _paired_bands(layout, side)])
    down = -((bands[:, 0] - bands[:, 1]) // side)
    edges = np.concatenate([[0], np.cumsum(down * bands[:, 5])])
    stops = edges[np.cumsum([0] + [len(part) for part in own])].tolist()
    while stops[-1] < edges[-1]:
        stops.append(int(edges[min(np.searchsorted(edges, stops[-1] * growth + 1), len(bands))]))
        ranks.append(width)
    return Plan(np.column_stack([edges[:-1], bands]), list(map(range, stops, stops[1:])), ranks)


def _at_most(mean: float) -> float:
    """An upper bound on a Poisson count with this mean. For a small mean, add about three."""
    return mean + DEVIATIONS * math.sqrt(mean)


def _rectangles(layout: Layout, rows: np.ndarray, columns: np.ndarray, side: int) -> np.ndarray:
    """A band of all the tiles of each pair of cells that is not empty, without its `first_tile` field."""
    top, left = layout.row_starts, layout.column_starts
    across = -((left[columns] - left[columns + 1]) // side)
    fields = [top[rows], top[rows + 1], left[columns], left[columns + 1], np.zeros_like(across), across]
    return np.column_stack(fields)[(across > 0) & (top[rows] < top[rows + 1])]


def _paired_bands(layout: Layout, side: int) -> np.ndarray:
    pairs = layout.pairs if layout.symmetric else np.hstack([layout.pairs, layout.pairs[:, ::-1]])
    rows, columns = pairs.reshape(-1, 2).T
    return _rectangles(layout, rows, columns, side)
