"""Products with blocks of vectors on the CPU, a slice of rows to a thread."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from ..interface import Array, Graph, Groups, Level
from ..interface.blocks import DAMPING
from ..interface.ritz import Ritz
from .graphs import membership
from .hashing import GOLDEN, mix64
from .ritz import HostRitz
from .rows import sums_of_rows
from .slabs import Slabs, as_matrix, product, rows_of, scaled, slabs_of, slices_of
from .threads import Threads, row_slices

Derived = TypeVar("Derived")
_DERIVED: WeakKeyDictionary[Graph | Groups | Level, dict[tuple[str, np.dtype], Any]] = WeakKeyDictionary()
GRAM_ROWS = 4096  # float32 sums are kept this short, and then added in float64
GRAM_VALUES = 1 << 22  # in the slabs' Gram matrices that are held at a time


class CpuBlocks(Threads):
    def row_sums(self, graph: Graph) -> Array:
        sums = np.empty(graph.size, graph.weights.dtype)

        def work(rows: slice) -> None:
            part = rows_of(graph, rows)
            sums[rows] = sums_of_rows(part.weights, part.indptr)

        self.map(work, slices_of(graph))
        return sums

    def multiply(self, graph: Graph, block: Array) -> Array:
        slabs = _cached(graph, "matrix", block.dtype, lambda: slabs_of(graph, len(block)))
        return product(self, slabs, block)

    def group_sums(self, groups: Groups, values: Array) -> Array:
        if values.ndim == 1:
            return np.bincount(groups.labels, values, groups.count).astype(values.dtype)
        dtype = values.dtype
        slabs = _cached(groups, "sums", dtype, lambda: slabs_of(membership(groups, dtype), len(values)))
        return product(self, slabs, values)

    def laplacian_product(
        self,
        level: Level,
        block: Array,
        values: Array | None = None,
        out: Array | None = None,
        skip: Array | None = None,
    ) -> Array:
        slabs = self._laplacian(level)
        if values is None:
            return product(self, slabs, block, out)
        # SciPy computes D x − W x, which cancels on smooth vectors. So a residual is summed in float64, less
        # what the rounded degrees leak.
        dtype = block.dtype

        def leaks_and_masses() -> np.ndarray:
            return np.c_[product(self, slabs, np.ones(len(block))), level.mass].astype(dtype)

        factors = _cached(level, "factors", dtype, leaks_and_masses)
        # The float64 copy is lent from one call to the next: fresh pages cost four times as much as copying.
        spare: dict[tuple[int, ...], np.ndarray] = _cached(level, "spare", dtype, dict)
        scaling, wide = np.array([np.ones_like(values), values], dtype), spare.pop(block.shape, None)
        wide = np.empty(block.shape) if wide is None else wide
        self.map(lambda rows: np.copyto(wide[rows], block[rows]), row_slices(*block.shape))

        def finish(rows: slice, part: np.ndarray) -> np.ndarray:
            return part.astype(dtype, copy=False) - block[rows] * (factors[rows] @ scaling)

        out = product(self, slabs, wide, np.empty_like(block) if out is None else out, finish)
        spare[block.shape] = wide
        return out

    def smooth(
        self, level: Level, block: Array, rhs: Array | None, shift: float, out: Array | None = None
    ) -> Array:
        def finish(rows: slice, part: np.ndarray) -> np.ndarray:
            lift = float(shift) * level.mass[rows]
            step = DAMPING / (level.degree[rows] + lift)
            if rhs is not None:
                part -= rhs[rows]
            return scaled(1 - step * lift, block[rows]) - scaled(step, part)

        return product(self, self._laplacian(level), block, out, finish)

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

    def combine(self, stack: Array, coefficients: Array, out: Array, skip: Array | None = None) -> None:
        (p, n, b), (q, _, c) = stack.shape, out.shape
        parts = np.ascontiguousarray(coefficients.reshape(p * b, q, c).swapaxes(0, 1), stack.dtype)
        whole_rows = stack.view(f"V{b * stack.itemsize}")[..., 0]  # each is copied as one item

        def work(rows: slice) -> None:
            np.matmul(whole_rows[:, rows].T.copy().view(stack.dtype), parts, out=out[:, rows])

        self.map(work, row_slices(n, p * b))

    def ritz(self, width: int, locked: int) -> Ritz:
        return HostRitz(width, locked)

    def lobpcg_blocks(self, width: int) -> int:
        return 4

    def project(self, level: Level, stack: Array, values: Array | None, skip: Array | None = None) -> Array:
        b, step = stack.shape[2], 2 if values is None else 1  # a step of 2 passes over P

        def work(slab: tuple[slice, csr_array]) -> np.ndarray:
            rows, matrix = slab
            total, lz, mass = np.zeros((3, 5, b, b)), matrix @ stack[2], level.mass[rows]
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

        slabs, total = self._laplacian(level), np.zeros((3, 5, b, b))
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

    def _laplacian(self, level: Level) -> Slabs:
        graph = level.graph

        def work(rows: slice) -> tuple[slice, csr_array]:
            """The diagonal goes at the end of each row."""
            part, own = rows_of(graph, rows), np.arange(rows.stop - rows.start + 1)
            indptr = part.indptr + own
            diagonal, given = indptr[1:] - 1, np.ones(indptr[-1], bool)
            given[diagonal] = False
            indices, weights = np.empty(len(given), np.int32), np.empty(len(given), part.weights.dtype)
            indices[given], indices[diagonal] = part.indices, own[:-1] + rows.start
            weights[given], weights[diagonal] = -part.weights, level.degree[rows]
            return rows, as_matrix(Graph(indptr, indices, weights), graph.size)

        return _cached(level, "matrix", level.degree.dtype, lambda: self.map(work, slices_of(graph)))


def _cached(
    owner: Graph | Groups | Level, name: str, dtype: np.dtype, build: Callable[[], Derived]
) -> Derived:
    known = _DERIVED.setdefault(owner, {})
    if (name, dtype) not in known:
        known[name, dtype] = build()
    return known[name, dtype]
