"""From neighbour lists to a symmetric graph on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph
from .launch import kernels

HUB = 1024  # one-way edges into a node; past this, sorting them is quicker than counting each one's place


class CudaSymmetrise:
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        (n, k), module = indices.shape, kernels("symmetrise")
        indices = indices.copy() if indices.data.ptr % 16 else indices  # it is read 16 bytes at a time
        reverse, counts = cupy.empty((n, k), np.uint8), cupy.zeros(n + 2, np.int64)
        module.find_reverse.over(n * k, indices, n, k, mutual, HUB, reverse, counts)
        offsets = cupy.cumsum(counts)
        total, total_and_hubs = offsets[-2:].tolist()
        extras = cupy.empty(0 if mutual else total, np.uint64)
        if len(extras):
            module.list_extras.over(n * k, indices, reverse, n, k, offsets, counts, extras)
            if total_and_hubs > total:
                extras.sort()
        entries = total if mutual else n * k + total
        graph = Graph(counts[:-1], cupy.empty(entries, np.int32), cupy.empty(entries, weights.dtype))
        lists = indices, weights, reverse, n, k, mutual, HUB, offsets, extras, len(extras)
        module.place_entries.over(n * k + len(extras) + 1, *lists, *graph.arrays)
        return graph
