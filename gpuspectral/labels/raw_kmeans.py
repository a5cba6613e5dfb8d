"""k-means of the caller's own rows, in their order and unit."""

import numpy as np

from ..backends.interface import Array, Backend
from ..points.cloud import FLOAT32_REACH, choose_frame, make_cloud
from ..settings import Settings
from .kmeans import kmeans


def kmeans_of_rows(
    backend: Backend, rows: Array, k: int, weights: Array | None, settings: Settings
) -> tuple[Array, Array, float]:
    """The centres, the labels and the inertia."""
    xp, frame = backend.xp, choose_frame(backend, rows, cosine=False)
    cloud = make_cloud(backend, rows, frame, np.float32, weights, collapse=True)
    counts = xp.ones(len(cloud.points), np.float32) if cloud.counts is None else cloud.counts
    if k > (distinct := backend.count(counts > 0)):
        raise ValueError(f"n_clusters={k} needs at least as many distinct points, got {distinct}")
    if cloud.points.dtype != np.float32:
        raise ValueError(f"X has a row over {FLOAT32_REACH:g} times as far out as a typical one; remove it")
    # Half of the sample goes by distance from the middle, so that a small far cluster is not missed.
    far = cloud.reach.astype(float) ** 2
    importance = (counts * (far / mean if (mean := float(far.mean())) else 1)).astype(np.float32)
    found = kmeans(backend, cloud.points, k, counts, importance, settings.n_init, settings.seed)
    centres = found.centres.astype(float) / frame.scale + backend.from_host(frame.centre)
    labels = backend.take_rows(found.labels, cloud.node_of_row)
    return centres.astype(rows.dtype), labels, found.inertia / frame.scale / frame.scale
