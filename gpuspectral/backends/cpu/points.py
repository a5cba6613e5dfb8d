"""Points on the CPU."""

import functools
import itertools
import math

import numpy as np
from numpy.typing import DTypeLike

from ..interface import Array, SparseRows
from ..interface.points import CROWD, FARTHEST, INNER_SHELL, Cloud, Standardised, first_bits
from .hashing import GOLDEN, mix64
from .rows import by_row
from .threads import Threads, row_slices

TABLE_BITS = 11  # interleaving looks up this many bits at a time, in a table that stays in L1
SHORT_ROW = 16  # NumPy loops slowly along rows shorter than this, so those are laid out by column


class CpuPoints(Threads):
    def standardise(
        self, points: Array, centre: np.ndarray, scale: float, dtype: DTypeLike, unit: bool = False
    ) -> Standardised:
        if isinstance(points, SparseRows):
            return _standardised_sparse(points, scale, dtype, unit)
        n, d = points.shape
        result = Standardised(np.empty((n, d), dtype), np.empty(n, np.float32), np.empty(n, np.uint64))
        salts = GOLDEN * np.arange(1, d + 1, dtype=np.uint64)

        @np.errstate(over="ignore", invalid="ignore")
        def work(rows: slice) -> None:
            given = np.asfortranarray(points[rows]) if d < SHORT_ROW else points[rows]
            if unit:  # divide by the largest magnitude first, so that squares neither overflow nor vanish
                largest = np.abs(given).max(axis=1, keepdims=True)
                given = given / np.where(largest == 0, 1, largest)
            values = np.add(given, 0.0, dtype=np.float64)  # −0 becomes 0
            result.hashes[rows] = mix64(values.view(np.uint64) + salts).sum(axis=1)
            if unit:
                values *= 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", values, values), 1))[:, None]
            result.points[rows] = moved = np.clip((values - centre) * scale, -FARTHEST, FARTHEST)
            # values × 0 is NaN where a value is not finite.
            result.reach[rows] = np.abs(moved).max(axis=1) + (values * 0).sum(axis=1)

        self.map(work, row_slices(n, 4 * d))
        return result

    def make_nodes(self, rows: Standardised, limit: float, collapse: bool, spatial: bool) -> Cloud | None:
        (points, reach, hashes), n = rows, len(rows.reach)
        if not (reach <= limit).all():
            return None
        copies, firsts = _copies(points, hashes) if collapse else (np.empty(0, np.int32),) * 2
        row_of_node, crowded = np.delete(np.arange(n, dtype=np.int32), copies), False
        if not spatial and not len(copies):
            return Cloud(points, reach, row_of_node, row_of_node, None, crowded)
        if spatial:
            keys = self.morton_keys(points, None, 0, first_bits(points.shape[1]))
            order = np.argsort(keys := np.delete(keys, copies), kind="stable")
            row_of_node, crowded = row_of_node.take(order), bool((np.diff(keys[order[::CROWD]]) == 0).any())
        node_of_row, counts = np.empty(n, np.int32), None
        node_of_row[row_of_node] = np.arange(len(row_of_node), dtype=np.int32)
        if len(copies):
            node_of_row[copies] = nodes = node_of_row[firsts]
            counts = (np.bincount(nodes, minlength=len(row_of_node)) + 1).astype(np.float32)
        points, reach = self.take_rows(points, row_of_node), reach.take(row_of_node)
        return Cloud(points, reach, node_of_row, row_of_node, counts, crowded)

    def count_unresolved(self, squared: Array, reach: Array, margin: float, least: float) -> Array:
        needed = reach * np.float32(margin) + np.float32(least)
        return np.array([np.count_nonzero(squared[:, -1] < needed * needed)], np.uint32)

    def take_rows(self, values: Array, rows: Array, out: Array | None = None) -> Array:
        result = np.empty((len(rows), *values.shape[1:]), values.dtype) if out is None else out
        source = np.ascontiguousarray(values)  # or each slice would copy it

        def work(some: slice) -> None:
            source.take(rows[some], axis=0, out=result[some], mode="clip")  # the default mode copies `out`

        self.map(work, row_slices(len(rows), math.prod(values.shape[1:])))
        return result

    def count(self, mask: Array) -> int:
        return int(np.count_nonzero(mask))

    def morton_keys(self, points: Array, prefix: Array | None, skip: int, bits: int) -> Array:
        n, d = points.shape
        keys = np.empty(n, np.uint64)

        def work(rows: slice) -> None:
            values = points[rows].astype(np.float64, order="F")
            shell = np.maximum(np.frexp(np.abs(values).max(axis=1))[1], INNER_SHELL)
            key = (shell - INNER_SHELL if prefix is None else prefix[rows]).astype(np.uint64) << (bits * d)
            places = (np.ldexp(values.T, -shell) + 1) * 2.0 ** (skip + bits - 1)
            cells = np.minimum(places.astype(np.int64), 2 ** (skip + bits) - 1) & (2**bits - 1)
            keys[rows] = key | interleaved(cells, bits)

        self.map(work, row_slices(n, 8))
        return keys


@np.errstate(over="ignore", invalid="ignore")
def _standardised_sparse(rows: SparseRows, scale: float, dtype: DTypeLike, unit: bool) -> Standardised:
    matrix, given, lengths = rows.matrix, rows.matrix.weights, np.diff(starts := rows.matrix.indptr)

    if unit:
        largest = by_row(np.maximum, np.abs(given), starts)
        given = given / np.where(largest == 0, 1, largest).repeat(lengths)
    values = np.add(given, 0.0, dtype=np.float64)
    salts = GOLDEN * (matrix.indices.astype(np.uint64) + 1)
    hashes = by_row(np.add, mix64(values.view(np.uint64) + salts), starts)
    if unit:
        values *= (1 / np.sqrt(np.maximum(by_row(np.add, values * values, starts), 1))).repeat(lengths)
    moved = np.clip(values * scale, -FARTHEST, FARTHEST)
    reach = by_row(np.maximum, np.abs(moved) + values * 0, starts).astype(np.float32)
    return Standardised(SparseRows(matrix.with_weights(moved.astype(dtype)), rows.columns), reach, hashes)


def _copies(points: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that repeat an earlier one, and for each the first."""
    if np.diff(np.sort(hashes)).all():
        return np.empty(0, np.int32), np.empty(0, np.int32)
    hashes = hashes.take(order := np.argsort(hashes, kind="stable"))
    same = np.r_[False, hashes[1:] == hashes[:-1]]
    later = np.flatnonzero(same)
    same[later] = (points[order[later]] == points[order[later - 1]]).all(axis=1)  # hashes can collide
    heads = np.maximum.accumulate(np.where(same, 0, np.arange(len(same))))
    return order[same], order[heads[same]]


def interleaved(cells: np.ndarray, bits: int) -> np.ndarray:
    """The Morton key of each column of whole coordinates, which have this many bits."""
    d, keys = len(cells), np.zeros(cells.shape[1], np.uint64)
    for axis, low in itertools.product(range(d), range(0, bits, TABLE_BITS)):
        keys |= _interleaving_table(d).take((cells[axis] >> low) & (2**TABLE_BITS - 1)) << (low * d + axis)
    return keys


@functools.cache
def _interleaving_table(dimensions: int) -> np.ndarray:
    """Each number's bits, moved `dimensions` places apart."""
    numbers = np.arange(2**TABLE_BITS, dtype=np.uint64)
    places = range(min(TABLE_BITS, 64 // dimensions))
    return np.bitwise_or.reduce([(numbers >> bit & 1) << (bit * dimensions) for bit in places])
