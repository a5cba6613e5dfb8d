"""Sparse and dense products with blocks of vectors.

A block is (n, width) in row-major order and has the type of the graph's weights. A stack is (count, n, width)
and stands for its blocks side by side; its width is a multiple of PACK. `out` is never one of the inputs,
unless the operation says so. Small arguments may be on the host, or where a `Ritz` of this backend has them.
`skip` is one of that object's flags.
"""

from typing import Protocol

from numpy.typing import DTypeLike

from .ritz import Ritz
from .types import Array, Flag, Graph, Groups, Level

PACK = 4  # the columns in one wide load
DAMPING = 0.75  # the Jacobi weight; below 1, so that bipartite graphs are smoothed too


class BlockOperations(Protocol):
    def row_sums(self, graph: Graph) -> Array: ...

    def multiply(self, graph: Graph, block: Array) -> Array:
        """W X, for a graph of any shape and a vector or a block."""

    def group_sums(self, groups: Groups, values: Array) -> Array:
        """The rows of a float vector or block, summed by group."""

    def laplacian_product(
        self, level: Level, block: Array, values: Array = None, out: Array = None, skip: Flag = None
    ) -> Array:
        """L X, or given values the residual L X − M X diag(values), which keeps its digits on smooth X."""

    def smooth(self, level: Level, block: Array, rhs: Array | None, shift: float) -> Array:
        """A Jacobi step: X + DAMPING (B − (L + shift M) X) / (degree + shift mass). No `rhs` means zero."""

    def gram(self, left: Array, right: Array, mass: Array, weighted: int) -> Array:
        """leftᵀ right of two stacks, in float64; right's first `weighted` blocks times M."""

    def combine(self, stack: Array, coefficients: Array, out: Array, skip: Flag = None) -> None:
        """out = stack × coefficients, for two stacks, which may overlap."""

    def ritz(self, width: int, locked: int) -> Ritz:
        """The holder of LOBPCG's small matrices, on the host or the device, whichever solves them sooner."""

    def lobpcg_blocks(self, width: int) -> int:
        """The blocks that `project` needs in its stack: 5, for X, P, Z, R and L Z, or only the first 3."""
        return 5

    def project(self, level: Level, stack: Array, values: Array | None, skip: Flag = None) -> Array:
        """[X P Z]ᵀ [MX MP MZ R LZ] for this backend's `ritz`, which does not read Xᵀ L Z.

        R is the residual of X for the `values`. With none, as at a start, R is taken as 0 and P must be 0.
        """
        if values is None:
            stack[3].fill(0)
        self.laplacian_product(level, stack[2], out=stack[4])
        return self.gram(stack[:3], stack, level.mass, 3)

    def leading_columns(self, block: Array, count: int, unit_rows: bool) -> tuple[Array, Array]:
        """block[:, :count] as float32, with rows of length 1 if asked, and their squared lengths before."""

    def noise(self, shape: tuple[int, ...], seed: int, dtype: DTypeLike) -> Array:
        """Uniform numbers in [−1, 1), hashed from their position: the same on every device."""
