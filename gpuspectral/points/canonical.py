"""Nodes that depend only on which points there are, and not on the rows' order or repeats.

An integer `sample_weight` then gives the same bits as repeated rows, as scikit-learn's checks demand. This is
done only for inputs no larger than the frame's sample, since that much is copied to the host in any case. On
larger ones, and on sparse rows, the two differ by rounding.
"""

import numpy as np

from ..backends.interface import Array, Backend, SparseRows
from .cloud import SAMPLE


def distinct_rows(backend: Backend, rows: Array, sample_weight: Array | None) -> Array:
    """The rows to choose the frame from: of a small input, the distinct ones with any weight, sorted."""
    if len(rows) > SAMPLE or isinstance(rows, SparseRows):
        return rows
    host = backend.to_host(rows)
    host = host if sample_weight is None else host[backend.to_host(sample_weight) > 0]
    host = host[_by_bytes(host)]
    return backend.from_host(host[np.r_[True, (host[1:] != host[:-1]).any(axis=1)]])


def _by_bytes(rows: np.ndarray) -> np.ndarray:
    return np.array(sorted(range(len(rows)), key=lambda row: rows[row].tobytes()), np.int32)
