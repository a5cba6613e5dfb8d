"""Regularised spectral clustering (Qin and Rohe, 2013): the top of (D + τ)^−½ W (D + τ)^−½.

That is the bottom of the pencil (L + τ, D + τ), as if each node had an edge of weight τ to a ground that is
held at 0. A dangling chain or a small component then costs in proportion to its nodes, and no longer hides
the communities. There is no null space, however many components the graph has.
"""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Level
from ..sparse.graphs import Components, added, undirected
from .pencil import Pencil, Spectrum

SLACK = 1e-6  # this share of the floor stays, so that a regular graph's first eigenvalue is positive
FAINT = 1e-12  # an edge this much lighter than another is as good as none beside it
# a component where the unit eigenvectors' squares sum to less holds only the solver's error
NEGLIGIBLE = 1e-3


@dataclass(kw_only=True)
class RegularisedPencil(Pencil):
    """The regularised pencil, shifted down by `floor`. The ground joins all the components into one.

    No eigenvalue is below the least τ / mass, which is the floor. Solvers measure their error against the
    eigenvalues' size, so without the shift they would stop before they had told the eigenvectors apart.
    """

    floor: float
    ungrounded: Components  # the components of the graph without the ground

    def is_rough(self) -> bool:
        """Always: uneven degrees localise the eigenvectors, so they are seldom smooth."""
        return True

    def restored(self, spectrum: Spectrum) -> Spectrum:
        """Add the floor back, and set the vectors to exactly 0 on the components where all are negligible."""
        backend, vectors = self.backend, spectrum.vectors
        if self.ungrounded.number > 1:
            squared = backend.leading_columns(vectors, len(spectrum.values), False)[1] * self.level.mass
            held = backend.group_sums(backend.group(*self.ungrounded), squared)
            vectors = vectors * (backend.take_rows(held, self.ungrounded.labels) >= NEGLIGIBLE)[:, None]
        return Spectrum(spectrum.values + self.floor, vectors, spectrum.converged)

    def for_multigrid(self, shift: float) -> Pencil:
        """Move the ground into the mass, and chain the components by faint edges so that they can merge."""
        backend, xp, graph = self.backend, self.backend.xp, self.level.graph
        if self.ungrounded.number > 1:
            firsts = backend.group(*self.ungrounded).firsts
            links = xp.full(len(firsts) - 1, FAINT * float(self.level.mass.max()), graph.weights.dtype)
            graph = added(backend, graph, undirected(backend, firsts[:-1], firsts[1:], links, graph.size))
        assert self.ground is not None
        mass = self.level.mass + self.ground / float(shift)
        return Pencil(backend, Level(graph, backend.row_sums(graph), mass), self.components)


def regularised(pencil: Pencil, gained: Array | None) -> Pencil:
    """The pencil of a normalised Laplacian, with the float64 `gained` added to its degrees."""
    if gained is None:
        return pencil
    backend, xp, level = pencil.backend, pencil.backend.xp, pencil.level
    # An isolated node's mass is a placeholder, which τ replaces.
    mass = (xp.where(level.degree > 0, level.mass, 0) + gained).astype(level.mass.dtype)
    floor = float((gained / mass).min()) * (1 - SLACK)
    ground, whole = (gained - floor * mass.astype(float)).astype(mass.dtype), xp.zeros(pencil.size, np.int32)
    problem = backend, Level(level.graph, level.degree, mass), Components(whole, 1)
    return RegularisedPencil(*problem, ground=ground, floor=floor, ungrounded=pencil.components)
