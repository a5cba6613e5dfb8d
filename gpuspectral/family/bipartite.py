"""The eigenvectors of a bipartite graph, found on its smaller side.

With A the weights from the larger side to the smaller, and R and C the two sides' degrees, eliminating the
larger side leaves the pencil (C − Aᵀ R⁻¹ A, C). That is a Laplacian again, with the eigenvalues 1 − σ² where
the whole graph has 1 − σ (Dhillon, 2001). Its vectors are short, and each product does the work of two.
"""

import warnings
from functools import cache, partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..backends.interface import Array, Backend, Graph
from ..eigen import dense
from ..eigen.lobpcg import Lobpcg
from ..eigen.pencil import Pencil, Spectrum, block_width
from ..eigen.rough import FLOAT32_FLOOR, RoughOperator
from ..eigen.solve import TINY, TOLERANCE

FINEST = 1e-6  # tolerance: a singular value whose square is lost below this is as good as 0
BAND = 16_384  # rows of a block, which then stay in the cache
COLUMNS = 16  # of a small side's dense matrix are made at a time, since each is as long as the larger side


class Fold:
    """A bipartite pencil, whose first `rows` nodes are one side, as its smaller side sees it."""

    def __init__(self, pencil: Pencil, rows: int, dtype: np.dtype) -> None:
        backend, n, graph = pencil.backend, pencil.size, pencil.level.graph
        self.pencil, self.backend, half = pencil, backend, graph.entries // 2
        top = Graph(graph.indptr[: rows + 1], graph.indices[:half] - np.int32(rows), graph.weights[:half])
        bottom = Graph(graph.indptr[rows:] - half, graph.indices[half:], graph.weights[half:])
        sides = [(slice(0, rows), top), (slice(rows, n), bottom)]
        (self.nodes, inward), (self.far_nodes, outward) = sorted(sides, key=lambda side: side[1].size)
        self.outward = outward.with_weights(outward.weights.astype(dtype))
        self.inward = _in_bands(backend, self.outward, inward.size)
        self.far_mass = backend.row_sums(self.outward)
        self.mass = backend.row_sums(self.inward).reshape(-1, inward.size).sum(axis=0)

    def across(self, block: Array) -> Array:
        """R⁻¹ A X: for each node of the larger side, the mean of its neighbours."""
        self.pencil.tally(self.outward)
        means = self.backend.multiply(self.outward, block)
        means /= self.far_mass[:, None]
        return means

    def there_and_back(self, block: Array) -> Array:
        self.pencil.tally(self.inward)
        return self.backend.multiply(self.inward, self.across(block)).reshape(-1, *block.shape).sum(axis=0)

    def apply(self, block: Array) -> Array:
        return self.mass[:, None] * block - self.there_and_back(block)


def bipartite_eigenpairs(
    pencil: Pencil, rows: int, count: int, tolerance: float | None, seed: int
) -> Spectrum:
    """As `smallest_eigenpairs`, for more pairs than pieces and no more than the smaller side has nodes."""
    backend, xp, pieces = pencil.backend, pencil.backend.xp, pencil.pieces.number
    fold_in = cache(partial(Fold, pencil, rows))
    if min(rows, pencil.size - rows) <= max(TINY, 6 * block_width(count, pieces)):
        fold = fold_in(np.dtype(float))
        near, converged = _dense(fold, count), True
    else:
        operator = RoughOperator(pencil, count, fold_in)
        search = Lobpcg(operator, count, np.random.default_rng(seed), FLOAT32_FLOOR)
        converged = _iterate(search, TOLERANCE if tolerance is None else tolerance)
        fold, near = fold_in(operator.stack.dtype), xp.ascontiguousarray(operator.stack[0, :, :count])
    far = fold.across(near)
    singular = np.sqrt(backend.to_host((far * far * fold.far_mass[:, None]).sum(axis=0, dtype=float)))
    factors = np.divide(1, singular, out=np.zeros(count), where=singular > FINEST)
    vectors = xp.empty((pencil.size, count), near.dtype)
    vectors[fold.nodes], vectors[fold.far_nodes] = near, far * backend.from_host(factors.astype(far.dtype))
    vectors *= 0.5**0.5  # each side holds half of the mass
    return Spectrum(np.r_[np.zeros(pieces), np.maximum(1 - singular[pieces:], 0)], vectors, converged)


def _iterate(search: Lobpcg, tolerance: float) -> bool:
    """Small singular values crowd the eigenvalues against 1, so the tolerance shrinks with their squares."""
    tolerance = max(tolerance, FINEST)
    values, converged, _ = search.converge(tolerance)
    finer = max(5 * tolerance * (1 - values[-1]), FINEST)
    if converged and finer < tolerance / 2:
        converged = search.converge(finer).converged
    if not converged:
        message = f"the singular vectors fell short of eigen_tol={tolerance:g}, and the result may be wrong"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return converged


def _in_bands(backend: Backend, outward: Graph, size: int) -> Graph:
    """The transpose, of `size` rows, cut into bands of columns that stand one below another.

    A frequent word's row would otherwise read from all over a block that no cache holds, and take one
    thread far longer than the other rows do.
    """
    bands, far = max(1, min(outward.size // BAND, outward.entries // (4 * size))), backend.entry_rows(outward)
    rows = far // np.int32(-(-outward.size // bands)) * np.int32(size) + outward.indices
    square = backend.assemble(rows, far, outward.weights, max(bands * size, outward.size))
    return Graph(square.indptr[: bands * size + 1], square.indices, square.weights)


def _dense(fold: Fold, count: int) -> Array:
    backend, n, pieces = fold.backend, len(fold.mass), fold.pencil.pieces.labels[fold.nodes]
    columns = (
        backend.from_host(np.eye(n, min(COLUMNS, n - start), -start)) for start in range(0, n, COLUMNS)
    )
    weights = backend.to_host(backend.xp.concatenate([fold.there_and_back(each) for each in columns], axis=1))
    null = backend.to_host(pieces)[:, None] == np.arange(fold.pencil.nullity)
    vectors = dense.modes(np, (weights + weights.T) / 2, backend.to_host(fold.mass), null)[1]
    return backend.from_host(vectors[:, :count])
