"""A graph's cluster tree, with its levels in order and the evidence for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..points.order import inverse
from ..sparse.scores import cluster_totals
from . import evidence, order
from .borders import refine
from .order import Sizes, Tree

# The most that may leave a plainly separate group, in volumes of one of its nodes. A gap in a shape takes the
# weights to their floor; among features distances differ too little for that, and edges are merely one-way.
GAP, FEW_TIES = 3e-4, 0.3
# The spread of the degrees over their mean. A graph of nearby points stays under it, and a real network not.
EVEN_DEGREES = 0.7
UNASKED = 10  # points; "auto" counts a separate group from here, since fewer strays may huddle by chance
UNASKED_SHARE = 0.02  # or from this share of a small set
LISTED = 8  # times the best count, and at least LEAST_LISTED, have their evidence brought to the host
LEAST_LISTED = 64


class Evidence(NamedTuple):
    best: int  # the number of clusters that it favours
    by_count: np.ndarray  # entry i is for i + 1 clusters


@dataclass(frozen=True, eq=False)
class Levels:
    """Each part is made when it is first needed."""

    backend: Backend
    graph: Graph
    mass: Array
    merges: Merges  # with one root
    sizes: Sizes
    of_shapes: bool
    dimension: float | None  # None if the graph came without geometry

    def labels(self, count: int) -> Array:
        return self._refined(self.tree, count)

    @cached_property
    def tree(self) -> Tree:
        backend, ordered = self.backend, self._order
        if backend.count(self._separate) > 1:  # the root is one
            ordered = order.after_real_cuts(backend, self.merges, ordered, self._separate, self._real.best)
        return Tree(self.merges, inverse(backend, ordered))

    @cached_property
    def evidence(self) -> Evidence:
        """With the separate groups that follow the real cuts counted too, if they are large enough."""
        real, by_count = self._real
        least = self.sizes.least or min(UNASKED * self.sizes.per_node, UNASKED_SHARE * self.sizes.total)
        late = self._separate & (self.tree.rank >= real)
        groups, counted = self.backend.count(late), self.backend.count(late & (self.merges.size >= least))
        top = max(by_count.max(), 1e-3)
        rising, flat = (
            top * (1 + np.arange(1, counted + 1) / max(counted, 1) / 100),
            np.zeros(groups - counted),
        )
        listed = np.r_[by_count[:real], rising, flat, by_count[real:]]
        return Evidence(
            real + counted, listed[: max(LISTED * (real + counted), LEAST_LISTED)][: self.graph.size]
        )

    @cached_property
    def _order(self) -> Array:
        return order.by_weakest_tie(self.backend, self.merges, self.sizes)

    @cached_property
    def _separate(self) -> Array:
        return order.separate_groups(self.backend, self.merges, self.sizes, GAP if self.of_shapes else FEW_TIES)

    @cached_property
    def _real(self) -> Evidence:
        backend, most = self.backend, max(self.graph.size // evidence.POINTS_EACH, 1)
        curve = evidence.curve_of_merges(backend, self.merges, self._order)
        found = evidence.evidence_of(backend.xp, curve, self.dimension or np.inf)[:most]
        best = int(found.argmax()) + 1
        if self.dimension is not None:
            return Evidence(best, backend.to_host(found[: max(LISTED * best, LEAST_LISTED)]))
        tree = Tree(self.merges, inverse(backend, self._order))

        def measure(count: int) -> np.ndarray:
            return cluster_totals(backend, self.graph, self.mass, self._refined(tree, count), count)

        curve = evidence.measured_curve(measure, self.graph.size, best)
        degrees = backend.xp.diff(self.graph.indptr).astype(np.float32)
        spatial = float(degrees.std()) < EVEN_DEGREES * self.graph.entries / self.graph.size
        found = evidence.evidence_of(np, curve, evidence.dimension_of(curve) if spatial else np.inf)
        by_count = np.interp(np.arange(1, min(curve.counts[-1], most) + 1), curve.counts, found)
        return Evidence(int(by_count.argmax()) + 1, by_count)

    def _refined(self, tree: Tree, count: int) -> Array:
        return refine(self.backend, self.graph, self.mass, tree.cut(self.backend, count), count)
