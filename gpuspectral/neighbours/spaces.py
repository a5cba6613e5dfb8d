"""Things that have distances: points, or a matrix of distances. Graphs are built on either."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backends.interface import Approve, Array, Backend, Graph, Neighbours, SparseRows
from ..backends.interface.points import TREE_DIMENSIONS
from ..backends.interface.search import Search
from ..points.order import inverse, spatial_order
from ..points.rows import as_sparse, take
from .approximate import approximate_neighbours, worthwhile
from .sparse import SparseSearch

FEW_QUERIES = 1024  # so few queries lie too far apart to share work, and are not worth sorting
PROBED_SIZE = 20_000  # points; from here, counting a radius graph that cannot fit would take long
PROBES = 256  # points whose pairs within the radius foretell the graph's size


@dataclass(frozen=True)
class PointSpace:
    backend: Backend
    points: Array  # standardised: in Morton order if of few dimensions, and SparseRows if wide
    search: str = "auto"  # or "exact", or "approximate"
    seed: int = 0

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def dimensions(self) -> int:
        return self.points.shape[1]

    def subset(self, nodes: Array) -> "PointSpace":
        return replace(self, points=take(self.backend, self.points, nodes))

    def neighbours(self, k: int) -> tuple[Neighbours, float | None]:
        """Each node's k nearest others, and the measured recall if the search was approximate."""
        if not isinstance(self.points, SparseRows) and self.dimensions > TREE_DIMENSIONS:
            wanted = self.search == "auto" and worthwhile(self.backend, *self.points.shape)
            if wanted or self.search == "approximate":
                return approximate_neighbours(self.backend, self.points, k, self.seed)
        return replace(self)._search.nearest(k), None  # a copy's index is not kept, which saves memory

    def query(self, queries: Array, k: int) -> Neighbours:
        """The exact k nearest nodes to other points, which may come in any order."""
        backend = self.backend
        if not self._by_tree or len(queries) <= FEW_QUERIES:
            return self._search.nearest(k, queries)
        order = spatial_order(backend, queries)
        found = self._search.nearest(k, backend.take_rows(queries, order))
        back = inverse(backend, order)
        return Neighbours(*(backend.take_rows(part, back) for part in found))

    def nearest(self, among: Array, nodes: Array) -> Array:
        """For each of `nodes`, the position in `among` of the nearest one."""
        return self.subset(among).query(take(self.backend, self.points, nodes), 1).indices.ravel()

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        backend = self.backend
        # A sample goes first, so that a graph which cannot fit is refused at once.
        if queries is None and self.size > PROBED_SIZE:
            probes = np.sort(np.random.default_rng(0).integers(self.size, size=PROBES, dtype=np.int32))
            scale = self.size // PROBES // 2  # half of the estimate, so that chance refuses nothing that fits
            sample = take(backend, self.points, backend.from_host(probes))
            self.within(squared_radius, lambda entries: approve(entries * scale), sample)
        return self._search.within(squared_radius, approve, queries)

    @property
    def _by_tree(self) -> bool:
        return not isinstance(self.points, SparseRows) and self.dimensions <= TREE_DIMENSIONS

    @cached_property
    def _search(self) -> Search:
        if isinstance(self.points, SparseRows):
            return SparseSearch(self.backend, self.points)
        return (self.backend.tree_search if self._by_tree else self.backend.tile_search)(self.points)


@dataclass(frozen=True)
class DistanceSpace:
    backend: Backend
    squared: Array  # (n, n), symmetric, with an infinite diagonal
    dimensions: None = None

    @property
    def size(self) -> int:
        return len(self.squared)

    def subset(self, nodes: Array) -> "DistanceSpace":
        return replace(self, squared=self.squared[nodes[:, None], nodes])

    def neighbours(self, k: int) -> tuple[Neighbours, None]:
        return self.backend.least_in_rows(self.squared, k), None

    def nearest(self, among: Array, nodes: Array) -> Array:
        return self.squared[nodes[:, None], among].argmin(axis=1).astype(np.int32)

    def within(self, squared_radius: float, approve: Approve) -> Graph:
        near = self.squared <= min(squared_radius, float(np.finfo(self.squared.dtype).max))
        approve(self.backend.count(near))
        return as_sparse(self.backend, near).matrix.with_weights(self.squared[near])


Space = PointSpace | DistanceSpace
