"""From eigenvectors to labels, by the method that the settings name."""

import math

import numpy as np

from ..backends.interface import Array, Backend
from ..eigen.pencil import Spectrum
from ..graph.network import Network
from ..settings import Settings
from .kmeans import kmeans
from .rotation import cluster_qr, discretize


def assign(
    backend: Backend, network: Network, mass: Array, spectrum: Spectrum, k: int, settings: Settings
) -> tuple[Array, Array | None, float, float]:
    """The labels and the centres, with the spread and the unevenness of `operators.interface.Labelling`."""
    columns, unknown = min(settings.columns(k), len(spectrum.values)), (math.inf, math.inf)
    rows, lengths = backend.leading_columns(spectrum.vectors, columns, settings.unit_rows)
    if settings.assign_labels == "discretize":
        return *discretize(backend, rows, k, network.counts, settings.seed), *unknown
    if settings.assign_labels == "cluster_qr":
        return *cluster_qr(backend, spectrum.vectors[:, :columns], k), *unknown
    xp, weights = backend.xp, network.counts
    if network.space is None:  # a node that no eigenvector reaches pulls no centre, and joins the largest
        weights = (lengths > 0).astype(np.float32) * (1 if weights is None else weights)
    leverage = lengths * mass  # sums to 1 over a cluster
    labels, centres, _ = kmeans(backend, rows, k, weights, leverage, settings.n_init, settings.seed)
    volumes, inertia = backend.assign(rows, mass, centres[None]).totals[0].T
    if network.space is None and volumes.min() > 0:
        labels = xp.where(lengths > 0, labels, np.int32(int(xp.bincount(labels, weights).argmax())))
    # Rows that were not scaled to length 1 have a mean squared length of `columns` over the whole volume.
    spread = inertia.sum() / (volumes.sum() if settings.unit_rows else columns)
    return labels, centres, spread, volumes.max() / volumes.min() if volumes.min() > 0 else math.inf
