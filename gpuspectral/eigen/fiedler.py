"""The Fiedler vector (Fiedler, 1973), and the order that it puts the nodes in."""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..points.order import inverse
from ..report import Report
from ..settings import Settings
from ..sparse.graphs import Components, renumbered
from .pencil import Spectrum
from .solve import pencil_of, smallest_eigenpairs


@dataclass(frozen=True)
class Part:
    """Some of a graph's nodes, and the edges among them."""

    nodes: Array  # int32, ascending: their numbers in the whole graph
    graph: Graph

    @classmethod
    def whole(cls, backend: Backend, graph: Graph) -> "Part":
        return cls(backend.xp.arange(graph.size, dtype=np.int32), graph)

    def only(self, backend: Backend, kept: Array) -> "Part":
        places = backend.xp.flatnonzero(kept).astype(np.int32)
        return Part(backend.take_rows(self.nodes, places), backend.subgraph(self.graph, places))


@dataclass(frozen=True)
class Fiedler:
    """Finds the Fiedler vectors of a graph's subgraphs.

    The arrays have an entry for each node of the graph.
    """

    backend: Backend
    settings: Settings
    report: Report
    counts: Array | None = None  # as in `pencil_level`
    loops: Array | None = None
    gained: Array | None = None  # as in `regularised`

    def vector(self, part: Part) -> Array:
        """The float64 Fiedler vector. Outside the part's largest component it is infinite."""
        xp, components = self.backend.xp, Components(*self.backend.components(part.graph))
        if components.number == 1 or self.gained is not None:
            return self._solve(part, components)
        largest = components.labels == xp.bincount(components.labels).argmax()
        vector = xp.full(part.graph.size, np.inf)
        vector[largest] = self.connected(part.only(self.backend, largest))
        return vector

    def connected(self, part: Part) -> Array:
        """As `vector`, for a part that is known to be connected."""
        return self._solve(part, Components(self.backend.xp.zeros(part.graph.size, np.int32), 1))

    def _solve(self, part: Part, components: Components) -> Array:
        backend, settings, report, n = self.backend, self.settings, self.report, part.graph.size
        if n == 1:
            return backend.xp.zeros(1)
        whole = self.counts, self.loops, self.gained
        by_node = tuple(None if each is None else backend.take_rows(each, part.nodes) for each in whole)
        pencil = pencil_of(backend, part.graph, components, settings, by_node)
        spectrum = smallest_eigenpairs(pencil, 2, settings.eigen_solver, settings.eigen_tol, settings.seed)
        return second_vector(backend, pencil.record(report, spectrum))


def second_vector(backend: Backend, spectrum: Spectrum) -> Array:
    """The second eigenvector, signed to rise with the nodes' numbers so that every solver agrees."""
    vector, n = spectrum.vectors[:, 1].astype(float), len(spectrum.vectors)
    slope = (vector * (backend.xp.arange(n) - (n - 1) / 2)).sum()
    return backend.xp.where(slope < 0, -vector, vector)


def spectral_order(solver: Fiedler, graph: Graph) -> Array:
    """The nodes by component, each sorted by its Fiedler vector (Barnard, Pothen and Simon, 1995)."""
    backend, xp = solver.backend, solver.backend.xp
    labels, count = backend.components(graph)
    if count == 1:
        return xp.argsort(solver.connected(Part.whole(backend, graph))).astype(np.int32)
    # After renumbering each component is a slice. A subgraph would cost a pass over the whole for each.
    groups = backend.group(labels, count)
    order, place = groups.members.copy(), inverse(backend, groups.members)
    graph = renumbered(backend, graph, place, graph.size)
    starts = backend.to_host(groups.starts)
    for component in np.flatnonzero(np.diff(starts) > 2):
        low, high = int(starts[component]), int(starts[component + 1])
        indptr = graph.indptr[low : high + 1]
        first, last = map(int, backend.to_host(indptr[:: high - low]))
        columns, weights = graph.indices[first:last] - np.int32(low), graph.weights[first:last].copy()
        part = Part(groups.members[low:high].copy(), Graph(indptr - first, columns, weights))
        order[low:high] = part.nodes[xp.argsort(solver.connected(part))]
    return order
