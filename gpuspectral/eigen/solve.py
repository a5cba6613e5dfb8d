"""Posing a graph's eigenproblem, choosing a solver for it, and warning if that does not converge."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..backends.interface import Array, Backend, Graph
from ..settings import Settings
from ..sparse.graphs import Components
from ..sparse.laplacian import pencil_level
from . import lanczos
from .dense import dense
from .operator import multigrid_lobpcg
from .pencil import Pencil, Spectrum, block_width
from .raft import raft
from .regularised import regularised
from .rough import rough_lobpcg

TOLERANCE = 3e-2  # of the residual; eigenvalues are then good to its square, a few parts in 10,000
FINEST_TOLERANCE = 1e-7  # its square, the eigenvalues' error, is near float64's precision
TINY = 200  # nodes; the dense solver is quicker than setting up any other
SOLVERS = {"auto": multigrid_lobpcg, "lobpcg": multigrid_lobpcg, "lanczos": lanczos.lanczos, "raft": raft}


def pencil_of(
    backend: Backend, graph: Graph, components: Components, settings: Settings, by_node: tuple[Array, ...]
) -> Pencil:
    """`by_node` has the arguments `counts` and `loops` of `pencil_level`, and `gained` of `regularised`."""
    counts, loops, gained = by_node
    level = pencil_level(backend, graph, settings.laplacian, counts, loops, components.number == 1)
    if settings.laplacian == "unnormalized":
        pencil = Pencil(backend, level, components, unit=float(level.degree.sum() / level.mass.sum()))
    else:
        pencil = Pencil(backend, level, components, may_be_rough=settings.affinity == "precomputed")
    return regularised(pencil, gained)


def smallest_eigenpairs(
    pencil: Pencil, count: int, solver: str = "auto", tolerance: float | None = None, seed: int = 0
) -> Spectrum:
    """The `count` smallest eigenpairs, starting with the null space. Warns if the solver reached its cap."""
    count = min(count, pencil.size)
    if pencil.nullity >= count:
        return null_space(pencil, count)
    width = block_width(count, pencil.components.number)
    room = (lanczos.BLOCKS + 3 if solver == "lanczos" else 6) * width
    if solver == "dense" or pencil.size <= (room if solver != "auto" else max(room, TINY)):
        return pencil.restored(dense(pencil, count))
    tolerance = TOLERANCE if tolerance is None else max(tolerance, FINEST_TOLERANCE)
    method = rough_lobpcg if SOLVERS[solver] is multigrid_lobpcg and pencil.is_rough() else SOLVERS[solver]
    with pencil.backend.solving(width):
        spectrum = method(pencil, count, tolerance, np.random.default_rng(seed))
    if not spectrum.converged:
        stopped = f"eigen_solver={solver!r} stopped after {pencil.products:,} products"
        warn_unconverged(f"{stopped}, short of eigen_tol={tolerance:g}, so report_.converged is False")
    return pencil.restored(spectrum)


def null_space(pencil: Pencil, count: int) -> Spectrum:
    """The normalised indicators of the first `count` components."""
    backend, components = pencil.backend, pencil.components
    masses = backend.to_host(backend.group_sums(backend.group(*components), pencil.level.mass))
    rows = np.eye(components.number, count, dtype=np.float32) / np.sqrt(masses, dtype=np.float32)[:, None]
    return Spectrum(np.zeros(count), backend.take_rows(backend.from_host(rows), components.labels))


def warn_unconverged(shortfall: str) -> None:
    warnings.warn(f"{shortfall}; the result may be wrong", ConvergenceWarning, stacklevel=3)
