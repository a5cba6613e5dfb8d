"""Products with blocks of vectors on the CPU, a slice of rows to a thread."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from ..interface import Array, Flag, Graph, Groups, Level
from ..interface.blocks import DAMPING
from ..interface.ritz import Ritz
from .graphs import membership
from .hashing import GOLDEN, mix64
from .ritz import HostRitz
from .rows import Slabs, by_row, product, scaled, slabs_of
from .threads import Threads, row_slices

Derived = TypeVar("Derived")
_DERIVED: WeakKeyDictionary[Graph | Groups | Level, dict[Hashable, Any]] = WeakKeyDictionary()
GRAM_ROWS = 4096  # float32 sums run over this many rows, and are then added in float64


class CpuBlocks(Threads):
    def row_sums(self, graph: Graph) -> Array:
        return self.by_slices(graph, lambda _, part: by_row(np.add, part.weights, part.indptr))

    def multiply(self, graph: Graph, block: Array) -> Array:
        return product(self, _slabs(graph, len(block)), block)

    def group_sums(self, groups: Groups, values: Array) -> Array:
        if values.ndim == 1:
            return np.bincount(groups.labels, values, groups.count).astype(values.dtype)
        dtype = values.dtype
        slabs = _cached(groups, dtype, lambda: slabs_of(membership(groups, dtype), len(values)))
        return product(self, slabs, values)

    def laplacian_product(
        self, level: Level, block: Array, values: Array = None, out: Array = None, skip: Flag = None
    ) -> Array:
        slabs = _slabs(level.graph, len(block))
        if values is None:
            return product(self, slabs, block, out, lambda at, wx: scaled(level.degree[at], block[at]) - wx)
        # D x − W x cancels on smooth vectors, so a residual is summed in float64, and so are its degrees.
        both = _cached(level, "both", lambda: np.c_[product(self, slabs, np.ones(len(block))), level.mass])
        wide, scaling = block.astype(float), np.array([np.ones(len(values)), -values.astype(block.dtype)])
        out = np.empty_like(block) if out is None else out
        return product(self, slabs, wide, out, lambda rows, wx: both[rows] @ scaling * wide[rows] - wx)

    def smooth(self, level: Level, block: Array, rhs: Array | None, shift: float) -> Array:
        def finish(rows: slice, part: np.ndarray) -> np.ndarray:
            if rhs is not None:
                part += rhs[rows]
            step = DAMPING / (level.degree[rows] + float(shift) * level.mass[rows])
            return (1 - DAMPING) * block[rows] + scaled(step, part)

        return product(self, _slabs(level.graph, len(block)), block, None, finish)

    def gram(self, left: Array, right: Array, mass: Array, weighted: int) -> np.ndarray:
        (p, n, b), (q, _, c) = left.shape, right.shape

        def work(first: int) -> np.ndarray:
            total = np.zeros((p, q, b, c))
            for start in range(first, n, GRAM_ROWS * self.threads):
                rows = slice(start, start + GRAM_ROWS)
                columns = left[:, None, rows].swapaxes(2, 3)
                total[:, :weighted] += columns @ scaled(mass[rows], right[:weighted, rows])
                total[:, weighted:] += columns @ right[weighted:, rows]
            return total

        parts = self.map(work, range(0, min(n, GRAM_ROWS * self.threads), GRAM_ROWS))
        return np.sum(parts, axis=0).swapaxes(1, 2).reshape(p * b, q * c)

    def combine(self, stack: Array, coefficients: Array, out: Array, skip: Flag = None) -> None:
        (p, n, b), (q, _, c) = stack.shape, out.shape
        parts = np.ascontiguousarray(coefficients.reshape(p * b, q, c).swapaxes(0, 1), stack.dtype)
        whole_rows = stack.view(f"V{b * stack.itemsize}")[..., 0]  # a row as one item copies faster

        def work(rows: slice) -> None:
            np.matmul(whole_rows[:, rows].T.copy().view(stack.dtype), parts, out=out[:, rows])

        self.map(work, row_slices(n, p * b))

    def ritz(self, width: int, locked: int) -> Ritz:
        return HostRitz(width, locked)

    def leading_columns(self, block: Array, count: int, unit_rows: bool) -> tuple[Array, Array]:
        columns, squared = np.empty(block[:, :count].shape, np.float32), np.empty(len(block), np.float32)

        def work(rows: slice) -> None:
            columns[rows] = block[rows, :count]
            squared[rows] = lengths = np.einsum("ij,ij->i", columns[rows], columns[rows])
            if unit_rows:
                columns[rows] /= np.sqrt(np.where(lengths > 0, lengths, 1))[:, None]

        self.map(work, row_slices(*columns.shape))
        return columns, squared

    def noise(self, shape: tuple[int, ...], seed: int, dtype: DTypeLike) -> Array:
        positions = np.arange(np.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
        return ((mix64(positions * GOLDEN) >> 40).astype(dtype) * 2.0**-23 - 1).reshape(shape)


def _slabs(graph: Graph, columns: int) -> Slabs:
    return _cached(graph, columns, lambda: slabs_of(graph, columns))


def _cached(owner: Graph | Groups | Level, key: Hashable, build: Callable[[], Derived]) -> Derived:
    """build(), computed once and kept for as long as `owner` lives."""
    known = _DERIVED.setdefault(owner, {})
    if key not in known:
        known[key] = build()
    return known[key]
