"""Labels without k-means: turn the eigenvectors until each cluster lies along an axis of its own.

Both methods need at least k columns. Both end in directions, and a row goes with the nearest in angle.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.centres import SETTLED
from .kmeans import MAX_STEPS, fill_empty


class Rotation(NamedTuple):
    labels: Array  # (n,) int32, every one of 0 … k − 1 in use
    directions: Array  # (k or 2k, d) float32, of length 1; number i stands for the label i mod k


def discretize(
    backend: Backend, rows: Array, k: int, weights: Array | None = None, seed: int = 0
) -> Rotation:
    """The labels that suit a rotation and the rotation that suits them, in turn (Yu and Shi, 2003)."""
    unit, _ = backend.leading_columns(rows, rows.shape[1], True)
    directions, best = _far_apart(backend, unit, k, seed), 0.0
    for _ in range(MAX_STEPS):
        step = backend.assign(unit, weights, directions[None])
        rotation, alignment = _nearest_orthonormal(backend.to_host(step.means[0]) * step.totals[0, :, :1])
        directions = backend.from_host(rotation)
        if alignment <= best * (1 + SETTLED):
            break
        best = alignment
    return _labelled(backend, unit, directions, k)


def cluster_qr(backend: Backend, rows: Array, k: int) -> Rotation:
    """QR with column pivoting picks a row from each cluster, with no iteration and no seed (Damle, Minden and
    Ying, 2019). The rows must not have been scaled to unit length: the longest go first.
    """
    exact, pivots = backend.xp.ascontiguousarray(rows, float), []
    remaining = (exact * exact).sum(axis=1)
    for _ in range(k):
        pivots.append(backend.to_host(exact[remaining.argmax().reshape(1)])[0])
        axis = np.linalg.qr(np.transpose(pivots))[0][:, -1]
        remaining -= (exact @ backend.from_host(axis)) ** 2
    rotation, _ = _nearest_orthonormal(np.array(pivots))
    unit, _ = backend.leading_columns(exact, rows.shape[1], True)
    return _labelled(backend, unit, backend.from_host(np.r_[rotation, -rotation]), k)


def _labelled(backend: Backend, unit: Array, directions: Array, k: int) -> Rotation:
    nearest = backend.assign(unit, None, directions[None])
    return Rotation(fill_empty(backend, nearest.labels[0] % k, k, nearest.squared[0]), directions)


def _far_apart(backend: Backend, unit: Array, k: int, seed: int) -> Array:
    """A random row, and then each time the one that is nearest to perpendicular to those before it."""
    xp, first = backend.xp, int(np.random.default_rng(seed).integers(len(unit)))
    chosen, overlap = [unit[first : first + 1]], xp.zeros(len(unit), np.float32)
    for _ in range(k - 1):
        overlap += xp.abs(unit @ chosen[-1][0])
        chosen.append(unit[overlap.argmin().reshape(1)])
    return xp.concatenate(chosen)


def _nearest_orthonormal(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The polar factor in float32, and its inner product with the matrix."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    return (left @ right).astype(np.float32), float(singular.sum())
