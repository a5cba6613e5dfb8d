"""LOBPCG's operator on one device, preconditioned by multigrid."""

import numpy as np

from ..backends.cpu.ritz import HostRitz
from ..backends.interface import Array
from .lobpcg import Lobpcg
from .multigrid import Multigrid
from .pencil import Pencil, Spectrum, block_width


class MultigridOperator:
    def __init__(self, pencil: Pencil, width: int) -> None:
        self.pencil, self.backend, self.unit = pencil, pencil.backend, pencil.unit
        self.grid, self.ritz = Multigrid(pencil, width), HostRitz(width, pencil.pieces.number)
        self.has_coarse_start = len(self.grid.values) > width
        self.stack = self.backend.xp.empty((5, pencil.size, width), np.float32)

    def start(self, rng: np.random.Generator, coarse: bool) -> Array:
        x, p, z, r, _ = self.stack
        if coarse:
            self.grid.start(z, rng)
        else:
            z[...] = self.backend.noise(z.shape, int(rng.integers(2**31)), z.dtype)
            z /= self.backend.xp.sqrt(self.grid.levels[0].mass)[:, None]
        self.pencil.write_null_space(x)
        p.fill(0)
        r.fill(0)
        return self._gram()

    def expand(self) -> Array:
        x, _, z, r, scratch = self.stack
        self.pencil.apply(self.grid.levels[0], x, self.ritz.values, r)
        self.grid.cycle(r, self.ritz.shift, z, scratch)
        return self._gram()

    def combine(self) -> None:
        self.backend.combine(self.stack[:3], self.ritz.coefficients, self.stack[:2])

    def widen(self) -> None:
        x = self.stack[0].copy()
        del self.stack
        self.stack = self.backend.xp.zeros((5, *x.shape), np.float64)
        self.stack[0] = x
        self.grid.use(np.float64)

    def _gram(self) -> Array:
        level = self.grid.levels[0]
        self.pencil.apply(level, self.stack[2], out=self.stack[4])
        return self.backend.gram(self.stack[:3], self.stack, level.mass, 3)


def multigrid_lobpcg(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    operator = MultigridOperator(pencil, block_width(count, pencil.pieces.number))
    solution, vectors = Lobpcg(operator, count, rng).converge(tolerance), operator.stack[0]
    del operator  # the hierarchy makes room for the copy
    return Spectrum(solution.values, vectors.copy(), solution.converged)
