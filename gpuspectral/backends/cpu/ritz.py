"""The Rayleigh–Ritz step, on the host in float64."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..interface import Array
from ..interface.ritz import DEPENDENT, SHIFT, SPARE_WATCHED, Goal, Progress

FAILED = "a small eigenproblem failed: the graph's weights span too wide a range"


class RitzPairs(NamedTuple):
    null: Array  # coefficients that normalise the null vectors
    values: np.ndarray  # the Ritz values orthogonal to them, ascending
    vectors: Array  # and their coefficients


class Lapack:
    """Small dense problems, on the host. A subclass with CuPy's `xp` solves them through cuSOLVER."""

    xp: Any = np
    to_host: Any = staticmethod(np.asarray)
    from_host: Any = staticmethod(np.asarray)

    def eigh(self, matrix: Array) -> tuple[np.ndarray, Array]:
        """The eigenvalues, on the host, and the eigenvectors."""
        with suppress(np.linalg.LinAlgError):
            values, vectors = self.xp.linalg.eigh(matrix, "U")  # the triangle decides the vectors' signs
            if np.isfinite(values := self.to_host(values)).all():
                return values, vectors
        raise np.linalg.LinAlgError(FAILED)

    def whiten(self, overlap: Array, dependent: float) -> Array:
        """Coefficients of orthonormal columns, without the directions that add under `dependent`.

        Cholesky is far cheaper than eigenvectors (Stathopoulos and Wu, 2002), but needs independent columns.
        """
        xp, live = self.xp, self.from_host(np.flatnonzero(self.to_host(overlap.diagonal()) > dependent))
        if not len(live):
            return overlap[:, :0]
        with suppress(np.linalg.LinAlgError):
            basis = xp.zeros((len(overlap), len(live)))
            basis[live] = xp.linalg.inv(xp.linalg.cholesky(overlap[live][:, live])).T
            if float((basis * basis).sum()) * dependent < 1:  # that sum is at least 1 / the least eigenvalue
                return basis
        values, vectors = self.eigh(overlap)
        first = int(np.searchsorted(values, dependent, "right"))
        return vectors[:, first:] * self.from_host(values[first:] ** -0.5)

    def orthonormal(self, overlap: Array, locked: int, precision: np.dtype) -> Array:
        """Coefficients of an orthonormal basis whose first `locked` columns are merely rescaled."""
        xp, squared = self.xp, overlap.diagonal()
        scale = (squared > 0) / xp.sqrt(xp.where(squared > 0, squared, 1))
        unit = overlap * scale * scale[:, None]
        on_locked = unit[:locked, locked:]
        outside = unit[locked:, locked:] - on_locked.T @ on_locked
        rest = self.whiten(outside, DEPENDENT * np.finfo(precision).eps)
        basis = xp.eye(len(overlap), locked + rest.shape[1])
        basis[:locked, locked:], basis[locked:, locked:] = -on_locked @ rest, rest
        return scale[:, None] * basis

    def rayleigh_ritz(self, stiffness: Array, overlap: Array, locked: int, precision: np.dtype) -> RitzPairs:
        """The Ritz pairs of a basis S, from SᵀLS and SᵀMS. Its first `locked` columns are null vectors."""
        basis = self.orthonormal(overlap, locked, precision)
        free = basis[locked:, locked:]  # L is 0 on the null vectors
        values, vectors = self.eigh(free.T @ stiffness[locked:, locked:] @ free)
        return RitzPairs(basis[:, :locked], values, basis[:, locked:] @ vectors)


LAPACK = Lapack()


class HostRitz(Lapack):
    """The interface's `Ritz` on the host, through LAPACK."""

    finished: Array | None = None
    idle: Array | None = None
    queue = 1

    def __init__(self, width: int, locked: int) -> None:
        self.width, self.locked = width, locked
        self.precision: np.dtype = np.dtype(np.float32)
        self.values, self.shift = np.zeros(width), 0.0
        self.coefficients = self.xp.zeros((3 * width, 2 * width))
        self.step_stiffness = self.xp.zeros((width, width))  # Pᵀ L P
        self.residuals = np.zeros(width)  # each column's rᵀz
        self._progress = Progress(self.values, 0, 0, np.inf)

    def restart(self, gram: Array, goal: Goal) -> None:
        self.values = np.zeros(self.width)
        self.step_stiffness[:] = 0
        rank = self._project(gram, goal, keep_step=False)
        self._progress = Progress(self.values, rank, 0, np.inf)

    def update(self, gram: Array, goal: Goal) -> None:
        before = self.values
        rank = self._project(gram, goal, keep_step=True)
        errors = np.maximum(self.residuals, before - self.values)
        scale = max(self.values[goal.wanted - 1], goal.least_scale)
        watched = np.flatnonzero(self.values[: goal.wanted + SPARE_WATCHED] <= goal.reach * scale)
        error = float(np.sqrt(errors[watched[self.locked :]].max() / scale))
        self._progress = Progress(self.values, rank, self._progress.iterations + 1, error)

    def resume(self, precision: DTypeLike) -> None:
        if self.precision != precision:
            self.precision = np.dtype(precision)
            self.step_stiffness[:] = 0
            self.coefficients[:, self.width :] = 0

    def look(self) -> Progress:
        return self._progress

    def _project(self, gram: Array, goal: Goal, keep_step: bool) -> int:
        """Sets the next values, shift and coefficients, and returns the rank of the next X."""
        xp, b, locked = self.xp, self.width, self.locked
        rounding = slice(2 * b, 2 * b + locked)  # the null vectors' columns of Z hold only rounding error
        gram[rounding] = gram[:, rounding] = 0
        overlap, residual = gram[:, : 3 * b], gram[:, 3 * b : 4 * b]
        # With S = [X P Z], these are SᵀL X, SᵀL Z and SᵀL P.
        by_x = residual + overlap[:, :b] * self.from_host(self.values)
        by_z = gram[:, 4 * b :]
        by_p = xp.vstack([by_x[b : 2 * b].T, self.step_stiffness, by_z[b : 2 * b].T])
        stiffness = xp.hstack([by_x, by_p, by_z])
        stiffness[:b, 2 * b :] = by_x[2 * b :].T  # Zᵀ(L X) is far more exact than Xᵀ(L Z)
        pairs = self.rayleigh_ritz((stiffness + stiffness.T) / 2, overlap, locked, self.precision)

        free = min(b - locked, len(pairs.values))
        self.residuals = np.abs(self.to_host(residual[2 * b :].diagonal()))
        self.step_stiffness[:] = 0
        self.values = np.r_[np.zeros(locked), pairs.values[np.minimum(np.arange(b - locked), free - 1)]]
        self.shift = SHIFT * max(self.values[goal.wanted], goal.least_scale)
        self.coefficients = xp.zeros((3 * b, 2 * b))
        self.coefficients[:, : locked + free] = xp.hstack([pairs.null, pairs.vectors[:, :free]])
        if keep_step and len(pairs.values) > free:
            # P spans what the old X has outside the new, and is orthonormal (Hetmaniuk and Lehoucq, 2006).
            rest = pairs.vectors[:, free:]
            step = xp.linalg.qr(rest.T @ overlap[:, locked:b])[0]
            m = step.shape[1]
            self.coefficients[:, b : b + m] = rest @ step
            self.step_stiffness[:m, :m] = step.T * self.from_host(pairs.values[free:]) @ step
        return locked + free
