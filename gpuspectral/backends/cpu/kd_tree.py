"""Neighbour search in few dimensions on the CPU, by k-d trees."""

import functools
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from ..interface import Approve, Array, Graph, Neighbours
from ..interface.tiles import check_neighbour_count
from .threads import Threads, row_slices

LEAF_SIZE = 24


class Trees:
    """The two k-d trees of some points. Each is built when it is first needed."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points

    @functools.cached_property
    def for_neighbours(self) -> KDTree:
        """pykdtree works in the points' own type, and takes little over half of SciPy's time."""
        return KDTree(self._points, LEAF_SIZE)

    @functools.cached_property
    def for_radius(self) -> cKDTree:
        return cKDTree(self._points, LEAF_SIZE, balanced_tree=False)


class CpuKdTree(Threads):
    def tree_index(self, points: Array) -> Any:
        return Trees(points)

    def tree_neighbours(
        self, points: Array, k: int, queries: Array | None = None, index: Any = None
    ) -> Neighbours:
        check_neighbour_count(k, len(points), queries is None)
        tree = (index or Trees(points)).for_neighbours
        asked = points if queries is None else queries
        result = Neighbours(np.empty((len(asked), k), np.int32), np.empty((len(asked), k), points.dtype))
        width = k + (queries is None)

        def work(rows: slice) -> None:
            found = tree.query(np.ascontiguousarray(asked[rows], points.dtype), width, sqr_dists=True)
            squared, indices = (part.reshape(-1, width) for part in found)
            if queries is None:
                # The first column is dropped. Where it holds a copy of the point, that copy takes the point's
                # place.
                own = np.arange(rows.start, rows.stop)
                tied = np.flatnonzero(indices[:, 0] != own)
                indices[tied] = np.where(indices[tied] == own[tied, None], indices[tied, :1], indices[tied])
            result.indices[rows], result.squared[rows] = indices[:, -k:], squared[:, -k:]

        self.map(work, row_slices(len(asked), 2 * k))
        return result

    def tree_within(
        self,
        points: Array,
        squared_radius: float,
        approve: Approve,
        queries: Array | None = None,
        index: Any = None,
    ) -> Graph:
        tree = (index or Trees(points)).for_radius
        asked = points if queries is None else queries
        radius, slices = np.sqrt(squared_radius), row_slices(len(asked), 256)
        counts = self.map(lambda rows: Trees(asked[rows]).for_radius.count_neighbors(tree, radius), slices)
        approve(int(sum(counts)) - len(points) * (queries is None))

        def work(rows: slice) -> tuple[np.ndarray, ...]:
            pairs = Trees(asked[rows]).for_radius.sparse_distance_matrix(tree, radius, output_type="ndarray")
            order = np.argsort(pairs["i"] * len(points) + pairs["j"])
            if queries is None:
                order = order[(pairs["i"] + rows.start != pairs["j"])[order]]
            lengths = np.bincount(pairs["i"][order], minlength=rows.stop - rows.start)
            return lengths, pairs["j"][order].astype(np.int32), (pairs["v"][order] ** 2).astype(points.dtype)

        lengths, indices, squared = map(np.concatenate, zip(*self.map(work, slices), strict=True))
        return Graph(np.r_[0, np.cumsum(lengths)], indices, squared)
