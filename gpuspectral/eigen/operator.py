"""LOBPCG's operator on one device, preconditioned by multigrid."""

import numpy as np

from ..backends.interface import Array
from .lobpcg import ROUGH, Lobpcg
from .multigrid import Multigrid
from .pencil import Pencil, Spectrum, block_width, cast


class MultigridOperator:
    """`stack` holds X, P and Z, and R if the backend asks. Otherwise R goes in Z's place until the cycle."""

    def __init__(self, pencil: Pencil, count: int) -> None:
        backend, width = pencil.backend, block_width(count, pencil.components.number)
        self.pencil, self.backend, self.unit = pencil, backend, pencil.unit
        self.level = cast(backend, pencil.level, np.float32)
        self.grid = Multigrid(pencil, width)
        self.ritz = backend.ritz(width, pencil.nullity)
        # LOBPCG discards a start above ROUGH, and coarse eigenvalues are within twice the true ones.
        limit = 2 * ROUGH * self.unit
        self.has_coarse_start = self.grid.first is not None and self.grid.values[count - 1] < limit
        self.stack = backend.xp.zeros((backend.lobpcg_blocks(width), pencil.size, width), np.float32)

    def start(self, rng: np.random.Generator, coarse: bool) -> Array:
        x, _, z = self.stack[:3]  # P is 0 at first, and a start leaves it so
        if coarse:
            self.grid.start(self.pencil, z)
        else:
            z[...] = self.backend.noise(z.shape, int(rng.integers(2**31)), z.dtype)
            z /= self.backend.xp.sqrt(self.level.mass)[:, None]
        self.grid.first = None
        self.pencil.write_null_space(x)
        self.pencil.tally(self.level.graph.entries)
        return self.backend.project(self.level, self.stack, None)

    def expand(self) -> Array:
        stack, ritz = self.stack, self.ritz
        x, z, r = stack[0], stack[2], stack[min(3, len(stack) - 1)]
        self.backend.laplacian_product(self.level, x, ritz.values, r, ritz.finished)
        self.grid.cycle(self.pencil, r, ritz.shift, z, ritz.finished)
        return self.backend.project(self.level, stack, ritz.values, ritz.finished)

    def combine(self) -> None:
        self.backend.combine(self.stack[:3], self.ritz.coefficients, self.stack[:2], self.ritz.idle)

    def widen(self) -> None:
        x, shape = self.stack[0].copy(), self.stack.shape
        del self.stack
        self.stack = self.backend.xp.zeros(shape)
        self.level = cast(self.backend, self.pencil.level, float)
        self.stack[0] = x


def multigrid_lobpcg(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    operator = MultigridOperator(pencil, count)
    values, converged, iterations = Lobpcg(operator, count, rng).converge(tolerance)
    operator.grid.tally(pencil, iterations)
    pencil.tally(2 * iterations * pencil.level.graph.entries, 2 * iterations)
    vectors = operator.stack[0]
    del operator  # frees the hierarchy, to make room for the copy
    return Spectrum(values, vectors.copy(), converged)
