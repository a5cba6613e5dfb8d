"""The eigenvectors of a bipartite graph, found on its smaller side.

With A the weights from the larger side to the smaller, and R and C the two sides' degrees, eliminating the
larger side leaves the pencil (C − Aᵀ R⁻¹ A, C). That is a Laplacian again, with the eigenvalues 1 − σ² where
the whole graph has 1 − σ (Dhillon, 2001). Its vectors are short, and each product does the work of two.
"""

from functools import cache, partial

import numpy as np

from ..backends.interface import Array, Graph
from ..eigen import dense
from ..eigen.lobpcg import Lobpcg
from ..eigen.pencil import Pencil, Spectrum, block_width
from ..eigen.rough import FLOAT32_FLOOR, Product, RoughOperator
from ..eigen.solve import TINY, TOLERANCE, warn_unconverged

FINEST = 1e-6  # the finest tolerance; a singular value below it is taken as 0
COLUMNS = 16  # of the dense matrix are made at a time, since each takes a vector as long as the larger side


class SchurComplement(Product):
    """A bipartite pencil with its larger side eliminated. The first `rows` nodes are one of the sides."""

    def __init__(self, pencil: Pencil, rows: int, dtype: np.dtype) -> None:
        backend, n, graph = pencil.backend, pencil.size, pencil.level.graph
        self.pencil, self.backend = pencil, backend
        half = graph.entries // 2
        top = Graph(graph.indptr[: rows + 1], graph.indices[:half] - np.int32(rows), graph.weights[:half])
        bottom = Graph(graph.indptr[rows:] - half, graph.indices[half:], graph.weights[half:])
        sides = [(slice(0, rows), top), (slice(rows, n), bottom)]
        (self.nodes, inward), (self.far_nodes, outward) = sorted(sides, key=lambda side: side[1].size)
        self.outward, self.inward = (
            side.with_weights(side.weights.astype(dtype)) for side in (outward, inward)
        )
        self.far_mass, self.mass = backend.row_sums(self.outward), backend.row_sums(self.inward)

    def across(self, block: Array) -> Array:
        """R⁻¹ A X: for each node of the larger side, the mean of its neighbours."""
        self.pencil.tally(self.outward.entries)
        means = self.backend.multiply(self.outward, block)
        means /= self.far_mass[:, None]
        return means

    def there_and_back(self, block: Array) -> Array:
        """Aᵀ R⁻¹ A X."""
        self.pencil.tally(self.inward.entries)
        return self.backend.multiply(self.inward, self.across(block))

    def apply(self, block: Array) -> Array:
        return self.mass[:, None] * block - self.there_and_back(block)


def bipartite_eigenpairs(
    pencil: Pencil, rows: int, count: int, tolerance: float | None, seed: int
) -> Spectrum:
    """As `smallest_eigenpairs`. `count` must exceed the components, and not the smaller side's size."""
    backend, xp, components = pencil.backend, pencil.backend.xp, pencil.components.number
    complement_in = cache(partial(SchurComplement, pencil, rows))
    if min(rows, pencil.size - rows) <= max(TINY, 6 * block_width(count, components)):
        schur = complement_in(np.dtype(float))
        near, converged = _dense(schur, count), True
    else:
        operator = RoughOperator(pencil, count, complement_in)
        search = Lobpcg(operator, count, np.random.default_rng(seed), FLOAT32_FLOOR)
        converged = _iterate(search, TOLERANCE if tolerance is None else tolerance)
        schur = complement_in(operator.stack.dtype)
        near = xp.ascontiguousarray(operator.stack[0, :, :count])
    far = schur.across(near)
    singular = np.sqrt(backend.to_host((far * far * schur.far_mass[:, None]).sum(axis=0, dtype=float)))
    factors = np.divide(1, singular, out=np.zeros(count), where=singular > FINEST)
    vectors = xp.empty((pencil.size, count), near.dtype)
    vectors[schur.nodes] = near
    vectors[schur.far_nodes] = far * backend.from_host(factors.astype(far.dtype))
    vectors *= 0.5**0.5  # each side holds half of the mass
    return Spectrum(np.r_[np.zeros(components), np.maximum(1 - singular[components:], 0)], vectors, converged)


def _iterate(search: Lobpcg, tolerance: float) -> bool:
    """Converge, and again more finely if the singular values are small, as 1 − σ² then crowds against 1."""
    tolerance = max(tolerance, FINEST)
    values, converged, _ = search.converge(tolerance)
    finer = max(5 * tolerance * (1 - values[-1]), FINEST)
    if converged and finer < tolerance / 2:
        converged = search.converge(finer).converged
    if not converged:
        warn_unconverged(f"the singular vectors fell short of eigen_tol={tolerance:g}")
    return converged


def _dense(schur: SchurComplement, count: int) -> Array:
    backend, n, components = schur.backend, len(schur.mass), schur.pencil.components.labels[schur.nodes]
    units = (backend.from_host(np.eye(n, min(COLUMNS, n - start), -start)) for start in range(0, n, COLUMNS))
    weights = backend.to_host(backend.xp.concatenate([schur.there_and_back(each) for each in units], axis=1))
    weights, mass = (weights + weights.T) / 2, backend.to_host(schur.mass)
    vectors = dense.modes(backend, weights, mass, components, schur.pencil.nullity)[1]
    return backend.from_host(vectors[:, :count])
