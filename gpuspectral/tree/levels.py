"""A graph's cluster tree, with its levels in order and the evidence for each."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..points.order import inverse
from . import order
from .borders import refine
from .evidence import Curve, Evidence, NoStructure
from .joining import join_roots, with_links
from .merging import grow
from .order import Sizes, Tree

FINER = 4  # The top of the tree is grown again from a level with this many times the likely clusters.
STEP = 1.002  # between the counts that are brought to the host, which are all of them up to 500
LISTED = 32  # The evidence is listed up to this many times the best count.


class Ranking(NamedTuple):
    """An order of the merges, with the evidence for its levels."""

    order: Array
    evidence: Evidence
    curve: Curve
    null: NoStructure  # by which it was judged


@dataclass(frozen=True, eq=False)
class Levels:
    """Each part is made when it is first needed.

    The merges have two orders, as tree/order.py explains. `apart` asks for the one in which separate groups
    come first, from which a number of clusters is chosen.
    """

    backend: Backend
    graph: Graph
    links: Graph | None  # between its components
    mass: Array
    points: Array  # that each node stands for
    merges: Merges  # with one root
    sizes: Sizes
    null: NoStructure
    joins: int  # the components of a network, less one, if each is to have a cluster when the count is chosen
    regrows: bool = False

    @cached_property
    def tree(self) -> Tree:
        """The levels for a number of clusters that is given."""
        backend, ordered = self.backend, self._waiting.order
        if backend.count(self._separate) > 1:
            best = inverse(backend, self._apart.order) < self._apart.evidence.best
            ordered = order.first(backend, ordered, self._separate | (best & (self.merges.tie > 0)))
        return Tree(self.merges, inverse(backend, ordered))

    def evidence(self, apart: bool) -> Evidence:
        found = (self._apart if apart else self._waiting).evidence
        if self._top is None:
            return found
        top = self._top.levels.evidence(apart).by_count[: self._top.most]
        return found._replace(by_count=np.r_[top, np.minimum(found.by_count[len(top) :], top.max())])

    def cut(self, count: int, apart: bool = False) -> Array:
        """The labels of a level, with refined borders."""
        fine = count - apart * self.joins > self._first_count // 2  # and then the top need not be grown
        top = None if fine or self._top is None or count - apart * self.joins > self._top.most else self._top
        return self._refined(top, count, apart)

    def _refined(self, top: "Top | None", count: int, apart: bool) -> Array:
        """Moves at a lower resolution than the level's own would drain the clusters that it has just parted."""
        backend, levels = self.backend, self if top is None else top.levels
        tree = Tree(levels.merges, inverse(backend, levels._apart.order)) if apart else levels.tree
        labels = tree.cut(backend, count)
        labels = labels if top is None else backend.take_rows(labels, top.groups)
        curve = (levels._apart if apart else levels._waiting).curve
        return refine(backend, self.graph, self.mass, labels, count, curve.resolution(count - apart * self.joins))

    @cached_property
    def _waiting(self) -> Ranking:
        return self._ranked(self.merges, self._size, 0)

    @cached_property
    def _apart(self) -> Ranking:
        xp, merges, early = self.backend.xp, self.merges, self._separate
        if self.null.of_shapes and self.null.of_points:
            early = early & ~order.scattered(merges, self.sizes, self.null.degree)
        if self.joins:
            early = early | (merges.tie == 0)
        if self.backend.count(early) <= 1:  # the root
            return self._waiting
        measured = order.discounted(self.backend, merges, self._gaps, early, self._size, self.sizes)
        return self._ranked(measured, xp.where(early, np.float32(np.inf), merges.size), self.joins)

    @cached_property
    def _size(self) -> Array:
        if self.sizes.least is None and self.backend.count(self._gaps) > 2:
            return order.without_specks(self.backend, self.merges, self._gaps, self.points)
        return self.merges.size

    @cached_property
    def _gaps(self) -> Array:
        return order.across_gaps(self.merges, self.sizes)

    @cached_property
    def _separate(self) -> Array:
        curve, best = self._waiting.curve, self._waiting.evidence.best
        halving = np.interp(best, curve.counts, curve.ahead(1))  # one more bit halves every cluster
        return order.separate_groups(self.backend, self.merges, self.sizes, self._gaps, float(halving))

    def _ranked(self, merges: Merges, size: Array, joins: int) -> Ranking:
        """With groups waiting by this `size`, and with the first `joins` merges undone at every level."""
        backend, sizes, null = self.backend, self.sizes, self.null
        small = order.SMALL if null.of_shapes and null.of_points else order.SMALL_AMONG_FEATURES
        ordered = order.by_weakest_linkage(backend, merges, sizes, size, small)
        length = min(len(ordered) - joins, (sizes.nodes - joins) // 2 + 2)
        counts = np.unique(np.minimum(np.round(STEP ** np.arange(math.log(length, STEP) + 1)), length))
        rows = backend.from_host(counts.astype(np.int32) + (joins - 1))
        columns = backend.level_curve(merges, ordered[: joins + length])
        curve = Curve(
            counts, *backend.to_host(backend.xp.stack([backend.take_rows(c, rows) for c in columns]))
        )
        null = null.measured(curve) if self.regrows else null
        found = null.evidence(curve)

        usable = min(length, (sizes.nodes - joins) // 2)
        usable = max(usable if sizes.least is None else min(usable, backend.count(size >= sizes.least)), 1)
        best = int(found[counts <= usable].argmax())
        listed = np.interp(np.arange(min(LISTED * max(counts[best], 2), usable)) + 1, counts, found)
        return Ranking(ordered, Evidence(listed, joins), curve, null)

    @cached_property
    def _first_count(self) -> int:
        """The clusters, beside the `joins`, of the level above which the tree is grown again. 0 if it is not."""
        if not self.regrows:
            return 0
        size = self.graph.size - self.joins
        count = max(FINER * (self._apart.evidence.best - self.joins), 2 * math.isqrt(size))
        return count if count <= size // 2 else 0

    @cached_property
    def _top(self) -> "Top | None":
        """The levels above a fine one whose borders were refined.

        Among features and in networks the first merges misplace many nodes, which blurs every level above.
        Moving those nodes before merging further is the step of Louvain (Blondel and others, 2008). Faint
        clusters can take several such steps to show, so if no level has any evidence, the
        step is repeated at ever coarser levels, down to twice the count that then shows.
        """
        if not (count := self._first_count):
            return None
        first = top = self._regrown(None, count)
        while (count := count // 2) >= FINER:
            best = int(top.levels.evidence(True).by_count[: top.most].argmax()) + 1
            if best > 1 and (top is first or count < 2 * best):
                break
            top = self._regrown(top, count)
        return top if top.levels.evidence(True).by_count[: top.most].argmax() else first

    def _regrown(self, top: "Top | None", count: int) -> "Top":
        backend = self.backend
        labels = self._refined(top, self.joins + count, True)
        groups = backend.group(labels, self.joins + count)
        graph = backend.contract(self.graph, groups)
        if self.links is not None:
            graph = with_links(backend, graph, backend.contract(self.links, groups))
        mass, points = (backend.group_sums(groups, each) for each in (self.mass, self.points))
        merges = grow(backend, graph, mass, points, paris=True)
        join_roots(backend, merges)
        null = self._apart.null
        return Top(Levels(backend, graph, None, mass, points, merges, self.sizes, null, self.joins), labels, count // 2)


class Top(NamedTuple):
    """The levels of a graph whose nodes are clusters of another."""

    levels: Levels
    groups: Array  # each node's cluster
    most: int  # the finest level that has a bit of levels ahead of it, beside the `joins`
