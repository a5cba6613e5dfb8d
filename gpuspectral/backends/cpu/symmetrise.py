"""From neighbour lists to a symmetric graph on the CPU."""

import numpy as np

from ..interface import Array, Graph
from .graphs import CpuGraphs
from .slabs import as_matrix, slab
from .threads import row_slices


class CpuSymmetrise(CpuGraphs):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        return self.stacked(self._merged(indices, weights, mutual))

    def _merged(self, indices: Array, weights: Array, mutual: bool) -> list[Graph]:
        """The graph's rows, a slice at a time."""
        n, k = indices.shape
        by_column = as_matrix(Graph(np.arange(n + 1) * k, indices.ravel(), weights.ravel())).tocsc()
        incoming = Graph(by_column.indptr, by_column.indices, by_column.data)

        def merge(rows: slice) -> Graph:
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

        return self.map(merge, row_slices(n, k))
