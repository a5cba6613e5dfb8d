"""A graph's cluster tree, with its levels in order and the evidence for each."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..points.order import inverse
from . import order
from .borders import refine
from .evidence import LOOK, Curve, Evidence, NoStructure
from .joining import join_roots, with_links
from .merging import grow
from .networks import like_points
from .order import Sizes, Tree

FINER = 4  # The top of the tree is grown again from a level with this many times the likely clusters.
STEP = 1.002  # between the counts that are brought to the host, which are all of them up to 500
LISTED = 32  # The evidence is listed up to this many times the best count, and 64 at least.


@dataclass(frozen=True, eq=False)
class Levels:
    """Each part is made when it is first needed."""

    backend: Backend
    graph: Graph
    links: Graph | None  # between its components
    mass: Array
    points: Array  # that each node stands for
    merges: Merges  # with one root
    sizes: Sizes
    null: NoStructure
    regrows: bool
    apart: int = 0  # the components that every level keeps apart from the largest: all of them, or none

    @property
    def tree(self) -> Tree:
        return self._ranked[0]

    @cached_property
    def evidence(self) -> Evidence:
        found = self._ranked[1]
        if self._top_count:
            top = self._top[0].evidence.by_count[: self._top_count // 2]
            found = np.r_[top, np.minimum(found[len(top) :], top.max())]
        return Evidence(found, self.apart)

    def cut(self, count: int) -> Array:
        """The labels of a level, before its borders are refined."""
        if count - self.apart > self._top_count // 2:
            return self.tree.cut(self.backend, count)
        top, groups = self._top
        return self.backend.take_rows(top.cut(count), groups)

    @cached_property
    def _ranked(self) -> tuple[Tree, np.ndarray]:
        """The tree in its final order, and the evidence for 1, 2, … clusters beside those kept apart."""
        backend, merges, sizes = self.backend, self.merges, self.sizes
        gaps, size = order.across_gaps(merges, sizes), merges.size
        if sizes.least is None and backend.count(gaps) > 2:
            size = order.without_specks(backend, merges, gaps, self.points)
        ordered = order.by_weakest_linkage(backend, merges, sizes, size)
        if self.apart:
            ordered = order.moved_up(backend, merges, ordered, merges.tie == 0, 1)
        curve = self._curve(ordered)
        null = like_points(self.null, curve, self.graph) if self.null.reach == 1 else self.null
        found = null.evidence(curve)
        usable = len(ordered) if sizes.least is None else max(backend.count(size >= sizes.least), 1)
        usable = max(min(usable - self.apart, (sizes.nodes - self.apart) // 2), 1)
        best = int(found[curve.counts <= usable].argmax())
        real = self.apart + int(curve.counts[best])
        listed = np.arange(min(LISTED * max(curve.counts[best], 2), usable)) + 1
        found = np.interp(listed, curve.counts, found)

        separate = order.separate_groups(backend, merges, sizes, gaps, curve.ahead(LOOK)[best])
        if late := backend.count(separate[ordered[real:]]):
            ordered = order.moved_up(backend, merges, ordered, separate, real)
            # Each separate group adds a little to the best level's evidence.
            added = max(found.max(), 1e-3) * np.linspace(1, 1.01, late + 1)[1:]
            found = np.insert(found, real - self.apart, added)[: len(ordered) - self.apart]
        return Tree(merges, inverse(backend, ordered)), found

    def _curve(self, ordered: Array) -> Curve:
        backend, length = self.backend, min(len(ordered), (self.sizes.nodes + self.apart) // 2 + 2)
        steps = np.arange(math.ceil(math.log(length - self.apart, STEP)) + 1)
        counts = np.unique(np.minimum(np.round(STEP**steps), length - self.apart)).astype(np.int32)
        rows, columns = (
            backend.from_host(counts + (self.apart - 1)),
            backend.level_curve(self.merges, ordered[:length]),
        )
        return Curve(
            counts, *backend.to_host(backend.xp.stack([backend.take_rows(c, rows) for c in columns]))
        )

    @cached_property
    def _top_count(self) -> int:
        """The clusters of the level above which the tree is grown again, or 0 if it is not."""
        if not self.regrows:
            return 0
        size = self.graph.size - self.apart
        count = max(FINER * (int(self._ranked[1].argmax()) + 1), 2 * math.isqrt(size))
        return count if count <= size // 2 else 0

    @cached_property
    def _top(self) -> tuple["Levels", Array]:
        """The levels above a fine one whose borders were refined, and each node's cluster in that one.

        Among features and in networks the first merges misplace many nodes, which blurs every level above.
        Moving those nodes before merging further is the step of Louvain (Blondel and others, 2008).
        """
        backend, count = self.backend, self.apart + self._top_count
        labels = refine(backend, self.graph, self.mass, self.tree.cut(backend, count), count)
        groups = backend.group(labels, count)
        graph = backend.contract(self.graph, groups)
        if self.links is not None:
            graph = with_links(backend, graph, backend.contract(self.links, groups))
        mass, points = (backend.group_sums(groups, each) for each in (self.mass, self.points))
        merges = grow(backend, graph, mass, points, paris=True)
        join_roots(backend, merges)
        top = replace(self, graph=graph, links=None, mass=mass, points=points, merges=merges, regrows=False)
        return top, labels
