"""LOBPCG (Knyazev, 2001), for an operator on any device.

Each iteration takes the best block in the span of the current one X, its last step P, and the preconditioned
residuals Z. The null vectors are locked as X's first columns, so deflating them costs no pass of its own.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..backends.interface import Array
from ..backends.interface.ritz import Goal, Progress, Ritz

MAX_ITERATIONS = 500
ROUGH = 0.02  # above this eigenvalue, in units of degree over mass, coarse levels can miss a mode
# An eigenvalue's error cannot fall below this in float32: ten times what a vector's own rounding adds to it.
FLOAT32_FLOOR = 10 * float(np.finfo(np.float32).eps) ** 2
# From noise a wanted vector may start among the spare columns. So those whose values are within REACH times
# the largest wanted one must converge too, and the tolerance is STRICTER times tighter.
REACH, STRICTER = 1.5, 5
RATE = 0.75  # the share of the error that a late iteration leaves; it tells a GPU how many more to queue
PATIENCE = 25  # iterations without progress, after which float32 is taken to have given out


class Operator(Protocol):
    """A pencil (L, M) with its preconditioner, the blocks X, P and Z, and their small matrices.

    A Gram matrix is [X P Z]ᵀ [MX MP MZ R LZ] in float64, on the same device as `ritz`. R is the residual L X
    − M X diag(ritz.values).
    """

    unit: float  # a typical degree over mass, which the largest eigenvalues are near
    has_coarse_start: bool

    @property
    def ritz(self) -> Ritz: ...

    def start(self, rng: np.random.Generator, coarse: bool) -> Array:
        """Set X to the null space, P and R to 0, and Z to coarse eigenvectors or noise.

        Returns the Gram matrix.
        """

    def expand(self) -> Array:
        """Set Z ≈ (L + ritz.shift M)⁻¹ R, and return the Gram matrix."""

    def combine(self) -> None:
        """[X P] = [X P Z] ritz.coefficients."""

    def widen(self) -> None:
        """Go on in float64, with P at 0."""


class Solution(NamedTuple):
    """What LOBPCG found. The eigenvectors stay in the operator, as its block X."""

    values: np.ndarray  # (count,)
    converged: bool
    iterations: int  # not counting those that a GPU skipped, having converged


class Lobpcg:
    """Starts the search for the `count` smallest eigenpairs; `converge` carries it on."""

    def __init__(
        self, operator: Operator, count: int, rng: np.random.Generator, float32_floor: float = FLOAT32_FLOOR
    ) -> None:
        self.operator, self.count, self.float32_floor = operator, count, float32_floor
        self.precision: type = np.float32
        self.from_noise = not operator.has_coarse_start
        self.progress = self._start(rng)
        missed = self.progress.rank < operator.ritz.width or self._scale() > ROUGH * operator.unit
        if missed and not self.from_noise:
            self.from_noise = True
            self.progress = self._start(rng)

    def converge(self, tolerance: float) -> Solution:
        """Iterate until each preconditioned residual is below `tolerance` of the largest wanted value."""
        operator, ritz, goal = self.operator, self.operator.ritz, self._goal(tolerance)
        best, improved_at = np.inf, self.progress.iterations
        converged = False
        ritz.resume(self.precision)
        while self.progress.iterations < MAX_ITERATIONS:
            stalled = self.progress.iterations - improved_at > PATIENCE
            if self.precision is np.float32 and (stalled or self._too_fine(goal.tolerance)):
                self.precision = np.float64
                operator.widen()
                ritz.resume(self.precision)
            elif converged:
                break
            likely = np.ceil(np.log(max(self.progress.error / goal.tolerance, 1)) / -np.log(RATE))
            for _ in range(int(np.clip(likely, 1, ritz.queue))):
                ritz.update(operator.expand(), goal)
                operator.combine()
            self.progress = ritz.look()
            converged = self.progress.error < goal.tolerance
            if converged or self.progress.error < RATE * best:
                best, improved_at = self.progress.error, self.progress.iterations
        values = np.maximum(self.progress.values[: self.count], 0)
        return Solution(values, converged, self.progress.iterations)

    def _start(self, rng: np.random.Generator) -> Progress:
        self.operator.ritz.restart(self.operator.start(rng, not self.from_noise), self._goal(0))
        self.operator.combine()
        return self.operator.ritz.look()

    def _goal(self, tolerance: float) -> Goal:
        least_scale = 1e-20 * self.operator.unit
        if self.from_noise:
            return Goal(self.count, tolerance / STRICTER, REACH, least_scale)
        return Goal(self.count, tolerance, 1.0, least_scale)

    def _scale(self) -> float:
        return float(self.progress.values[self.count - 1])

    def _too_fine(self, tolerance: float) -> bool:
        """Whether float32's rounding would be a tenth of the error that is allowed, or more."""
        return tolerance < 1e-3 or tolerance**2 * self._scale() < self.float32_floor * self.operator.unit
