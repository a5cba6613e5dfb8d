"""Points on their leading principal axes, where those alone can find the neighbours.

Images and many embeddings vary in far fewer directions than they have, and a search's cost grows with its
dimensions. So candidates are found among the projected points, and then ranked by their true distances.
"""

import numpy as np

from ..backends.interface import Array, Backend
from ..points.cloud import unmoved

WIDTHS = (64, 128, 256)  # the counts of axes that are tried; under 64, shortlists cost more than the products
LEAST_SHORTENING = 3  # times fewer columns; less would not pay for the longer shortlists
LEAST_POINTS = 100_000  # with fewer, projecting and ranking again cost about as much as they save
LEAST_KEPT = 0.99  # this share of a sample's true neighbours must be among its candidates
HOPELESS = 0.5  # if so few are kept, four times the width will not keep enough either
AXES_FROM = 8192  # sampled points, from which the axes are computed


def projection(
    backend: Backend, points: Array, sample: Array, truth: np.ndarray, drawn: Array
) -> tuple[Array, int, float]:
    """The points on the fewest axes that find enough true neighbours, or else the points themselves.

    With them come the count of candidates to find, and the share of the true neighbours among that many.
    `truth` lists each point of the `sample` and its nearest others; `drawn` are points to take the axes from.
    """
    (n, d), k = points.shape, truth.shape[1] - 1
    widths = [width for width in WIDTHS if width * LEAST_SHORTENING <= d]
    if n >= LEAST_POINTS and widths and points.dtype == np.float32:
        axes = _principal_axes(backend, backend.take_rows(points, drawn))
        candidates = k + k // 2 + 1
        for width in widths:
            projected = points @ backend.xp.ascontiguousarray(axes[:, -width:])
            found = backend.tile_neighbours(projected, candidates + 1, backend.take_rows(projected, sample))
            kept = (truth[:, 1:, None] == backend.to_host(found.indices)[:, None]).any(axis=2).mean()
            if kept >= LEAST_KEPT:
                return projected, candidates, float(kept)
            if kept < HOPELESS:
                break
    return points, k, 1.0


def _principal_axes(backend: Backend, rows: Array) -> Array:
    """The axes as columns, the leading one last.

    The rows, centred already, are scaled to length 1 so that no outlier dominates.
    """
    rows = unmoved(backend, rows, unit=True).points
    return backend.xp.linalg.eigh(rows.T @ rows)[1]
