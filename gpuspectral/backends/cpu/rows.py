"""Reductions along the rows of a sparse matrix, given where each row starts among the values."""

import numpy as np

from ..interface import Graph


def sums_of_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's sum, with 0 for an empty row, which `reduceat` alone does not give."""
    result, filled = np.zeros(len(starts) - 1, values.dtype), np.flatnonzero(starts[1:] > starts[:-1])
    result[filled] = np.add.reduceat(values, starts[filled])
    return result


def best_entries(rows: Graph, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have entries, and in each the entry of highest score; of equals, the lowest column's."""
    lengths = rows.indptr[1:] - rows.indptr[:-1]
    filled = lengths.nonzero()[0]
    starts = rows.indptr[filled]
    hits = (scores == np.maximum.reduceat(scores, starts).repeat(lengths[filled])).nonzero()[0]
    if len(hits) > len(filled):
        keys = rows.indices[hits].astype(np.int64) << 32 | np.arange(len(hits))
        hits = hits[np.minimum.reduceat(keys, hits.searchsorted(starts)) & 0xFFFFFFFF]
    return filled, hits
