"""Neighbour search in few dimensions on the CPU, by k-d trees."""

import functools
from collections.abc import Callable

import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from ..interface import Approve, Array, Graph, Neighbours
from ..interface.search import check_neighbour_count
from .rows import stacked
from .threads import row_slices

LEAF_SIZE = 24

_scipy_tree = functools.partial(cKDTree, leafsize=LEAF_SIZE, balanced_tree=False)


class KdTrees:
    """A `Search` by two k-d trees, each built when first needed. `run` maps a function in threads."""

    def __init__(self, run: Callable, points: np.ndarray) -> None:
        self._run, self._points = run, points

    @functools.cached_property
    def _for_neighbours(self) -> KDTree:
        """pykdtree works in the points' own type, and takes little over half of SciPy's time."""
        return KDTree(self._points, LEAF_SIZE)

    @functools.cached_property
    def _for_radius(self) -> cKDTree:
        return _scipy_tree(self._points)

    def nearest(self, k: int, queries: Array | None = None) -> Neighbours:
        check_neighbour_count(k, len(self._points), queries is None)
        points, tree = self._points, self._for_neighbours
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

        self._run(work, row_slices(len(asked), 2 * k))
        return result

    def within(self, squared_radius: float, approve: Approve, queries: Array | None = None) -> Graph:
        points, tree, dtype = self._points, self._for_radius, self._points.dtype
        asked = points if queries is None else queries
        radius, slices = np.sqrt(squared_radius), row_slices(len(asked), 256)
        counts = self._run(lambda rows: _scipy_tree(asked[rows]).count_neighbors(tree, radius), slices)
        approve(int(sum(counts)) - len(points) * (queries is None))

        def work(rows: slice) -> Graph:
            pairs = _scipy_tree(asked[rows]).sparse_distance_matrix(tree, radius, output_type="ndarray")
            order = np.argsort(pairs["i"] * len(points) + pairs["j"])
            if queries is None:
                order = order[(pairs["i"] + rows.start != pairs["j"])[order]]
            indptr = pairs["i"][order].searchsorted(np.arange(rows.stop - rows.start + 1))
            return Graph(indptr, pairs["j"][order].astype(np.int32), (pairs["v"][order] ** 2).astype(dtype))

        return stacked(self._run(work, slices))
