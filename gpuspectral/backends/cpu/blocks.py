"""Products with blocks of vectors on the CPU, a slice of rows to a thread."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from ..interface import Array, Flag, Graph, Groups, Level
from ..interface.blocks import DAMPING
from ..interface.ritz import Ritz
from .graphs import membership
from .hashing import GOLDEN, mix64
from .ritz import HostRitz
from .rows import sums_of_rows
from .slabs import Slabs, product, rows_of, scaled, slabs_of, slices_of
from .threads import Threads, row_slices

Derived = TypeVar("Derived")
_DERIVED: WeakKeyDictionary[Graph | Groups | Level, dict[Hashable, Any]] = WeakKeyDictionary()
GRAM_ROWS = 4096  # float32 sums run over this many rows, and are then added in float64
GRAM_VALUES = 1 << 22  # the most values of partial Gram matrices that are held at a time


class CpuBlocks(Threads):
    def row_sums(self, graph: Graph) -> Array:
        sums = np.empty(graph.size, graph.weights.dtype)

        def work(rows: slice) -> None:
            part = rows_of(graph, rows)
            sums[rows] = sums_of_rows(part.weights, part.indptr)

        self.map(work, slices_of(graph))
        return sums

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
            return product(self, slabs, block, out, partial(_from_diagonal, level, block))

        # D x − W x cancels on smooth vectors, so a residual is summed in float64, and so are its degrees.
        def degrees_and_masses() -> np.ndarray:
            return np.c_[product(self, slabs, np.ones(len(block))), level.mass]

        factors = _cached(level, "factors", degrees_and_masses)
        # The float64 buffer is reused between calls: fresh pages cost four times as much as copying.
        spare: dict[tuple[int, ...], np.ndarray] = _cached(level, "spare", dict)
        scaling = np.array([np.ones(len(values)), -values.astype(block.dtype)])
        wide = spare.pop(block.shape, None)
        wide = np.empty(block.shape) if wide is None else wide
        self.map(lambda rows: np.copyto(wide[rows], block[rows]), row_slices(*block.shape))

        def finish(rows: slice, part: np.ndarray) -> np.ndarray:
            diagonal = factors[rows] @ scaling
            diagonal *= wide[rows]
            return np.subtract(diagonal, part, out=part)

        out = product(self, slabs, wide, np.empty_like(block) if out is None else out, finish)
        spare[block.shape] = wide
        return out

    def smooth(
        self, level: Level, block: Array, rhs: Array | None, shift: float, out: Array | None = None
    ) -> Array:
        def finish(rows: slice, part: np.ndarray) -> np.ndarray:
            if rhs is not None:
                part += rhs[rows]
            step = DAMPING / (level.degree[rows] + float(shift) * level.mass[rows])
            return (1 - DAMPING) * block[rows] + scaled(step, part)

        return product(self, _slabs(level.graph, len(block)), block, out, finish)

    def by_rows(self, function: Callable[..., Array], out: Array, *blocks: Array) -> None:
        def work(rows: slice) -> None:
            out[rows] = function(*(block[rows] for block in blocks))

        self.map(work, row_slices(len(out), len(blocks) * out.shape[1]))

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

    def lobpcg_blocks(self, width: int) -> int:
        return 4

    def project(self, level: Level, stack: Array, values: Array | None, skip: Flag = None) -> Array:
        b = stack.shape[2]
        step = 2 if values is None else 1  # at a start P is 0, and a step of 2 skips it

        def work(slab: tuple[slice, csr_array]) -> np.ndarray:
            rows, matrix = slab
            total, lz, mass = np.zeros((3, 5, b, b)), matrix @ stack[2], level.mass[rows]
            lz = _from_diagonal(level, stack[2], rows, lz)
            for start in range(0, len(lz), GRAM_ROWS):
                some = slice(start, start + GRAM_ROWS)
                blocks = stack[:, rows][:, some]
                columns, weighted = blocks[:3].swapaxes(1, 2), scaled(mass[some], blocks[:3:step])
                for at in range(0, 3, step):
                    total[at, at:3:step] += columns[at] @ weighted[at // step :]
                if values is not None:
                    total[:, 3] += columns @ blocks[3]
                total[step:, 4] += columns[step:] @ lz[some]
            return total

        slabs, total = _slabs(level.graph, stack.shape[1]), np.zeros((3, 5, b, b))
        batch = max(self.threads, GRAM_VALUES // total.size)
        for first in range(0, len(slabs), batch):
            total = sum(self.map(work, slabs[first : first + batch]), total)
        for row, column in ((1, 0), (2, 0), (2, 1)):
            total[row, column] = total[column, row].T
        return total.swapaxes(1, 2).reshape(3 * b, 5 * b)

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


def _from_diagonal(level: Level, block: np.ndarray, rows: slice, part: np.ndarray) -> np.ndarray:
    """Turn `part`, some rows of W X, into those of L X, in place."""
    return np.subtract(scaled(level.degree[rows], block[rows]), part, out=part)


def _cached(owner: Graph | Groups | Level, key: Hashable, build: Callable[[], Derived]) -> Derived:
    """build(), computed once and kept for as long as `owner` lives."""
    known = _DERIVED.setdefault(owner, {})
    if key not in known:
        known[key] = build()
    return known[key]
