"""Dense eigendecomposition: for tiny graphs, multigrid's coarsest level, and eigen_solver="dense"."""

from typing import Any

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..backends.interface import Array
from ..sparse.graphs import on_host
from ..sparse.memory import approve
from .pencil import Pencil, Spectrum

HOST_SIZE = 512  # up to here LAPACK is done before cuSOLVER has started
COPIES = 5  # of the n × n matrix that eigh holds at its peak


def dense(pencil: Pencil, count: int) -> Spectrum:
    backend, n, subject = pencil.backend, pencil.size, f"A dense eigendecomposition of {pencil.size:,} nodes"
    approve(backend, COPIES * 8 * n * n, subject, "Use eigen_solver='auto', or fewer clusters")
    weights = on_host(backend, pencil.level.graph).astype(float).toarray()
    mass = backend.to_host(pencil.level.mass).astype(float)
    null = backend.to_host(pencil.components.labels)[:, None] == np.arange(pencil.nullity)
    ground = np.zeros(n) if pencil.ground is None else backend.to_host(pencil.ground)
    if n <= HOST_SIZE:
        values, vectors = modes(np, weights, mass, null, ground)
        return Spectrum(values[:count], backend.from_host(vectors[:, :count]))
    values, vectors = modes(backend.xp, *map(backend.from_host, (weights, mass, null, ground)))
    return Spectrum(backend.to_host(values[:count]), backend.xp.ascontiguousarray(vectors[:, :count]))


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
