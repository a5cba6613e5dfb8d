"""k-means across parts: the restarts on a gathered sample, then Lloyd's steps with the points in place."""

import math

import numpy as np

from ..backends.interface import Array, Backend
from ..labels.kmeans import MAX_STEPS, PER_CLUSTER, SAMPLE, SETTLED, kmeans, weighted_sample
from ..labels.membership import TIGHT, cuts_less, fair_centres
from ..settings import Settings
from ..sparse.scores import cuts_and_masses
from .borders import Border, across, all_sides
from .graph import Nodes, Parts
from .levels import Finest, Slab
from .tasks import Spread, Tasks, in_order

OVERSAMPLING = 8  # times the restarts' sample; each step on it saves a step on every part


def assign(tasks: Tasks, vectors: Spread, finest: Finest, parts: Parts, k: int, settings: Settings) -> Spread:
    embedded = tasks.each(_embed, vectors, finest.masses, parts.nodes, k=k, unit_rows=settings.unit_rows)
    rows, leverage, heights = tasks.unzip(embedded, 3)
    del embedded
    size = OVERSAMPLING * max(SAMPLE, PER_CLUSTER * k)
    samples = tasks.each(_sample, rows, leverage, per_unit=size / k, seed=settings.seed)
    centres = tasks.collect(tasks.one(_restarts, samples, k=k, restarts=settings.n_init, seed=settings.seed))
    used, inertia = centres, np.inf
    for _ in range(MAX_STEPS):
        sums = _sums(tasks, rows, centres)
        weight, before, inertia = sums[:, -2:-1], inertia, sums[:, -1].sum()
        if not weight.all():  # the sample's centres all have points, so there are earlier ones that do
            break
        used, centres = centres, (sums[:, :-2] / weight).astype(np.float32)
        if inertia >= (1 - SETTLED) * before:
            break
    labels = tasks.each(_nearest, rows, centres=used)
    if settings.unit_rows and settings.repairs and inertia <= TIGHT * weight.sum():  # assign/membership.py
        fair = fair_centres(_sums(tasks, rows, used, heights)[:, :-2])
        if fair is not None:
            moved = tasks.each(_nearest, rows, centres=fair)
            if cuts_less(*(_cuts(tasks, finest.slabs, parts.borders, each, k) for each in (moved, labels))):
                return moved
    return labels


def _cuts(tasks: Tasks, slabs: Spread, borders: Spread, labels: Spread, k: int) -> np.ndarray:
    found = tasks.each(_part_cuts, slabs, borders, labels, across(tasks, borders, labels), k=k)
    return np.sum(in_order(tasks.collect(found)), axis=0)


def _part_cuts(
    backend: Backend, slab: Slab, border: Border, labels: Array, far: Spread, k: int
) -> np.ndarray:
    found = cuts_and_masses(backend, slab.level.graph, slab.level.mass, labels, k)
    if border:
        nodes, weights = all_sides(backend, border)
        ours = backend.take_rows(labels, nodes)
        leaving = weights * (ours != backend.xp.concatenate(in_order(far)))
        found[0] += backend.to_host(backend.group_sums(backend.group(ours, k), leaving))
    return found


def _sums(tasks: Tasks, rows: Spread, centres: np.ndarray, weights: Spread | None = None) -> np.ndarray:
    """For each centre: the sum of its points, their weight, and their inertia."""
    return np.sum(in_order(tasks.collect(tasks.each(_step, rows, weights or {}, centres=centres))), axis=0)


def _embed(
    backend: Backend, vectors: Array, mass: Array, nodes: Nodes, k: int, unit_rows: bool
) -> tuple[tuple[Array, Array], Array, Array]:
    """The rows with their weights; their leverage, which sums to 1 over any cluster; and mass × length."""
    embedding, lengths = backend.leading_columns(vectors, k, unit_rows)
    return (embedding, nodes.counts), lengths * mass, lengths**0.5 * mass


def _sample(
    backend: Backend, rows: tuple[Array, Array], leverage: Array, per_unit: float, seed: int
) -> tuple[Array, Array]:
    """As many points as the part's leverage earns, weighing together what the part does."""
    (points, counts), size = rows, math.ceil(per_unit * float(leverage.sum(dtype=float)))
    sample, shares = weighted_sample(backend, points, counts, leverage, size, np.random.default_rng(seed))
    return sample, shares * (float(counts.sum(dtype=float)) / float(shares.sum(dtype=float)))


def _restarts(backend: Backend, samples: Spread, k: int, restarts: int, seed: int) -> np.ndarray:
    points, shares = map(backend.xp.concatenate, zip(*in_order(samples), strict=True))
    evenly = backend.xp.ones_like(shares)  # the sample already favours small clusters
    return backend.to_host(kmeans(backend, points, k, shares, evenly, restarts, seed).centres)


def _step(
    backend: Backend, rows: tuple[Array, Array], weights: Array | None, centres: np.ndarray
) -> np.ndarray:
    found = backend.assign(rows[0], rows[1] if weights is None else weights, backend.from_host(centres[None]))
    means, totals = backend.to_host(found.means[0]), backend.to_host(found.totals[0])
    return np.hstack([means * totals[:, :1], totals])


def _nearest(backend: Backend, rows: tuple[Array, Array], centres: np.ndarray) -> Array:
    return backend.assign(*rows, backend.from_host(centres[None])).labels[0]
