"""LOBPCG's operator for networks and tables, whose wanted eigenvectors are seldom smooth.

On those a hierarchy costs more than it saves. So the search starts from noise with the mass for a
preconditioner, and builds multigrid only if its Ritz values fall to where that pays.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..backends.cpu.ritz import HostRitz
from ..backends.interface import Array
from ..backends.interface.ritz import SHIFT
from .lobpcg import ROUGH, Lobpcg
from .multigrid import Multigrid
from .pencil import Pencil, Spectrum, block_width, cast

# Below this squared residual L X is recomputed, since updating it would amplify its rounding.
DRIFT = float(np.finfo(np.float32).eps)
STALE = 8  # a regularised hierarchy depends on the shift, and is rebuilt when that falls this many times
FLOAT32_FLOOR = 2e-10  # higher than LOBPCG's own, as products made by subtraction cancel on every device


class Product:
    """The product with L in one precision. A subclass may take its Schur complement on some `nodes`."""

    def __init__(self, pencil: Pencil, dtype: np.dtype) -> None:
        self.pencil, self.level = pencil, cast(pencil.backend, pencil.level, dtype)
        self.nodes, self.mass = slice(None), self.level.mass

    def apply(self, block: Array) -> Array:
        return self.pencil.apply(self.level, block)


class RoughOperator:
    """`stack` holds X, P, Z, R, L Z, L X and L P.

    A network's products miss the cache and take most of the time. Updating L X and L P along with X and P
    leaves one product in an iteration instead of two.
    """

    has_coarse_start = False

    def __init__(self, pencil: Pencil, count: int, product_in: Callable[[np.dtype], Product]) -> None:
        self.pencil, self.backend, self.unit, self.count = pencil, pencil.backend, pencil.unit, count
        self.ritz = HostRitz(block_width(count, pencil.components.number), pencil.nullity)
        self.product_in, self.product = product_in, product_in(np.dtype(np.float32))
        self.stack = self.backend.xp.zeros((7, len(self.product.mass), self.ritz.width), np.float32)
        self.drifting = False  # whether the updated L X can no longer be trusted
        self._grid: Multigrid | None = None
        self._grid_shift = 0.0

    def start(self, rng: np.random.Generator, coarse: bool) -> Array:
        xp, locked = self.backend.xp, self.ritz.locked
        x, _, z = self.stack[:3]
        x[:, :locked] = self.pencil.components.labels[self.product.nodes, None] == xp.arange(locked)
        z[...] = self.backend.noise(z.shape, int(rng.integers(2**31)), z.dtype)
        z /= xp.sqrt(self.product.mass)[:, None]
        return self._gram()

    def expand(self) -> Array:
        x, _, z, r, _, lx, _ = self.stack
        mass, ritz = self.product.mass[:, None], self.ritz
        smooth = ritz.values[self.count - 1] < ROUGH * self.unit
        if ritz.look().iterations:
            self.drifting |= bool(smooth or ritz.residuals[ritz.locked :].min() < DRIFT * self.unit)
        if self.drifting:
            lx[...] = self.product.apply(x)
        r[...] = lx - mass * x * self.backend.from_host(ritz.values.astype(x.dtype))
        z[...] = self._cycle(r) if smooth else r / (mass * float(ritz.shift / SHIFT))
        return self._gram()

    def combine(self) -> None:
        stack, coefficients = self.stack, self.ritz.coefficients
        self.backend.combine(stack[:3], coefficients, stack[:2])
        if not self.drifting:
            self.backend.combine(stack[4:], np.roll(coefficients, self.ritz.width, axis=0), stack[5:])

    def widen(self) -> None:
        x = self.stack[0].astype(float)
        self.product, self.drifting = self.product_in(x.dtype), True
        self.stack = self.backend.xp.zeros((7, *x.shape))
        self.stack[0] = x

    def _cycle(self, residual: Array) -> Array:
        """The whole pencil's multigrid cycle.

        It also serves a Schur complement, whose inverse is a block of the whole inverse.
        """
        stale = self.pencil.ground is not None and self.ritz.shift < self._grid_shift / STALE
        if self._grid is None or stale:
            self._grid_shift = self.ritz.shift
            pencil = self.pencil.for_multigrid(self.ritz.shift)
            self._grid = Multigrid(pencil, self.ritz.width, self.pencil.nullity)
        block = self.backend.xp.zeros((self.pencil.size, self.ritz.width), residual.dtype)
        block[self.product.nodes] = residual
        self._grid.cycle(self.pencil, block, self.ritz.shift, block)
        self._grid.tally(self.pencil)
        return block[self.product.nodes]

    def _gram(self) -> Array:
        self.stack[4] = self.product.apply(self.stack[2])
        return self.backend.to_host(self.backend.gram(self.stack[:3], self.stack[:5], self.product.mass, 3))


def rough_lobpcg(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    operator = RoughOperator(pencil, count, partial(Product, pencil))
    solution = Lobpcg(operator, count, rng, FLOAT32_FLOOR).converge(tolerance)
    return Spectrum(solution.values, operator.stack[0].copy(), solution.converged)
