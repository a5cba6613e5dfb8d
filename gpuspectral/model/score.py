"""How well a clustering suits new rows, without their labels.

Modularity (Newman and Girvan, 2004) asks that a row's edges stay in its cluster more than by chance.
In few dimensions any patch of a blob does that, so where there are coordinates it is multiplied by the
silhouette (Rousseeuw, 1987), which asks that a row be much nearer to its own cluster than to the next.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends.interface import Array
from ..membership import table
from ..membership.walks import TINY
from ..neighbours.spaces import PointSpace
from .fitted import Fitted
from .placement import Placement


def terms(state: Fitted) -> Callable[[Any], Array]:
    """A function from new rows to each one's label, share of edges in that cluster, and silhouette."""
    backend, xp, network, found = state.backend, state.backend.xp, state.body.operator.network, state.clusters
    points = table.dense_points(network) if found.n_clusters > 1 else None
    if points is not None:
        sums = table.coordinate_sums(backend, points, network.counts, found.labels, found.n_clusters)
        means = table.means_of(backend, sums, points.dtype)
        squared = table.squared_offsets(backend, points, found.labels, means)[:, None]
        sums = table.coordinate_sums(backend, squared, network.counts, found.labels, found.n_clusters)
        variances, centres = table.means_of(backend, sums, points.dtype)[:, 0], PointSpace(backend, means)

    def silhouettes(rows: Array, labels: Array) -> Array:
        """By the root mean squared distance to a cluster's points, which its mean and variance give."""
        assert network.frame is not None
        rows = network.frame.place_queries(backend, rows, means.dtype)
        own = xp.sqrt(table.squared_offsets(backend, rows, labels, means) + variances[labels])
        nearest, squared = centres.query(rows, 2)
        others = xp.where(nearest == labels[:, None], np.inf, squared + variances[nearest])
        other = xp.sqrt(others.min(axis=1))
        return (other - own) / (xp.maximum(other, own) + TINY)

    def of_rows(data: Any) -> Array:
        placed = Placement(state, state.edges(data))
        labels = placed.labels
        apart = xp.ones(len(labels)) if points is None else silhouettes(data, xp.maximum(labels, 0))
        return xp.column_stack([labels, placed.agreement, apart])

    return of_rows


def total(rows: np.ndarray) -> float:
    """From all the rows' `terms`. A row of noise adds nothing, and a negative silhouette counts as 0."""
    labels, staying, apart = rows[rows[:, 0] >= 0].T
    shares = np.bincount(labels.astype(int)) / len(rows)
    return float((staying.sum() / len(rows) - shares @ shares) * max(apart.sum() / len(rows), 0))
