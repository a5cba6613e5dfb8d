"""k-means across parts: the centres come from a gathered sample, and then each part labels its own nodes."""

import math

import numpy as np

from ...backends.interface import Array, Backend
from ...labels.kmeans import PER_CLUSTER, SAMPLE, kmeans, weighted_sample
from ...settings import Settings
from ..interface import Labelling
from .graph import Part, Parts
from .tasks import Spread, in_order

OVERSAMPLING = 32  # times one device's sample, which places a centre to about 1% of its cluster's width


def assign(parts: Parts, vectors: Spread, k: int, settings: Settings) -> Labelling:
    tasks = parts.halo.tasks
    rows, samples = tasks.unzip(tasks.each(_embed, parts.each, vectors, k=k, settings=settings), 2)

    centres = tasks.collect(tasks.one(_centres, samples, k=k, settings=settings))
    labels, totals = tasks.unzip(tasks.each(_nearest, rows, parts.each, centres=centres), 2)
    volumes, inertia = tasks.total(totals).T
    spread = inertia.sum() / (volumes.sum() if settings.unit_rows else k)
    return Labelling(labels, None, spread, volumes.max() / volumes.min())


def _embed(backend: Backend, part: Part, vectors: Array, k: int, settings: Settings) -> tuple[Array, tuple]:
    """The part's rows of the embedding, and a weighted sample of them.

    The sample's size follows the part's leverage, which sums to k over all the parts.
    """
    rows, lengths = backend.leading_columns(vectors[: part.own], k, settings.unit_rows)
    counts = part.counts[: part.own]
    leverage = lengths * part.mass[: part.own]
    size = math.ceil(OVERSAMPLING * max(SAMPLE / k, PER_CLUSTER) * float(leverage.sum(dtype=float))) + 1
    sample, shares = weighted_sample(backend, rows, counts, leverage, size, settings.seed)
    shares = shares * (float(counts.sum(dtype=float)) / float(shares.sum(dtype=float)))
    return rows, (sample, shares)


def _centres(backend: Backend, samples: Spread, k: int, settings: Settings) -> np.ndarray:
    points, shares = map(backend.xp.concatenate, zip(*in_order(samples), strict=True))
    evenly = backend.xp.ones_like(shares)  # the sample already favours small clusters
    return backend.to_host(kmeans(backend, points, k, shares, evenly, settings.n_init, settings.seed).centres)


def _nearest(backend: Backend, rows: Array, part: Part, centres: np.ndarray) -> tuple[Array, np.ndarray]:
    found = backend.assign(rows, part.mass[: part.own], backend.from_host(centres[None]))
    return found.labels[0], found.totals[0]
