"""pylibraft's single-vector Lanczos, the solver of cuML, for those who want to compare."""

import numpy as np

from ..backends.cpu.ritz import LAPACK
from ..sparse.laplacian import laplacian_graph
from .pencil import Pencil, Spectrum, cast


def raft(pencil: Pencil, count: int, tolerance: float, rng: np.random.Generator) -> Spectrum:
    """RAFT does not report convergence, so the residuals are checked here. It can miss a repeated value."""
    try:
        from pylibraft.sparse.linalg import eigsh
    except ImportError as error:
        raise ImportError(
            f"eigen_solver='raft' needs pylibraft ({error}); install gpuspectral's raft12 or raft13 extra"
        ) from error
    backend, null = pencil.backend, pencil.components.number
    level = cast(backend, pencil.level, np.float64)
    if not hasattr(level.mass, "__cuda_array_interface__"):
        raise ValueError(f"eigen_solver='raft' needs a CUDA device, got device={backend.device!r}")
    matrix = backend.to_sparse(laplacian_graph(backend, level, "symmetric"))
    backend.synchronize()  # RAFT works on a stream of its own
    _, found = eigsh(matrix, k=count, which="SA", tol=1e-9 * pencil.unit, seed=int(rng.integers(2**31)))

    # RAFT may return any part of the null space, so write that exactly, and project it out of the rest.
    width = -(-count // 4) * 4
    stack = backend.xp.zeros((4, pencil.size, width))
    pencil.write_null_space(stack[0])
    stack[1, :, :count] = backend.xp.asarray(found) / backend.xp.sqrt(level.mass)[:, None]
    pencil.apply(level, stack[1], out=stack[3])
    gram = backend.gram(stack[:2], stack, level.mass, 2)
    ritz = LAPACK.rayleigh_ritz(gram[:, 2 * width :], gram[:, : 2 * width], null, np.dtype(np.float32))
    values = np.r_[np.zeros(null), np.maximum(ritz.values[: count - null], 0)]
    coefficients = np.c_[ritz.null, ritz.vectors[:, : count - null], np.zeros((2 * width, width - count))]
    backend.combine(stack[:2], coefficients, stack[:1])
    residual = pencil.apply(level, stack[0], np.pad(values, (0, width - count)))
    worst = float(backend.xp.sqrt((residual * residual / level.mass[:, None]).sum(axis=0)).max())
    return Spectrum(values, stack[0].copy(), worst < tolerance * values[-1])
