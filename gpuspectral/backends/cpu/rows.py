"""Reductions along the rows of a sparse matrix, given where each row starts among the values."""

import numpy as np


def sums_of_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's sum, with 0 for an empty row, which `reduceat` alone does not give."""
    result, filled = np.zeros(len(starts) - 1, values.dtype), np.flatnonzero(starts[1:] > starts[:-1])
    result[filled] = np.add.reduceat(values, starts[filled])
    return result


def first_least(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The first entry that holds each row's least value. No row is empty."""
    least = np.minimum.reduceat(values, starts[:-1])
    hits = np.flatnonzero(values == np.repeat(least, np.diff(starts)))
    return hits if len(hits) == len(least) else hits[np.searchsorted(hits, starts[:-1])]
