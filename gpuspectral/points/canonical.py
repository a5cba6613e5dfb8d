"""Nodes that depend only on which points there are, and not on the rows' order or repeats.

Then a whole `sample_weight` gives the very bits that copies give, as scikit-learn's checks demand. Only
inputs no larger than the frame's sample are treated so, since that much visits the host in any case. On
larger ones, and on sparse rows, the two differ by rounding.
"""

import numpy as np

from ..backends.interface import Array, Backend, SparseRows
from ..backends.interface.points import TREE_DIMENSIONS
from .cloud import SAMPLE, Cloud


def distinct_rows(backend: Backend, rows: Array, sample_weight: Array | None) -> Array:
    """The rows to choose the frame from."""
    if len(rows) > SAMPLE or isinstance(rows, SparseRows):
        return rows
    host = backend.to_host(rows)
    host = host if sample_weight is None else host[backend.to_host(sample_weight) > 0]
    host = host[_by_bytes(host)]
    return backend.from_host(host[np.r_[True, (host[1:] != host[:-1]).any(axis=1)]])


def in_order(backend: Backend, cloud: Cloud) -> Cloud:
    """Points of few dimensions are in the order of their places already."""
    if len(cloud.node_of_row) > SAMPLE or cloud.points.shape[1] <= TREE_DIMENSIONS:
        return cloud
    if isinstance(cloud.points, SparseRows):
        return cloud
    return cloud.reordered(backend, backend.from_host(_by_bytes(backend.to_host(cloud.points))))


def _by_bytes(rows: np.ndarray) -> np.ndarray:
    return np.array(sorted(range(len(rows)), key=lambda row: rows[row].tobytes()), np.int32)
