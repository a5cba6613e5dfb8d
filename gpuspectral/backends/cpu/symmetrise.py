"""From neighbour lists to a symmetric graph on the CPU."""

import numpy as np

from ..interface import Array, Graph
from .slabs import as_matrix
from .threads import Threads, row_slices


class CpuSymmetrise(Threads):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        slices = row_slices(len(indices), indices.shape[1])
        parts = self._merged(indices, weights, mutual, slices)
        indptr = np.zeros(len(indices) + 1, np.int64)
        np.cumsum(np.concatenate([np.diff(part.indptr) for part in parts]), out=indptr[1:])
        graph = Graph(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))

        def place(at: int) -> None:
            entries = slice(indptr[slices[at].start], indptr[slices[at].stop])
            graph.indices[entries], graph.weights[entries] = parts[at].indices, parts[at].weights

        self.map(place, range(len(parts)))
        return graph

    def _merged(self, indices: Array, weights: Array, mutual: bool, slices: list[slice]) -> list[Graph]:
        """The graph's rows, a slice at a time."""
        n, k = indices.shape
        incoming = as_matrix(Graph(np.arange(n + 1) * k, indices.ravel(), weights.ravel())).T.tocsr()

        def merge(rows: slice) -> Graph:
            # Weights ride in the low half of their columns' words: sorted rows are merged, not scattered.
            words = indices[rows].astype(np.int64) << 32 | weights[rows].view(np.uint32)
            words.sort(axis=1)
            columns, values = (words >> 32).astype(np.int32), words.astype(np.uint32).view(np.float32)
            ours = as_matrix(Graph(np.arange(len(words) + 1) * k, columns.ravel(), values.ravel()), n)
            theirs = incoming[rows]
            both = ours + theirs
            if mutual:
                both = both.multiply((ours != 0).multiply(theirs != 0)).tocsr()
            return Graph(both.indptr, both.indices.copy(), both.data / 2)  # without SciPy's spare room

        return self.map(merge, slices)
