"""Blocks of distances in full on CUDA."""

from typing import Any

import cupy
import numpy as np

from ..interface import Array, Graph, Neighbours
from ..interface.distances import PRODUCT_NOISE
from .launch import THREADS, WARP, kernels

SPAN = 4096  # as in kernels/sparse_distances.cu


class CudaDistances:
    def least_in_rows(self, squared: Array, k: int, own: int | None = None) -> Neighbours:
        rows, n = squared.shape
        found = Neighbours(cupy.empty((rows, k), np.int32), cupy.empty((rows, k), squared.dtype))
        kernels("selection", Real=squared.dtype).least_in_rows.over(
            rows * WARP, cupy.ascontiguousarray(squared), rows, n, k, -1 if own is None else own, *found
        )
        return found

    def sparse_index(self, by_column: Graph, norms: Array) -> Any:
        return by_column, norms

    def sparse_distances(self, index: Any, queries: Graph, norms: Array) -> Array:
        by_column, point_norms = index
        n, dtype = len(point_norms), queries.weights.dtype
        squared = cupy.empty((queries.size, n), dtype)
        asked = queries.indptr, queries.indices, queries.weights, norms, queries.size
        listed = by_column.indptr, by_column.indices, by_column.weights, point_norms, n
        kernels("sparse_distances", Real=dtype).sparse_distances(
            queries.size * -(-n // SPAN), THREADS, *asked, *listed, PRODUCT_NOISE, squared
        )
        return squared
