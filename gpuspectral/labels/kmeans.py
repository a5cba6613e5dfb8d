"""k-means: restarts side by side on a sample, and then the best of them on every point (Lloyd, 1982)."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.centres import SETTLED
from ..points.cloud import FLOAT32_REACH, choose_frame, make_cloud
from ..settings import Settings

SAMPLE = 2048  # points at least, and PER_CLUSTER for each cluster: enough to rank the restarts
PER_CLUSTER = 32
MAX_STEPS = 300


class Partition(NamedTuple):
    labels: Array  # (n,) int32, every one of 0 … k − 1 in use
    centres: Array  # (k, d)
    inertia: float


def kmeans(
    backend: Backend,
    points: Array,
    k: int,
    weights: Array | None = None,
    importance: Array | None = None,
    restarts: int = 10,
    seed: int = 0,
) -> Partition:
    """`importance` should give a small cluster its fair share of the sample."""
    rng, size = np.random.default_rng(seed), max(SAMPLE, PER_CLUSTER * k)
    sample, shares = weighted_sample(backend, points, weights, importance, size, rng)
    centres = backend.seed_centres(sample, shares, rng.random((restarts, k, 2 + int(math.log(k)))))
    _, tried = backend.lloyd(sample, shares, centres, MAX_STEPS)
    inertia = tried.totals[..., 1].sum(axis=1)
    best = int(np.argmax(inertia <= inertia.min() * (1 + SETTLED)))  # rounding must not decide between equals
    return refine(backend, points, tried.means[best], weights)


def refine(backend: Backend, points: Array, centres: Array, weights: Array | None = None) -> Partition:
    """Lloyd's algorithm from given centres. An empty cluster restarts at the point that is served worst."""
    k = len(centres)
    for _ in range(k):
        (used,), found = backend.lloyd(points, weights, centres[None], MAX_STEPS)
        empty, inertia = np.flatnonzero(found.totals[0, :, 0] == 0), float(found.totals[0, :, 1].sum())
        if len(empty) == 0 or inertia == 0:
            break
        centres = found.means[0]
        centres[int(empty[0])] = points[int(found.squared[0].argmax())]
    labels = fill_empty(backend, found.labels[0], k, found.squared[0]) if len(empty) else found.labels[0]
    return Partition(labels, used, inertia)


def fill_empty(backend: Backend, labels: Array, k: int, misfit: Array) -> Array:
    """Give each unused label the worst-fitting point of the largest cluster, so that there are exactly k."""
    sizes = backend.to_host(backend.xp.bincount(labels, minlength=k))
    for label in np.flatnonzero(sizes == 0):
        largest = int(sizes.argmax())
        labels[int(backend.xp.where(labels == largest, misfit, -np.inf).argmax())] = label
        sizes[largest], sizes[label] = sizes[largest] - 1, 1
    return labels


def weighted_sample(
    backend: Backend, points: Array, weights: Array, importance: Array, size: int, seed: Any
) -> tuple[Array, Array]:
    """A stratified sample, and weights that make its inertia stand for the whole's.

    Half of it goes by weight. By importance alone, a large cluster has too few points to rank the restarts.
    """
    xp, n = backend.xp, len(points)
    weights = xp.ones(n, np.float32) if weights is None else weights
    if n <= size:
        return points, weights
    draws = (np.arange(size) + np.random.default_rng(seed).random(size)) / size
    rows, shares = backend.sample_rows(weights, weights if importance is None else importance, draws)
    return backend.take_rows(points, rows), shares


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
