"""For a block of queries, the points with the least lower bounds on their squared distance."""

import threading

import numpy as np

from .tile_distances import pairs_of

CROWDED = 3  # a tile that offers this many times the shortlists' size is first thinned by selection
FLOAT_BITS = 31  # the bits of a float32 that is not negative, which sort as the number does


class Shortlists:
    """Each query's `width` best candidates. Any thread may offer tiles, and their order does not matter.

    A key packs the query's row, the bound and the point's index into 64 bits, so that one plain sort merges
    all rows. The bound loses low bits if need be, which leaves it a lower bound.
    """

    def __init__(self, rows: int, width: int, points: int) -> None:
        self._width, self._index_bits = width, points.bit_length()
        self._dropped = max(0, rows.bit_length() + FLOAT_BITS + self._index_bits - 64)
        self._row_shift = FLOAT_BITS - self._dropped + self._index_bits
        self._row_keys = np.arange(rows, dtype=np.uint64) << self._row_shift
        self._keys = np.repeat(self._row_keys | (1 << self._row_shift) - 1, width).reshape(rows, width)
        # For each row: its last candidate's index, and the largest bound that can still enter the list from a
        # point with a lower index, and from one with a higher.
        self._limits = np.zeros(rows, np.int32), *np.full((2, rows), np.finfo(np.float32).max)
        self._inbox: list[np.ndarray] = []
        self._waiting = 0
        self._lock = threading.Lock()

    def offer(self, bounds: np.ndarray, indices: np.ndarray, across: bool = False) -> None:
        """Take in a tile. `bounds` has a row for each query, or a column if `across`; `indices` ascend."""
        axis = 0 if across else 1
        last_points, before, after = self._limits
        limits = np.expand_dims(np.where(indices[0] > last_points, after, before), axis)
        passed, crowd = bounds <= limits, CROWDED * self._keys.size
        if bounds.shape[axis] > self._width and np.count_nonzero(passed) > crowd:
            rows = np.array(bounds.T if across else bounds, order="C")
            rows.partition(self._width - 1)
            last = np.expand_dims(np.maximum(rows[:, self._width - 1], 0), axis)
            passed = bounds <= np.minimum(limits, self._widened(last))
            if np.count_nonzero(passed) > crowd:  # many tie, and only the first of them can stay
                tied = passed & (bounds > self._below(last))
                passed ^= tied & (tied.cumsum(axis, np.int32) > self._width)
        flat, down, along = pairs_of(passed)
        queries, points = (along, down) if across else (down, along)
        keys = (np.maximum(bounds.take(flat).view(np.int32), 0) >> self._dropped).astype(np.uint64)
        keys <<= self._index_bits
        keys |= self._row_keys.take(queries)
        keys |= indices.take(points).astype(np.uint32)
        with self._lock:
            self._inbox.append(keys)
            self._waiting += len(keys)
            if 2 * self._waiting >= self._keys.size:
                self._merge()

    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Indices and bounds, least first. A place that no point took has the bound NaN."""
        self._merge()
        return (self._keys & (1 << self._index_bits) - 1).astype(np.int32), self._bounds(self._keys)

    def _merge(self) -> None:
        if not self._waiting:
            return
        keys = np.concatenate([self._keys.ravel(), *self._inbox])
        keys.sort()
        self._keys = keys.take(np.searchsorted(keys, self._row_keys)[:, None] + np.arange(self._width))
        self._inbox, self._waiting = [], 0
        last = self._bounds(self._keys[:, -1])
        last_points = (self._keys[:, -1] & (1 << self._index_bits) - 1).astype(np.int32)
        self._limits = last_points, self._widened(last), self._below(last)

    def _bounds(self, keys: np.ndarray) -> np.ndarray:
        bits = (keys >> self._index_bits).astype(np.uint32) << self._dropped
        return (bits & (1 << FLOAT_BITS) - 1).view(np.float32)

    def _widened(self, bounds: np.ndarray) -> np.ndarray:
        """The largest bounds that make the same keys as these."""
        finite = np.fmin(bounds, np.finfo(np.float32).max)
        return (finite.view(np.uint32) | (1 << self._dropped) - 1).view(np.float32)

    def _below(self, bounds: np.ndarray) -> np.ndarray:
        """The largest bounds that make lower keys than these. No key is lower than that of 0."""
        bits = np.fmin(bounds, np.finfo(np.float32).max).view(np.int32) >> self._dropped << self._dropped
        return np.where(bits > 0, (bits - 1).view(np.float32), np.float32(-np.inf))
