"""The Rayleigh–Ritz step, on the host in float64."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import lapack

from ..interface.ritz import DEPENDENT, SHIFT, SPARE_WATCHED, Goal, Progress

FAILED = "a small eigenproblem failed: the graph's weights span too wide a range"


class HostRitz:
    finished = None
    look_after = (1, 1)

    def __init__(self, width: int, locked: int) -> None:
        self.width, self.locked = width, locked
        self.precision: np.dtype = np.dtype(np.float32)
        self.values, self.shift, self.coefficients = np.zeros(width), 0.0, np.zeros((3 * width, 2 * width))
        self.step_stiffness = np.zeros((width, width))  # Pᵀ L P
        self.residuals = np.zeros(width)  # each column's rᵀz
        self._progress = Progress(self.values, 0, 0, np.inf)

    def restart(self, gram: np.ndarray, goal: Goal) -> None:
        self.values, self.step_stiffness[:] = np.zeros(self.width), 0
        rank = self._project(gram, keep_step=False)
        self.shift = SHIFT * max(self.values[goal.count], goal.least_scale)
        self._progress = Progress(self.values, rank, 0, np.inf)

    def update(self, gram: np.ndarray, goal: Goal) -> None:
        before = self.values
        rank = self._project(gram, keep_step=True)
        errors = np.maximum(self.residuals, before - self.values)
        scale = max(self.values[goal.count - 1], goal.least_scale)
        watched = np.flatnonzero(self.values[: goal.count + SPARE_WATCHED] <= goal.reach * scale)
        error = float(np.sqrt(errors[watched[self.locked :]].max() / scale))
        self.shift = SHIFT * max(self.values[goal.count], goal.least_scale)
        self._progress = Progress(self.values, rank, self._progress.iterations + 1, error)

    def resume(self, precision: DTypeLike) -> None:
        if self.precision != precision:
            self.precision, self.step_stiffness[:] = np.dtype(precision), 0
            self.coefficients[:, self.width :] = 0

    def look(self) -> Progress:
        return self._progress

    def _project(self, gram: np.ndarray, keep_step: bool) -> int:
        """Sets the next values and coefficients, and returns the rank of the next X."""
        b, locked = self.width, self.locked
        rounding = slice(2 * b, 2 * b + locked)  # all that the null vectors' residuals hold
        gram[rounding] = gram[:, rounding] = 0
        overlap, residual = gram[:, : 3 * b], gram[:, 3 * b : 4 * b]
        by_x, by_z = residual + overlap[:, :b] * self.values, gram[:, 4 * b :]
        by_p = np.vstack([by_x[b : 2 * b].T, self.step_stiffness, by_z[b : 2 * b].T])
        stiffness = np.hstack([by_x, by_p, by_z])
        stiffness[:b, 2 * b :] = by_x[2 * b :].T  # Zᵀ(L X) is far more exact than Xᵀ(L Z)
        pairs = rayleigh_ritz((stiffness + stiffness.T) / 2, overlap, locked, self.precision)

        free = min(b - locked, len(pairs.values))
        self.residuals, self.step_stiffness[:] = np.abs(residual[2 * b :].diagonal()), 0
        self.values = np.r_[np.zeros(locked), pairs.values[np.minimum(np.arange(b - locked), free - 1)]]
        self.coefficients = np.zeros((3 * b, 2 * b))
        self.coefficients[:, : locked + free] = np.hstack([pairs.null, pairs.vectors[:, :free]])
        if keep_step and len(pairs.values) > free:
            # P spans what the old X has outside the new, and is orthonormal (Hetmaniuk and Lehoucq, 2006).
            rest = pairs.vectors[:, free:]
            step = span(rest.T @ overlap[:, locked:b])
            m = step.shape[1]
            self.coefficients[:, b : b + m] = rest @ step
            self.step_stiffness[:m, :m] = step.T * pairs.values[free:] @ step
        return locked + free


class RitzPairs(NamedTuple):
    null: np.ndarray  # coefficients that normalise the null vectors
    values: np.ndarray  # the Ritz values orthogonal to them, ascending
    vectors: np.ndarray  # and their coefficients


def rayleigh_ritz(stiffness: np.ndarray, overlap: np.ndarray, locked: int, precision: np.dtype) -> RitzPairs:
    """Ritz pairs of a basis S from SᵀLS and SᵀMS. Its first `locked` columns are null vectors, and stay."""
    basis = orthonormal(overlap, locked, precision)
    free = basis[locked:, locked:]  # L annihilates the rest
    values, vectors = eigh(free.T @ stiffness[locked:, locked:] @ free)
    return RitzPairs(basis[:, :locked], values, basis[:, locked:] @ vectors)


def orthonormal(overlap: np.ndarray, locked: int, precision: np.dtype) -> np.ndarray:
    """Coefficients of an orthonormal basis that starts with `locked` orthogonal columns, merely rescaled.

    Cholesky with pivots drops the columns that only rounding tells apart from the others.
    """
    lengths = np.sqrt(np.maximum(overlap.diagonal(), 0))
    scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    unit = overlap * scale * scale[:, None]
    shadow = unit[:locked, locked:]
    rest = unit[locked:, locked:] - shadow.T @ shadow
    factor, order, rank, _ = lapack.dpstrf(rest, tol=DEPENDENT * np.finfo(precision).eps)
    basis = np.eye(len(overlap), locked + rank)
    basis[locked:] = 0
    if rank:
        basis[locked - 1 + order[:rank], locked:] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
        basis[:locked, locked:] = -shadow @ basis[locked:, locked:]
    return scale[:, None] * basis


def span(matrix: np.ndarray) -> np.ndarray:
    """The Q of an economical QR decomposition."""
    reflectors, scales, *_ = lapack.dgeqrf(matrix)
    return lapack.dorgqr(reflectors[:, : len(scales)], scales)[0]


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Straight to LAPACK: on the solvers' small matrices, the usual wrappers cost as much as the work."""
    values, vectors, info = lapack.dsyevd(matrix)
    if info or not np.isfinite(values).all():
        raise np.linalg.LinAlgError(FAILED)
    return values, vectors
