"""A tree's merges in the two orders that tree/order.py describes, with the evidence for their levels."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.merging import Merges
from ..points.order import inverse
from . import order
from .evidence import Curve, Evidence, NoStructure
from .order import Sizes, Tree

STEP = 1.002  # The levels that are measured on the host are this factor apart, so none is skipped up to 500.
LISTED = 32  # The evidence is listed up to this many times the best count.


class Ranking(NamedTuple):
    order: Array  # the nodes, as their merges are undone
    evidence: Evidence
    curve: Curve


@dataclass(frozen=True, eq=False)
class Rankings:
    """Each part is made when it is first needed."""

    backend: Backend
    merges: Merges  # with one root
    points: Array  # that each node stands for
    sizes: Sizes
    null: NoStructure
    joins: int  # a network's components less one, if each is to have a cluster when the count is chosen

    @cached_property
    def waiting(self) -> Ranking:
        """In which every small group waits."""
        return self._ranked(self.merges, self._size, 0)

    @cached_property
    def apart(self) -> Ranking:
        """In which separate groups do not wait. A number of clusters is chosen from this."""
        xp, merges, early = self.backend.xp, self.merges, self._separate
        if self.null.of_shapes:
            early = early & ~order.scattered(merges, self.sizes, self.null.degree)
        if self.joins:
            early = early | (merges.linkage == 0)
        if self.backend.count(early) <= 1:  # the root
            return self.waiting
        measured = order.discounted(self.backend, merges, self._gaps, early, self._size, self.sizes)
        return self._ranked(measured, xp.where(early, np.float32(np.inf), merges.size), self.joins)

    @cached_property
    def tree(self) -> Tree:
        """The levels for a number of clusters that is given."""
        backend, ordered = self.backend, self.waiting.order
        if backend.count(self._separate) > 1:
            best = inverse(backend, self.apart.order) < self.apart.evidence.best
            ordered = order.first(backend, ordered, self._separate | (best & (self.merges.linkage > 0)))
        return Tree(self.merges, inverse(backend, ordered))

    def cut(self, count: int, apart: bool) -> tuple[Array, float]:
        """The labels of a level, and the resolution at which modularity favours it."""
        tree = Tree(self.merges, inverse(self.backend, self.apart.order)) if apart else self.tree
        curve = (self.apart if apart else self.waiting).curve
        return tree.cut(self.backend, count), curve.resolution(count - apart * self.joins)

    @cached_property
    def _gaps(self) -> Array:
        return order.across_gaps(self.merges, self.sizes)

    @cached_property
    def _size(self) -> Array:
        if self.sizes.least is None and self.backend.count(self._gaps) > 2:
            return order.without_specks(self.backend, self.merges, self._gaps, self.points)
        return self.merges.size

    @cached_property
    def _separate(self) -> Array:
        curve, best = self.waiting.curve, self.waiting.evidence.best
        halving = np.interp(best, curve.counts, curve.ahead(1))  # one more bit halves every cluster
        return order.separate_groups(self.backend, self.merges, self.sizes, self._gaps, float(halving))

    def _ranked(self, merges: Merges, size: Array, joins: int) -> Ranking:
        """With groups waiting by this `size`, and with the first `joins` merges undone at every level."""
        backend, sizes = self.backend, self.sizes
        small = order.SMALL if self.null.of_shapes else order.SMALL_AMONG_FEATURES
        ordered = order.by_weakest_linkage(backend, merges, sizes, size, small)

        most = (sizes.nodes - joins) // 2  # a level that stands out has two nodes to a cluster at least
        length = min(len(ordered) - joins, most + 2)
        counts = np.unique(np.minimum(np.round(STEP ** np.arange(math.log(length, STEP) + 1)), length))
        rows = backend.from_host(counts.astype(np.int32) + (joins - 1))
        every = backend.level_curve(merges, ordered[: joins + length])
        columns = [backend.take_rows(each, rows) for each in every]
        curve = Curve(counts, *backend.to_host(backend.xp.stack(columns)))

        found = self.null.evidence(curve)
        most = max(min(length, most, backend.count(size >= sizes.least) if sizes.least else most), 1)
        best = counts[found[counts <= most].argmax()]
        listed = np.interp(np.arange(min(LISTED * max(best, 2), most)) + 1, counts, found)
        return Ranking(ordered, Evidence(listed, joins), curve)
