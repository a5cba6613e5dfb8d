"""From neighbour lists to a symmetric graph on the CPU."""

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph
from .slabs import as_matrix
from .threads import Threads, row_slices


class CpuSymmetrise(Threads):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        n, k = indices.shape
        incoming = as_matrix(Graph(np.arange(n + 1) * k, indices.ravel(), weights.ravel())).T.tocsr()

        def merge(rows: slice) -> csr_array:
            # Weights ride in the low half of their columns' words: sorted rows are merged, not scattered.
            words = indices[rows].astype(np.int64) << 32 | weights[rows].view(np.uint32)
            words.sort(axis=1)
            columns, values = (words >> 32).astype(np.int32), words.astype(np.uint32).view(np.float32)
            ours = as_matrix(Graph(np.arange(len(words) + 1) * k, columns.ravel(), values.ravel()), n)
            starts = incoming.indptr[rows.start : rows.stop + 1]
            entries = slice(starts[0], starts[-1])
            theirs = as_matrix(
                Graph(starts - starts[0], incoming.indices[entries], incoming.data[entries]), n
            )
            both = ours + theirs
            return both.multiply((ours != 0).multiply(theirs != 0)).tocsr() if mutual else both

        slices = row_slices(n, k // 2)
        parts = self.map(merge, slices)
        indptr = np.zeros(n + 1, np.int64)
        np.cumsum(np.concatenate([np.diff(part.indptr) for part in parts]), out=indptr[1:])
        graph = Graph(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))

        def place(at: int) -> None:
            entries = slice(indptr[slices[at].start], indptr[slices[at].stop])
            graph.indices[entries] = parts[at].indices
            np.multiply(parts[at].data, np.float32(0.5), out=graph.weights[entries])

        self.map(place, range(len(parts)))
        return graph
