"""k-means across parts: the restarts on a gathered sample, then Lloyd's steps with the points in place."""

import math

import numpy as np

from ...backends.interface import Array, Backend
from ...backends.interface.centres import Step
from ...labels.kmeans import PER_CLUSTER, SAMPLE, kmeans, lloyd, weighted_sample
from ...settings import Settings
from ..interface import Labelling
from .graph import Part, Parts
from .tasks import Spread, in_order

OVERSAMPLING = 8  # the sample is this many times one device's: a step on it saves a step on every part


def assign(parts: Parts, vectors: Spread, k: int, settings: Settings) -> Labelling:
    tasks = parts.halo.tasks
    steps: list[Step] = []
    rows, samples = tasks.unzip(tasks.each(_embed, parts.each, vectors, k=k, settings=settings), 2)

    def advance(centres: np.ndarray) -> Step:
        sums = tasks.total(tasks.each(_sums, rows, centres=centres))
        totals = sums[..., -2:]
        if totals[..., 0].all() or not steps:  # a step that empties a cluster is refused, which ends the loop
            steps.append(Step(centres, (sums[..., :-2] / totals[..., :1]).astype(np.float32), totals))
        return steps[-1]

    found = lloyd(advance, tasks.collect(tasks.one(_restarts, samples, k=k, settings=settings))[None])
    labels, totals = tasks.unzip(tasks.each(_nearest, rows, parts.each, centres=found.centres), 2)
    volumes, inertia = tasks.total(totals).T
    spread = inertia.sum() / (volumes.sum() if settings.unit_rows else k)
    return Labelling(labels, None, spread, volumes.max() / volumes.min())


def _embed(backend: Backend, part: Part, vectors: Array, k: int, settings: Settings) -> tuple[tuple, tuple]:
    """The part's rows of the embedding with their counts, and a weighted sample of them.

    The sample's size follows the part's leverage, which sums to k over all the parts.
    """
    rows, lengths = backend.leading_columns(vectors[: part.own], k, settings.unit_rows)
    counts = part.counts[: part.own]
    leverage = lengths * part.mass[: part.own]
    size = math.ceil(OVERSAMPLING * max(SAMPLE / k, PER_CLUSTER) * float(leverage.sum(dtype=float))) + 1
    rng = np.random.default_rng(settings.seed)
    sample, shares = weighted_sample(backend, rows, counts, leverage, size, rng)
    shares = shares * (float(counts.sum(dtype=float)) / float(shares.sum(dtype=float)))
    return (rows, counts), (sample, shares)


def _restarts(backend: Backend, samples: Spread, k: int, settings: Settings) -> np.ndarray:
    points, shares = map(backend.xp.concatenate, zip(*in_order(samples), strict=True))
    evenly = backend.xp.ones_like(shares)  # the sample already favours small clusters
    return backend.to_host(kmeans(backend, points, k, shares, evenly, settings.n_init, settings.seed).centres)


def _sums(backend: Backend, rows: tuple[Array, Array], centres: np.ndarray) -> np.ndarray:
    """For each centre: the sum of its points, their weight, and their inertia."""
    means, totals = map(backend.to_host, backend.assign(*rows, backend.from_host(centres))[2:])
    return np.concatenate([means * totals[..., :1], totals], axis=-1)


def _nearest(backend: Backend, rows: tuple, part: Part, centres: np.ndarray) -> tuple[Array, np.ndarray]:
    found = backend.assign(rows[0], part.mass[: part.own], backend.from_host(centres))
    return found.labels[0], backend.to_host(found.totals[0])
