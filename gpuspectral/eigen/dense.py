"""Dense eigendecomposition: for tiny graphs, multigrid's coarsest level, and eigen_solver="dense"."""

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..backends.interface import Array, Backend
from ..sparse.memory import approve
from .pencil import Pencil, Spectrum

HOST_SIZE = 512  # up to here LAPACK is done before cuSOLVER has started
COPIES = 5  # of the n × n matrix that eigh holds at its peak


def dense(pencil: Pencil, count: int) -> Spectrum:
    backend, n, graph = pencil.backend, pencil.size, pencil.level.graph
    advice = "Use eigen_solver='auto', or fewer clusters"
    approve(backend, COPIES * 8 * n * n, f"A dense eigendecomposition of {n:,} nodes", advice)
    xp, place = (np, backend.to_host) if n <= HOST_SIZE else (backend.xp, backend.from_host)
    weights = xp.zeros((n, n))
    weights[place(backend.entry_rows(graph)), place(graph.indices)] = place(graph.weights)
    mass, ground = place(pencil.level.mass), 0.0 if pencil.ground is None else place(pencil.ground)
    values, vectors = modes(backend, weights, mass, pencil.components.labels, pencil.nullity, ground)
    return Spectrum(values[:count], backend.from_host(vectors[:, :count].copy()))


def modes(
    backend: Backend, weights: Array, mass: Array, labels: Array, nullity: int, ground: Array = 0.0
) -> tuple[np.ndarray, Array]:
    """Every eigenvalue, ascending and on the host, and the eigenvectors, wherever `weights` and `mass` are.

    The first `nullity` vectors are the indicators of the components, which the nodes' `labels` number.
    """
    xp, place = (np, backend.to_host) if isinstance(weights, np.ndarray) else (backend.xp, backend.from_host)
    root = xp.sqrt(mass.astype(float))
    null = (place(labels)[:, None] == xp.arange(nullity)) * root[:, None]
    null /= xp.sqrt((null * null).sum(axis=0))
    matrix = (xp.diag(weights.sum(axis=1) + ground) - weights) / root / root[:, None]
    # Lowering the null space keeps it apart from eigenvalues that are merely tiny.
    matrix -= (float(matrix.diagonal().max()) or 1.0) * (null @ null.T)
    values, vectors = LAPACK.eigh(matrix) if xp is np else xp.linalg.eigh(matrix)
    vectors[:, :nullity] = null
    return np.maximum(backend.to_host(values), 0), vectors / root[:, None]
