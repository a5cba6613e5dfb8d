"""A graph's cluster tree, with its levels in order and the evidence for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.levels import Curve
from ..backends.interface.merging import Merges
from ..points.order import inverse
from ..sparse.scores import cluster_totals
from . import order
from .borders import refine
from .evidence import POINTS_EACH, curve_of_merges, evidence_of, evidence_of_gap, sharpened
from .joining import join_roots
from .merging import grow
from .networks import network_evidence
from .order import Sizes, Tree

UNASKED = 10  # points; "auto" counts a smaller separate group only if it is tight, unlike scattered strays
# Of a separate group's own evidence. A blob can show less by chance; two that touch show several times more.
OUTWEIGHED = 0.3
# The second look starts from FINER times the likely count, and at least FEWEST_FINER, to have levels ahead.
FINER, FEWEST_FINER = 2, 16
# It may lower the count this many times. A count lower still is another level, and no correction of this one.
MOST_SPLINTERS = 5
PILES = 0.5  # the evidence for piles of copies; random points show less, and two separate blobs more
FEW_PILES = 20  # so few fall into groups by chance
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
    paris: bool  # the linkage
    dimension: float | None  # None if the graph came without geometry
    tight_cut: float  # the most that a tight group across a gap cuts, as a share of one node's volume

    @cached_property
    def tree(self) -> Tree:
        ordered = self._order
        if self._any_separate:
            ordered = order.after_real_cuts(self.backend, self.merges, ordered, self._separate, self._real)
        return Tree(self.merges, inverse(self.backend, ordered))

    @cached_property
    def evidence(self) -> Evidence:
        """With the separate groups that follow the real cuts counted too, if they are large or tight."""
        if not self._any_separate:
            return self._of_cuts
        backend, sizes, real, by_count = self.backend, self.sizes, self._real, self._of_cuts.by_count
        large = self.merges.size >= (sizes.least or UNASKED * sizes.per_node)
        late = self._separate & (self.tree.rank >= real)
        groups, counted = (
            backend.count(late),
            backend.count(late & (large | order.cut_within(self.merges, sizes, self.tight_cut))),
        )
        # Each group that is counted adds a little to the best evidence, and the smaller ones have none.
        added = max(by_count.max(), 1e-3) * np.linspace(1, 1.01, counted + 1)[1:]
        listed = np.r_[by_count[:real], added, np.zeros(groups - counted), by_count[real:]]
        length = min(max(LISTED * (real + counted), LEAST_LISTED), self.graph.size)
        return Evidence(real + counted, listed[:length])

    def with_each_node(self) -> Evidence:
        """The evidence if each node is a pile of copies: those are the clusters, unless they form some."""
        size, (best, found) = self.graph.size, self.evidence
        by_count = np.r_[found, np.zeros(size - len(found))]
        by_count[-1] = PILES
        return Evidence(best if found.max() > PILES and size > FEW_PILES else size, by_count)

    @cached_property
    def _real(self) -> int:
        """The number of clusters that come before the separate groups: none, if its evidence is too weak."""
        best, by_count = self._of_cuts
        rest = self._order[best:]
        largest = float((self.merges.size[rest] * self._separate[rest]).max()) if len(rest) else 0.0
        share = min(largest, self.sizes.small_below(best)) / self.sizes.total
        return best if by_count[best - 1] >= OUTWEIGHED * evidence_of_gap(share, self._halving) else 1

    @cached_property
    def _order(self) -> Array:
        return order.by_weakest_tie(self.backend, self.merges, self.sizes)

    @cached_property
    def _separate(self) -> Array:
        return order.separate_groups(self.backend, self.merges, self.sizes, lambda: self._halving)

    @cached_property
    def _any_separate(self) -> bool:
        return self.backend.count(self._separate) > 1  # the root is one

    @cached_property
    def _halving(self) -> float:
        """What one more bit of clusters would cut, after the real ones."""
        return self.backend.cut_ahead(self._curve, self._of_cuts.best - 1, 1.0)

    @cached_property
    def _curve(self) -> Curve:
        return curve_of_merges(self.backend, self.merges, self._order)

    @cached_property
    def _of_cuts(self) -> Evidence:
        backend, most = self.backend, max(self.graph.size // (POINTS_EACH if self.dimension else 2), 1)
        found = evidence_of(backend, self._curve, self.dimension or np.inf, self.sizes.nodes)[:most]
        best = int(found.argmax()) + 1
        if self.dimension is not None:
            first = Evidence(best, backend.to_host(found[: max(LISTED * best, LEAST_LISTED)]))
            return self._second_look(first, self.dimension) if self.paris and best > 1 else first
        tree = Tree(self.merges, inverse(backend, self._order))

        def measure(count: int) -> np.ndarray:
            return cluster_totals(backend, self.graph, self.mass, self._refined(tree, count), count)

        by_count = network_evidence(backend, self.graph, measure, best)
        return Evidence(int(by_count.argmax()) + 1, by_count)

    def _second_look(self, first: Evidence, dimension: float) -> Evidence:
        """Among features the first merges misplace some points, which blunts the elbow and moves it too far
        down. So a finer level is refined, and the evidence is read again from a tree of its clusters.
        """
        backend, count = self.backend, min(max(FINER * first.best, FEWEST_FINER), self.graph.size // 2)
        groups = backend.group(self._refined(Tree(self.merges, inverse(backend, self._order)), count), count)
        between, sizes = (
            backend.contract(self.graph, groups),
            backend.xp.diff(groups.starts) * (self.sizes.total / self.graph.size),
        )
        merges = grow(backend, between, backend.group_sums(groups, self.mass), sizes, paris=True)
        join_roots(backend, merges)
        curve = backend.level_curve(merges, order.by_weakest_tie(backend, merges, self.sizes))
        found = backend.to_host(evidence_of(backend, curve, dimension, self.sizes.nodes))[
            : len(first.by_count)
        ]
        if found.max() <= 0 or found.argmax() + 1 < first.best / MOST_SPLINTERS:
            return first
        found = sharpened(found, backend.to_host(curve.bits), backend.to_host(curve.cut))
        return Evidence(int(found.argmax()) + 1, np.r_[found, np.minimum(first.by_count[len(found) :], 0)])

    def _refined(self, tree: Tree, count: int) -> Array:
        return refine(self.backend, self.graph, self.mass, tree.cut(self.backend, count), count)
