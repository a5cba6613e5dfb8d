"""Dense eigendecomposition: for tiny graphs, multigrid's coarsest level, and eigen_solver="dense"."""

from typing import Any

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..backends.interface import Array
from ..sparse.memory import approve
from .pencil import Pencil, Spectrum

HOST_SIZE = 512  # up to here LAPACK is done before cuSOLVER has started
COPIES = 5  # of the n × n matrix that eigh holds at its peak


def dense(pencil: Pencil, count: int) -> Spectrum:
    backend, n, graph = pencil.backend, pencil.size, pencil.level.graph
    advice = "Use eigen_solver='auto', or fewer clusters"
    approve(backend, COPIES * 8 * n * n, f"A dense eigendecomposition of {n:,} nodes", advice)
    xp, place = (np, backend.to_host) if n <= HOST_SIZE else (backend.xp, lambda array: array)
    weights = xp.zeros((n, n))
    weights[place(backend.entry_rows(graph)), place(graph.indices)] = place(graph.weights)
    null = place(pencil.components.labels)[:, None] == xp.arange(pencil.nullity)
    ground = 0.0 if pencil.ground is None else place(pencil.ground)
    values, vectors = modes(xp, weights, place(pencil.level.mass).astype(float), null, ground)
    if xp is np:
        return Spectrum(values[:count], backend.from_host(vectors[:, :count]))
    return Spectrum(backend.to_host(values[:count]), xp.ascontiguousarray(vectors[:, :count]))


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
