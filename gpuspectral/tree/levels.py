"""A graph's cluster tree, with its levels in order and the evidence for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..points.order import inverse
from ..sparse.scores import cluster_totals
from . import order
from .borders import refine
from .evidence import POINTS_EACH, Curve, curve_of_merges, evidence_of
from .networks import network_evidence
from .order import Sizes, Tree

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
        """Held against what one more bit of clusters would cut, after the real ones."""
        _, bits, cut = self._curve

        def halving() -> float:
            real = min(self._real.best, len(bits))
            return float(self.backend.xp.interp(bits[real - 1 : real] + 1, bits, cut)[0])

        return order.separate_groups(self.backend, self.merges, self.sizes, halving)

    @cached_property
    def _curve(self) -> Curve:
        return curve_of_merges(self.backend, self.merges, self._order)

    @cached_property
    def _real(self) -> Evidence:
        backend, most = self.backend, max(self.graph.size // POINTS_EACH, 1)
        found = evidence_of(backend.xp, self._curve, self.dimension or np.inf)[:most]
        best = int(found.argmax()) + 1
        if self.dimension is not None:
            return Evidence(best, backend.to_host(found[: max(LISTED * best, LEAST_LISTED)]))
        tree = Tree(self.merges, inverse(backend, self._order))

        def measure(count: int) -> np.ndarray:
            return cluster_totals(backend, self.graph, self.mass, self._refined(tree, count), count)

        by_count = network_evidence(backend, self.graph, measure, best)[:most]
        return Evidence(int(by_count.argmax()) + 1, by_count)

    def _refined(self, tree: Tree, count: int) -> Array:
        return refine(self.backend, self.graph, self.mass, tree.cut(self.backend, count), count)
