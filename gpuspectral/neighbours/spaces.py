"""Things that have distances: points, or a matrix of distances. Graphs and repairs are built on either."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..backends.interface import Approve, Array, Backend, Graph, Neighbours
from ..backends.interface.points import TREE_DIMENSIONS
from ..points.order import inverse, spatial_order
from .approximate import approximate_neighbours, worthwhile

SORTED_VALUES = 1 << 24  # of a distance matrix at a time


class Space(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def dimensions(self) -> int | None: ...

    def subset(self, nodes: Array) -> "Space": ...

    def neighbours(self, k: int) -> tuple[Neighbours, float | None]:
        """Each node's k nearest others, and the measured recall if the search was approximate."""

    def nearest(self, among: Array, nodes: Array) -> Array:
        """For each of `nodes`, the position in `among` of the nearest one."""

    def within(self, squared_radius: float, approve: Approve) -> Graph: ...


@dataclass(frozen=True)
class PointSpace:
    backend: Backend
    points: Array  # standardised; in Morton order if they have few dimensions
    search: str = "auto"  # or "exact", or "approximate"
    seed: int = 0

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def dimensions(self) -> int:
        return self.points.shape[1]

    def subset(self, nodes: Array) -> "PointSpace":
        return replace(self, points=self.backend.take_rows(self.points, nodes))

    def neighbours(self, k: int) -> tuple[Neighbours, float | None]:
        backend = self.backend
        if self.dimensions <= TREE_DIMENSIONS:
            return backend.tree_neighbours(self.points, k), None
        if self.search == "approximate" or (
            self.search == "auto" and worthwhile(backend, *self.points.shape)
        ):
            return approximate_neighbours(backend, self.points, k, self.seed)
        return backend.tile_neighbours(self.points, k), None

    def query(self, queries: Array, k: int) -> Neighbours:
        """The exact k nearest nodes to other points, which may come in any order."""
        backend = self.backend
        if self.dimensions > TREE_DIMENSIONS:
            return backend.tile_neighbours(self.points, k, queries)
        order = spatial_order(backend, queries)
        found = backend.tree_neighbours(self.points, k, backend.take_rows(queries, order))
        back = inverse(backend, order)
        return Neighbours(backend.take_rows(found.indices, back), backend.take_rows(found.squared, back))

    def nearest(self, among: Array, nodes: Array) -> Array:
        backend = self.backend  # nodes that ascend are in Morton order already
        search = backend.tree_neighbours if self.dimensions <= TREE_DIMENSIONS else backend.tile_neighbours
        return search(self.subset(among).points, 1, backend.take_rows(self.points, nodes)).indices.ravel()

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        search = self.backend.tree_within if self.dimensions <= TREE_DIMENSIONS else self.backend.tile_within
        return search(self.points, squared_radius, approve, queries)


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
        return least_in_rows(self.backend, self.squared, k), None

    def nearest(self, among: Array, nodes: Array) -> Array:
        return self.squared[nodes[:, None], among].argmin(axis=1).astype(np.int32)

    def within(self, squared_radius: float, approve: Approve) -> Graph:
        xp = self.backend.xp
        near = self.squared <= min(squared_radius, float(np.finfo(self.squared.dtype).max))
        approve(self.backend.count(near))
        rows, columns = (part.astype(np.int32) for part in xp.nonzero(near))
        return self.backend.assemble(rows, columns, self.squared[rows, columns], self.size)


def least_in_rows(backend: Backend, squared: Array, k: int) -> Neighbours:
    xp, step = backend.xp, max(1, SORTED_VALUES // squared.shape[1])
    blocks = (squared[start : start + step] for start in range(0, len(squared), step))
    indices = xp.concatenate(
        [xp.argsort(block, axis=1, kind="stable")[:, :k].astype(np.int32) for block in blocks]
    )
    return Neighbours(indices, xp.take_along_axis(squared, indices, axis=1))
