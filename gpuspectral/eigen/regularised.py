"""Regularised spectral clustering (Amini, Chen, Bickel and Levina, 2013; Qin and Rohe, 2013).

Every pair of nodes gains an edge of weight τ / n, and so every degree gains τ. Cutting off a dangling chain
then costs in proportion to its length, and no longer hides the communities (Zhang and Rohe, 2018). With t the
degrees gained, the new edges are the matrix t tᵀ / Σt, which is only ever applied as two vectors.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..backends.interface import Array, Graph, Level
from ..sparse.pieces import Pieces
from .pencil import Pencil, Spectrum

SLACK = 1e-6  # of the floor is left in place, so that separate pieces add nothing to the null space
FAINT = 1e-12  # an edge this much lighter than another is as good as none beside it


@dataclass(kw_only=True)
class RegularisedPencil(Pencil):
    """(L + diag(t) − t tᵀ / Σt, M + diag(t)), with `floor` taken off every eigenvalue but the null one.

    None of them is below the least t / mass. Solvers measure their error against the eigenvalues' size, so
    with that left in they would stop before they had told the eigenvectors apart.
    """

    gained: Array  # (n,) float64: t
    floor: float
    spokes: Array | None  # (n,) float64: edges to node 0 that the level has, and that `apply` takes away
    _terms: dict[np.dtype, tuple[Array, Array, Array]] = field(default_factory=dict)

    def apply(
        self, level: Level, block: Array, values: np.ndarray | None = None, out: Array | None = None
    ) -> Array:
        diagonal, left, right = self._low_rank(block.dtype)
        product = super().apply(level, block, values, out)
        product += diagonal * block
        product -= left @ (right @ block)
        return product

    def is_rough(self) -> bool:
        """Coarse levels do not know of the new edges."""
        return True

    def unlisted_weights(self) -> Array:
        _, left, right = self._low_rank(np.dtype(float))
        return left @ right

    def restored(self, spectrum: Spectrum) -> Spectrum:
        """A solver's result, with the floor put back."""
        return replace(spectrum, values=np.r_[0, spectrum.values[1:] + self.floor])

    def for_eigengaps(self, values: np.ndarray) -> np.ndarray:
        """Restored values as they would be without the new edges, if all degrees were equal."""
        share = float(self.gained.sum() / self.level.mass.sum(dtype=float))
        return np.maximum(values - share, 0) / (1 - share)

    def _low_rank(self, dtype: np.dtype) -> tuple[Array, Array, Array]:
        """The row sums and the two factors of the weights to add: new edges, less the floor and spokes."""
        if dtype not in self._terms:
            xp, gained, mass = self.backend.xp, self.gained, self.level.mass.astype(float)
            pairs = [(gained, gained / gained.sum()), (-self.floor * mass, mass / mass.sum())]
            if self.spokes is not None:
                hub = (xp.arange(self.size) == 0).astype(float)
                pairs += [(-self.spokes, hub), (hub, -self.spokes)]
            left, right = (xp.stack(side) for side in zip(*pairs, strict=True))
            terms = (right.sum(axis=1) @ left)[:, None], left.T, right
            self._terms[dtype] = tuple(xp.ascontiguousarray(each, dtype) for each in terms)
        return self._terms[dtype]


def regularised(pencil: Pencil, gained: Array | None) -> Pencil:
    """The pencil of a normalised Laplacian, with new edges that add `gained` to the degrees."""
    if gained is None:
        return pencil
    backend, xp, level = pencil.backend, pencil.backend.xp, pencil.level
    # An isolated node's mass is a placeholder, which its new edges replace.
    mass = (xp.where(level.degree > 0, level.mass, 0) + gained).astype(level.mass.dtype)
    graph, spokes = _connected(pencil, gained) if pencil.pieces.number > 1 else (level.graph, None)
    return RegularisedPencil(
        backend,
        Level(graph, backend.row_sums(graph), mass),
        Pieces(xp.zeros(pencil.size, np.int32), 1),
        gained=gained,
        floor=float((gained / mass).min()) * (1 - SLACK),
        spokes=spokes,
    )


def _connected(pencil: Pencil, gained: Array) -> tuple[Graph, Array]:
    """The graph with a spoke from node 0 to every other piece, and each node's spoke's weight.

    They are for multigrid alone, which cannot merge its way to fewer nodes than there are pieces, and which
    would take an isolated node to be free when it is held by all of its new edges.
    """
    backend, xp, graph = pencil.backend, pencil.backend.xp, pencil.level.graph
    groups = backend.group(*pencil.pieces)
    ends = groups.members[groups.starts[1:-1]]
    weights = (gained[ends] * xp.where(pencil.level.degree[ends] > 0, FAINT, 1)).astype(graph.weights.dtype)
    hub, spokes = xp.zeros_like(ends), xp.zeros(graph.size)
    spokes[ends] = weights
    rows, columns = [backend.entry_rows(graph), hub, ends], [graph.indices, ends, hub]
    values = xp.concatenate([graph.weights, weights, weights])
    return backend.assemble(xp.concatenate(rows), xp.concatenate(columns), values, graph.size), spokes
