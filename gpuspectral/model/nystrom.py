"""Eigenvectors at new points, by Nyström's formula (Bengio, Paiement, Vincent and others, 2004).

An eigenvector of the random walk has (1 − λ) u(i) = Σ wᵢⱼ u(j) / Σ wᵢⱼ, which needs only i's own edges.
"""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..graph.network import Network
from ..graph.precomputed import SLIGHT
from ..membership.walks import TINY

GUARD = 0.1  # the least |1 − λ|; nearer 0 the neighbours' values cancel, and the formula only amplifies noise


@dataclass(frozen=True)
class Extension:
    amplified: Array  # (nodes, columns) float32: u / (1 − λ)
    tau: Array  # (columns,) float32: the degree that regularisation adds to a point's own

    def at(self, backend: Backend, edges: Graph) -> Array:
        """The eigenvectors' values for each row of edges to the nodes; 0 where there is no edge."""
        degree = backend.row_sums(edges)[:, None] + self.tau
        return backend.multiply(edges, self.amplified) / backend.xp.maximum(degree, TINY)


def extension(backend: Backend, network: Network, vectors: Array, gained: Array | None) -> Extension:
    """For float32 eigenvectors in any scaling. `gained` is what regularisation added to the degrees.

    1 − λ is taken as the Rayleigh quotient uᵀWu / uᵀDu. That is exact for the normalised Laplacians, and for
    the unnormalised one it is the factor with which the formula fits the nodes best. A constant vector stays
    constant, whatever was added to the degrees; rounding may make it vary slightly.
    """
    graph, loops = network.weighted(backend)
    exact, degree, tau = vectors.astype(float), backend.row_sums(graph), backend.xp.zeros_like(vectors[0])
    walked = backend.multiply(graph, vectors.astype(graph.weights.dtype, copy=False))
    if loops is not None:
        walked, degree = walked + loops[:, None] * exact, degree + loops
    degree = degree[:, None]
    if gained is not None:
        varies = vectors.max(axis=0) - vectors.min(axis=0) > SLIGHT * abs(vectors).max(axis=0)
        degree = degree + gained[:, None] * varies
        tau += varies * float(gained[0] if network.counts is None else gained[0] / network.counts[0])
    sums = backend.xp.stack([(exact * walked).sum(axis=0), (exact * exact * degree).sum(axis=0)])
    above, below = backend.to_host(sums)
    quotient = np.divide(above, below, out=np.ones_like(above), where=below > 0)
    gains = np.copysign(1 / np.maximum(np.abs(quotient), GUARD), quotient).astype(np.float32)
    return Extension(vectors * backend.from_host(gains), tau)
