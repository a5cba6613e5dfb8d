"""Eigenvectors at new points, by Nyström's formula (Bengio, Paiement, Vincent and others, 2004).

An eigenvector of the random walk has (1 − λ) u(i) = Σ wᵢⱼ u(j) / Σ wᵢⱼ, which needs only i's own edges.
"""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..graph.network import Network

GUARD = 0.1  # the least |1 − λ|; nearer 0 the neighbours' values cancel, and the formula only amplifies noise
TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Extension:
    amplified: Array  # (nodes, columns) float32: u / (1 − λ)
    tau: float = 0.0  # the degree that regularisation adds to a point's own
    mean: Array | None = None  # of `amplified`, in a model of version 0.1, whose τ was edges to every node

    def at(self, backend: Backend, edges: Graph) -> Array:
        """The eigenvectors' values for each row of edges to the nodes; 0 where there is no edge."""
        sums, degree = backend.multiply(edges, self.amplified), backend.row_sums(edges)
        if self.mean is not None:
            sums = sums + (degree > 0)[:, None] * (self.tau * self.mean)
        return sums / backend.xp.maximum(degree + self.tau, TINY)[:, None]


def extension(backend: Backend, network: Network, vectors: Array, gained: Array | None) -> Extension:
    """For float32 eigenvectors in any scaling. `gained` is what regularisation added to the degrees.

    1 − λ is taken as the Rayleigh quotient uᵀWu / uᵀDu. That is exact for the normalised Laplacians, and for
    the unnormalised one it is the factor with which the formula fits the nodes best.
    """
    graph, loops = network.weighted(backend)
    exact, degree = vectors.astype(float), backend.row_sums(graph)
    walked = backend.multiply(graph, vectors.astype(graph.weights.dtype, copy=False))
    if loops is not None:
        walked, degree = walked + loops[:, None] * exact, degree + loops
    if gained is not None:
        degree = degree + gained
    sums = backend.xp.stack([(exact * walked).sum(axis=0), (exact * exact * degree[:, None]).sum(axis=0)])
    above, below = backend.to_host(sums)
    quotient = np.divide(above, below, out=np.ones_like(above), where=below > 0)
    gains = backend.from_host(
        np.copysign(1 / np.maximum(np.abs(quotient), GUARD), quotient).astype(np.float32)
    )
    if gained is None:
        return Extension(vectors * gains)
    tau = float(gained[0] if network.counts is None else gained[0] / network.counts[0])
    return Extension(vectors * gains, tau)
