"""pylibraft's single-vector Lanczos, the solver of cuML, for those who want to compare."""

import numpy as np

from ..sparse.laplacian import laplacian_graph
from .lanczos import Basis
from .pencil import Pencil, Spectrum, block_width, cast


def raft(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    """RAFT does not report convergence, so the residuals are checked here. It can miss a repeated value."""
    try:
        from pylibraft.sparse.linalg import eigsh
    except ImportError as error:
        raise ImportError(
            f"eigen_solver='raft' needs pylibraft ({error}); install gpuspectral's raft12 or raft13 extra"
        ) from error
    backend, wanted = pencil.backend, count - pencil.nullity
    level = cast(backend, pencil.level, np.float64)
    if not hasattr(level.mass, "__cuda_array_interface__"):
        raise ValueError(f"eigen_solver='raft' needs a CUDA device, got device={backend.device!r}")
    matrix = backend.to_sparse(laplacian_graph(backend, level, "symmetric"))
    backend.synchronize()  # RAFT works on a stream of its own
    _, found = eigsh(matrix, k=count, which="SA", tol=1e-9 * pencil.unit, seed=int(rng.integers(2**31)))

    # RAFT may return any part of the null space, so write that exactly, and project it out of the rest.
    basis = Basis(pencil, block_width(count, pencil.components.number), rng)
    basis.stack[1, :, :count] = backend.xp.asarray(found) / backend.xp.sqrt(level.mass)[:, None]
    basis.orthonormalise(1)
    values, block, residuals = basis.ritz()
    converged = bool(residuals[:wanted].max() < tolerance * values[wanted - 1])
    return basis.spectrum(values[:wanted], block, converged)
