"""The levels of a graph's cluster tree, with refined borders.

Among features and in networks the first merges misplace many nodes, which blurs every level above them. So
the nodes of a fine level are moved to the clusters that suit them, and the top of the tree is grown again
from those clusters. That is one step of Louvain (Blondel and others, 2008).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..settings import FEW_CLUSTERS
from ..sparse.graphs import added
from .borders import refine
from .evidence import Evidence
from .merging import grow, join_roots
from .order import Tree
from .ranking import Rankings

FINER = 4  # The top is grown again from a level with at least this many times the likely number of clusters.


class Top(NamedTuple):
    """A tree whose leaves are the clusters of a fine level."""

    rankings: Rankings
    groups: Array  # each node's leaf
    most: int  # the finest of its levels that is used, which has half as many clusters as it has leaves

    @property
    def best(self) -> int:
        return int(self.rankings.apart.evidence.by_count[: self.most].argmax()) + 1


@dataclass(frozen=True, eq=False)
class Levels:
    """`apart` asks for the levels in which separate groups come first, from which a count is chosen.

    The private counts here leave out the components that are kept apart, which are `Rankings.joins`.
    """

    backend: Backend
    graph: Graph
    links: Graph | None  # between its components
    mass: Array
    rankings: Rankings
    regrows: bool

    @property
    def tree(self) -> Tree:
        return self.rankings.tree

    def evidence(self, apart: bool) -> Evidence:
        def of(rankings: Rankings) -> Evidence:
            return (rankings.apart if apart else rankings.waiting).evidence

        found = of(self.rankings)
        if self._top is None:
            return found
        top = of(self._top.rankings).by_count[: self._top.most]
        return found._replace(by_count=np.r_[top, np.minimum(found.by_count[len(top) :], top.max())])

    def cut(self, count: int, apart: bool) -> Array:
        beside = count - apart * self.rankings.joins
        top = self._top if beside <= self._leaves // 2 else None
        return self._refined(top if top and beside <= top.most else None, count, apart)

    def _refined(self, top: Top | None, count: int, apart: bool) -> Array:
        """Moves at a lower resolution than the level's own would drain its newest clusters."""
        labels, resolution = (top or self).rankings.cut(count, apart)
        labels = self.backend.take_rows(labels, top.groups) if top else labels
        of_shapes = self.rankings.null.of_shapes
        if of_shapes and count <= FEW_CLUSTERS and self.graph.size < self.rankings.sizes.nodes:
            # On Dask these nodes are groups, whose mass outweighs their edges. They would cross a gap merely
            # to even out the volumes, so only the parts refine such a level, point by point.
            return labels
        return refine(self.backend, self.graph, self.mass, labels, count, of_shapes, resolution)

    @cached_property
    def _leaves(self) -> int:
        """Of the top, or 0 if it is not grown again."""
        if not self.regrows:
            return 0
        size = self.graph.size - self.rankings.joins
        likely = self.rankings.apart.evidence.by_count.argmax() + 1
        leaves = max(FINER * int(likely), 2 * math.isqrt(size))
        return leaves if leaves <= size // 2 else 0

    @cached_property
    def _top(self) -> Top | None:
        """Faint clusters can take several steps to show. So if one step finds none, it is repeated from ever
        coarser levels, down to twice the count that then shows.
        """
        if not (leaves := self._leaves):
            return None
        first = top = self._regrown(None, leaves)
        while first.best == 1 and (leaves := leaves // 2) >= max(FINER, 2 * top.best):
            top = self._regrown(top, leaves)
        return top if top.best > 1 else first

    def _regrown(self, top: Top | None, leaves: int) -> Top:
        backend, count = self.backend, self.rankings.joins + leaves
        groups = backend.group(self._refined(top, count, True), count)
        graph = backend.contract(self.graph, groups)
        if self.links is not None:
            graph = added(backend, graph, backend.contract(self.links, groups))
        mass, points = (backend.group_sums(groups, each) for each in (self.mass, self.rankings.points))
        merges = grow(backend, graph, mass, points, paris=True)
        join_roots(backend, merges)
        return Top(replace(self.rankings, merges=merges, points=points), groups.labels, leaves // 2)
