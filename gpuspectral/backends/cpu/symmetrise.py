"""From neighbour lists to a symmetric graph on the CPU."""

from functools import partial

import numpy as np

from ..interface import Array, Graph
from .graphs import CpuGraphs
from .rows import stacked
from .slabs import as_matrix, slab
from .threads import row_slices


class CpuSymmetrise(CpuGraphs):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        n, k = indices.shape
        by_column = as_matrix(Graph(np.arange(n + 1) * k, indices.ravel(), weights.ravel())).tocsc()
        incoming = Graph(by_column.indptr, by_column.indices, by_column.data)

        def merge(incoming: Graph, rows: slice) -> Graph:
            # SciPy adds sorted rows faster. Packing each weight below its column sorts both at once.
            words = indices[rows].astype(np.int64) << 32 | weights[rows].view(np.uint32)
            words.sort(axis=1)
            columns, values = (words >> 32).astype(np.int32), words.astype(np.uint32).view(np.float32)
            ours = as_matrix(Graph(np.arange(len(words) + 1) * k, columns.ravel(), values.ravel()), n)
            theirs = slab(incoming, rows, n)
            both = ours + theirs
            if mutual:
                both = both.multiply((ours != 0).multiply(theirs != 0)).tocsr()
            return Graph(both.indptr, both.indices.copy(), both.data / 2)  # without SciPy's spare room

        parts = self.map(partial(merge, incoming), row_slices(n, k))
        del by_column, incoming  # to make room for the whole graph
        return stacked(parts)
