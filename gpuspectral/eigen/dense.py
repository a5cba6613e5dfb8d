"""Dense eigendecomposition: for tiny graphs, multigrid's coarsest level, and eigen_solver="dense"."""

from typing import Any

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..backends.interface import Array, Backend, Level
from .pencil import Pencil, Spectrum

HOST_SIZE = 512  # up to here LAPACK is done before cuSOLVER has started
COPIES = 5  # of the n × n matrix that eigh holds at its peak


def dense(pencil: Pencil, count: int) -> Spectrum:
    backend, n = pencil.backend, pencil.size
    if n > HOST_SIZE and not backend.has_room(COPIES * 8 * n * n):
        needed, free = (size / 1e9 for size in (COPIES * 8 * n * n, backend.free_bytes()))
        raise MemoryError(
            f"a dense eigendecomposition of {n:,} nodes needs {needed:,.1f} GB, and "
            f"{free:,.1f} GB are free; use eigen_solver='auto', or fewer clusters"
        )
    ground = backend.xp.zeros(n) if pencil.ground is None else pencil.ground
    null = pencil.components.labels[:, None] == backend.xp.arange(pencil.nullity)
    if n <= HOST_SIZE:
        weights, mass = to_host(backend, pencil.level)
        values, vectors = modes(np, weights, mass, backend.to_host(null), backend.to_host(ground))
        return Spectrum(values[:count], backend.from_host(vectors[:, :count]))
    graph = pencil.level.graph
    weights = backend.xp.zeros((n, n))
    weights[backend.entry_rows(graph), graph.indices] = graph.weights
    values, vectors = modes(backend.xp, weights, pencil.level.mass.astype(float), null, ground)
    return Spectrum(backend.to_host(values[:count]), backend.xp.ascontiguousarray(vectors[:, :count]))


def to_host(backend: Backend, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """A small level's dense weights and its mass, in one transfer."""
    n = level.graph.size
    selector = np.eye(n, n + 1, dtype=level.mass.dtype)
    both = backend.multiply(level.graph, backend.from_host(selector))
    both[:, n] = level.mass
    host = backend.to_host(both).astype(float)
    return (host[:, :n] + host[:, :n].T) / 2, host[:, n]


def modes(
    xp: Any, weights: Array, mass: Array, indicators: Array, ground: Array = 0.0
) -> tuple[Array, Array]:
    """Every eigenpair, ascending, starting with the null space, which the columns of `indicators` span."""
    count, root = indicators.shape[1], xp.sqrt(mass)
    null = indicators * root[:, None]
    null /= xp.sqrt((null * null).sum(axis=0))
    matrix = (xp.diag(weights.sum(axis=1) + ground) - weights) / root / root[:, None]
    # Lowering the null space keeps it apart from eigenvalues that are merely tiny.
    matrix -= (float(matrix.diagonal().max()) or 1.0) * (null @ null.T)
    values, vectors = LAPACK.eigh(matrix) if xp is np else xp.linalg.eigh(matrix)
    vectors[:, :count] = null
    return xp.maximum(values, 0), vectors / root[:, None]
