"""Block Lanczos with thick restarts (Wu and Simon, 2000), on a Chebyshev filter (Fang and Saad, 2012).

A block as wide as the wanted count finds every copy of a repeated eigenvalue, which one vector cannot. The
filter does many products for each reorthogonalisation, and so for each wait on the host.
"""

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..backends.interface import Array, Level
from ..backends.interface.ritz import SPARE_WATCHED
from .lobpcg import REACH, STRICTER
from .pencil import Pencil, Spectrum, block_width, cast

BLOCKS = 7  # in the basis
KEPT = 2  # blocks of Ritz vectors that survive a restart
MAX_PRODUCTS = 100_000
MAX_DEGREE = 400
RESOLUTION = 1e-13  # as a share of the largest eigenvalue, the least that is told from 0
FLOAT64 = np.dtype(np.float64)  # with no preconditioner the residual itself must fall below the eigenvalues


class Basis:
    """The Krylov basis: a block of null vectors, BLOCKS M-orthonormal blocks, and a slot for the next."""

    def __init__(self, pencil: Pencil, width: int, rng: np.random.Generator) -> None:
        self.pencil, self.backend, self.width, self.rng = pencil, pencil.backend, width, rng
        self.level: Level = cast(pencil.backend, pencil.level, FLOAT64)
        self.inverse_mass = 1 / self.level.mass[:, None]
        absolute_sums = 2 * self.level.degree + (0 if pencil.ground is None else pencil.ground)
        self.ceiling = float((absolute_sums / self.level.mass).max())  # Gershgorin's bound
        self.stack = self.backend.xp.zeros((BLOCKS + 2, pencil.size, width))
        pencil.write_null_space(self.stack[0])
        lengths = np.sqrt(self.inner(self.stack[:1], self.stack[:1]).diagonal())
        self.backend.combine(self.stack[:1], np.diag(1 / np.where(lengths > 0, lengths, 1)), self.stack[:1])

    def inner(self, left: Array, right: Array) -> np.ndarray:
        return self.backend.to_host(self.backend.gram(left, right, self.level.mass, len(right)))

    def orthonormalise(self, slot: int) -> np.ndarray:
        """Orthonormalise a block against all earlier ones, twice.

        Returns its inner products with them before that, without the null block's.
        """
        b, new = self.width, self.stack[slot : slot + 1]
        overlaps = []
        for _ in range(2):
            overlap = self.inner(self.stack[:slot], new)
            overlaps.append(overlap)
            self.backend.combine(self.stack[: slot + 1], np.vstack([-overlap, np.eye(b)]), new)
            mix = LAPACK.orthonormal(self.inner(new, new), 0, FLOAT64)
            self.backend.combine(new, np.pad(mix, ((0, 0), (0, b - mix.shape[1]))), new)
        if mix.shape[1] < b:  # breakdown: an invariant subspace was found, and the search goes on outside it
            self.randomise(slot, mix.shape[1])
        return overlaps[0][b:]

    def randomise(self, slot: int, start: int = 0) -> None:
        noise = self.backend.noise(self.stack[slot].shape, int(self.rng.integers(2**31)), FLOAT64)
        self.stack[slot, :, start:] = (noise * self.backend.xp.sqrt(self.inverse_mass))[:, start:]
        self.orthonormalise(slot)

    def filtered(self, block: Array, edge: float, degree: int) -> Array:
        """T(M⁻¹L) X, with T the Chebyshev polynomial that is within ±1 above `edge` and grows below it."""
        middle, half = (self.ceiling + edge) / 2, (self.ceiling - edge) / 2
        shifts, factor = np.full(self.width, middle), self.inverse_mass * (-2 / half)
        older, old = None, block
        for _ in range(degree):
            new = self.pencil.apply(self.level, old, shifts)
            new *= factor
            new -= new / 2 if older is None else older
            older, old = old, new
        return old

    def extend(self, slot: int, projected: np.ndarray, edge: float, degree: int) -> None:
        """The Lanczos steps from the block at `slot` to the end, filling in the filter's projection."""
        b = self.width
        for j in range(slot, BLOCKS + 1):
            self.stack[j + 1] = self.filtered(self.stack[j], edge, degree)
            column = self.orthonormalise(j + 1)
            projected[: j * b, (j - 1) * b : j * b] = column
            projected[(j - 1) * b : j * b, : j * b] = column.T

    def ritz(self) -> tuple[np.ndarray, Array, np.ndarray]:
        """L's own Ritz values and vectors in the first block, and the residuals' lengths."""
        block = self.stack[1:2].copy()
        product = self.pencil.apply(self.level, block[0])[None]
        stiffness = self.backend.to_host(self.backend.gram(block, product, self.level.mass, 0))
        ritz = LAPACK.rayleigh_ritz((stiffness + stiffness.T) / 2, np.eye(self.width), 0, FLOAT64)
        self.backend.combine(block, ritz.vectors, block)
        residual = (self.pencil.apply(self.level, block[0], ritz.values) * self.inverse_mass)[None]
        return ritz.values, block[0], np.sqrt(self.inner(residual, residual).diagonal())

    def spectrum(self, values: np.ndarray, block: Array, converged: bool) -> Spectrum:
        """The null space, and then these Ritz values with the block's first columns."""
        null = self.stack[0, :, : self.pencil.nullity]
        vectors = self.backend.xp.concatenate([null, block[:, : len(values)]], axis=1)
        return Spectrum(np.r_[np.zeros(self.pencil.nullity), np.maximum(values, 0)], vectors, converged)


def lanczos(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    """Stops when each residual is below `tolerance`, relative to the largest wanted eigenvalue."""
    b = block_width(count, pencil.components.number)
    basis, wanted = Basis(pencil, b, rng), count - pencil.nullity
    basis.randomise(1)
    projected = np.zeros((BLOCKS * b, BLOCKS * b))
    slot, edge, least = 1, basis.ceiling / 2, RESOLUTION * basis.ceiling
    while True:
        # This degree lifts the bottom of the spectrum about cosh(3) = 10 times above the rest.
        degree = min(MAX_DEGREE, int(3 / (2 * np.sqrt(edge / basis.ceiling))))
        basis.extend(slot, projected, edge, degree)
        filter_values, vectors = (part[..., ::-1][..., : KEPT * b] for part in LAPACK.eigh(projected))
        pencil.backend.combine(basis.stack[1:-1], vectors, basis.stack[1 : KEPT + 1])
        values, block, residuals = basis.ritz()
        scale = max(values[wanted - 1], least)
        watched = (values <= REACH * scale) & (np.arange(b) < wanted + SPARE_WATCHED)
        converged = bool(residuals[watched].max() < max(tolerance / STRICTER * scale, least))
        if converged or pencil.products > MAX_PRODUCTS:
            return basis.spectrum(values[:wanted], block, converged)
        if 8 * values[-1] < edge and degree < MAX_DEGREE:  # a sharper filter pays for starting afresh
            slot, edge = 1, max(2 * values[-1], least)
        else:
            slot = KEPT + 1
            basis.stack[slot] = basis.stack[-1]
            projected[: KEPT * b, : KEPT * b] = np.diag(filter_values)
