"""Squared distances on the CPU: for a tile of pairs by one matrix product, and for chosen pairs exactly."""

import numpy as np

from .threads import SLICE_VALUES

EXTRA_TERMS = 8  # added to the dimensions in the error bound, for rounding in the casts and the norms


def product_error(dimensions: int, dtype: type) -> float:
    """The error of |x|² + |y|² − 2 x·y is at most this times |x|² + |y|², in any order of summation."""
    return 1.5 * (dimensions + EXTRA_TERMS) * float(np.finfo(dtype).eps)


def as_columns(points: np.ndarray, dtype: type, lowered: bool = True) -> np.ndarray:
    """Each y as (y, 1, |y|²), so that ``as_rows(x) @ y.T`` holds squared distances.

    When `lowered`, they are lower bounds: the norms are lowered by the error, and coordinates are clamped
    against overflow, which never lengthens a distance.
    """
    count, dimensions = points.shape
    lifted = np.empty((count, dimensions + 2), dtype)
    coordinates = lifted[:, :-2]
    largest = np.sqrt(np.finfo(dtype).max / (8 * dimensions)) if lowered else np.inf
    np.clip(points, -largest, largest, out=coordinates, casting="same_kind")
    lifted[:, -2] = 1
    lifted[:, -1] = np.einsum("ij,ij->i", coordinates, coordinates)
    if lowered:
        lifted[:, -1] *= 1 - product_error(dimensions, dtype)
    return lifted


def as_rows(columns: np.ndarray) -> np.ndarray:
    """Each (x, 1, |x|²) as (−2x, |x|², 1)."""
    lifted = -2 * columns
    lifted[:, -2], lifted[:, -1] = columns[:, -1], 1
    return lifted


def subtracted(queries: np.ndarray, rows: np.ndarray, points: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The squared distances from query rows[i] to the point, or the points, at columns[i]."""
    squared = np.empty(columns.shape, points.dtype)
    lists, out = (columns, squared) if columns.ndim == 2 else (columns[:, None], squared[:, None])
    step = max(1, SLICE_VALUES // (lists.shape[1] * points.shape[1]))
    with np.errstate(over="ignore"):
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            away = points.take(lists[part], axis=0)
            away -= queries.take(rows[part], axis=0)[:, None]
            np.einsum("ijk,ijk->ij", away, away, out=out[part])
    return squared


def pairs_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat positions, rows and columns of a mask's entries: several times faster than ``nonzero``."""
    flat = np.flatnonzero(mask)
    rows = flat // mask.shape[1]
    return flat, rows, flat - rows * mask.shape[1]
