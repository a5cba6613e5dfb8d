"""scikit-learn's pairwise kernels, as dense matrices on the backend."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse

from ..backends.interface import Array, Backend
from ..points.cloud import check_finite, refuse_rows, unmoved
from ..sparse.memory import approve_graph

KERNELS = ("linear", "poly", "polynomial", "sigmoid", "cosine", "laplacian", "chi2", "additive_chi2")
BLOCK_VALUES = 1 << 22  # differences of coordinates that are held at a time


@dataclass(frozen=True)
class Pairwise:
    """A kernel with its parameters. The defaults are those of scikit-learn's SpectralClustering."""

    kernel: str | Callable[..., Any]
    gamma: float = 1.0
    degree: float = 3
    coef0: float = 1
    keywords: dict[str, Any] = field(default_factory=dict)  # for a function
    whole_matrix: bool = False  # whether a function takes all the points, and not a pair of them

    def between(self, backend: Backend, queries: Array, points: Array) -> Array:
        xp = backend.xp
        check_finite(backend, queries)
        approve_graph(backend, len(points), len(queries) * len(points), f"affinity={self.kernel!r}")
        if callable(self.kernel):
            return xp.ascontiguousarray(backend.from_host(self._called(backend, queries, points)), float)
        queries, points = queries.astype(float, copy=False), points.astype(float, copy=False)
        with np.errstate(over="ignore"):  # the graph's own check names the rows
            if self.kernel in ("laplacian", "chi2", "additive_chi2"):
                return self._of_differences(backend, queries, points)
            return self._of_products(backend, queries, points)

    def _called(self, backend: Backend, queries: Array, points: Array) -> np.ndarray:
        """Functions written for scikit-learn expect NumPy arrays, so the host is the place for them."""
        assert callable(self.kernel)
        ours = backend.to_host(points)
        theirs = ours if queries is points else backend.to_host(queries)
        if not self.whole_matrix:
            from sklearn.metrics import pairwise_kernels  # a slow import, which few fits need

            return pairwise_kernels(theirs, ours, metric=self.kernel, **self.keywords)
        every = ours if queries is points else np.concatenate([theirs, ours])
        matrix = self.kernel(every)
        matrix = matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.shape != (len(every), len(every)):
            raise ValueError(f"affinity must return a square matrix of {len(every)} rows, got {matrix.shape}")
        return matrix[: len(theirs), -len(ours) :]

    def _of_products(self, backend: Backend, queries: Array, points: Array) -> Array:
        if self.kernel == "cosine":
            queries, points = (unmoved(backend, rows, unit=True).points for rows in (queries, points))
        products = queries @ points.T
        if self.kernel in ("linear", "cosine"):
            return products
        products = self.gamma * products + self.coef0
        return backend.xp.tanh(products) if self.kernel == "sigmoid" else products**self.degree

    def _of_differences(self, backend: Backend, queries: Array, points: Array) -> Array:
        xp, step = backend.xp, max(1, BLOCK_VALUES // points.size)
        if self.kernel != "laplacian":
            remedy = f"affinity={self.kernel!r} is for histograms"
            refuse_rows(backend, (queries < 0).any(axis=1), "X", "negative values", remedy)
        distances = xp.empty((len(queries), len(points)))
        for start in range(0, len(queries), step):
            block = queries[start : start + step, None]
            terms = xp.abs(block - points)
            if self.kernel != "laplacian":
                terms *= terms / xp.maximum(block + points, np.finfo(float).tiny)
            distances[start : start + step] = terms.sum(axis=2)
        return -distances if self.kernel == "additive_chi2" else xp.exp(-self.gamma * distances)


def equal_rows(backend: Backend, queries: Array, points: Array) -> Array:
    """For each query, the first of the points that it is a copy of, or −1."""
    xp, (theirs, ours) = backend.xp, (unmoved(backend, rows).hashes for rows in (queries, points))
    order = xp.argsort(ours, kind="stable")
    found = order[xp.minimum(xp.searchsorted(ours[order], theirs), len(order) - 1)]
    return xp.where((points[found] == queries).all(axis=1), found, -1)
