"""Graphs and distances that the caller brings, as a dense array or a CSR `Graph`."""

import math

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..neighbours.spaces import DistanceSpace
from ..points.cloud import refuse_rows
from ..report import Report
from ..settings import Settings
from ..sparse.memory import approve_graph
from . import defaults
from .build import connect, space_network, without_weightless
from .network import Network

LIGHTEST = 1e-30  # of the heaviest weight; anything lighter would vanish from float32 sums of products
NEGATIVE_ADVICE = {
    "affinities": "an affinity is 0 or more. For correlations use (1 + r) / 2, or clip at 0",
    "distances": "a distance is 0 or more",
}


def affinity_network(
    backend: Backend, matrix: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """(A + Aᵀ) / 2 without its diagonal, as scikit-learn reads a precomputed graph."""
    xp = backend.xp
    with report.stage("graph"):
        size = matrix.size if isinstance(matrix, Graph) else len(matrix)
        rows, columns, values = checked_entries(backend, matrix, "affinities")
        kept = (rows != columns) & (values > 0)
        if backend.count(kept) < len(kept):
            kept = xp.flatnonzero(kept)
            rows, columns, values = rows[kept], columns[kept], values[kept]
        unit = _power_of_two(float(values.max()) if len(values) else 1.0)
        values = xp.maximum(values / unit, 2 * LIGHTEST).astype(values.dtype, copy=False)
        graph = backend.assemble(columns, rows, values, size)
        if backend.count((graph.indices != columns) | (graph.weights != values)):  # Aᵀ is not A
            ends = xp.concatenate([rows, columns]), xp.concatenate([columns, rows])
            graph = backend.assemble(*ends, xp.concatenate([values, values]) / 2, size)
        every = xp.arange(size, dtype=np.int32)
        network = Network(graph, every, every, sample_weight, weight_unit=unit, given=graph)
        return without_weightless(backend, network, settings)


def distance_network(
    backend: Backend, matrix: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    if isinstance(matrix, Graph):
        return _listed_neighbours(backend, matrix, sample_weight, settings, report)
    with report.stage("points"):
        check_values(backend, matrix, None, len(matrix), "distances")
        scale = 1 / _power_of_two(float(matrix.max()) or 1.0)
        squared = backend.xp.ascontiguousarray((matrix * (scale / 2) + matrix.T * (scale / 2)) ** 2)
        backend.xp.fill_diagonal(squared, np.inf)
    return space_network(backend, DistanceSpace(backend, squared), scale, sample_weight, settings, report)


def _listed_neighbours(
    backend: Backend, matrix: Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """A sparse matrix lists each row's neighbours. The rest is unknown, so it is repaired as a graph."""
    xp, size = backend.xp, matrix.size
    if settings.affinity in ("rbf", "radius"):
        raise ValueError(f"affinity={settings.affinity!r} needs every distance, got a sparse matrix of them")
    with report.stage("graph"):
        rows, columns, values = checked_entries(backend, matrix, "distances")
        order, starts = by_distance(backend, rows, values, xp.flatnonzero(rows != columns), size)
        fewest = int(xp.diff(starts).min())
        k = settings.n_neighbors or max(
            1, min(fewest, defaults.neighbour_count(size, None, settings.most_clusters))
        )
        if fewest < k:
            raise ValueError(
                f"n_neighbors={k} needs as many distances to other points in each row, got {fewest}"
            )
        chosen, scale = order[starts[:-1, None] + xp.arange(k)], 1 / _power_of_two(float(values.max()) or 1.0)
        neighbours = Neighbours(columns[chosen], (values[chosen] * scale) ** 2)
        every = xp.arange(size, dtype=np.int32)
        network = connect(backend, Network(matrix, every, every, sample_weight), neighbours, settings, scale)
        return without_weightless(backend, network, settings)


def by_distance(backend: Backend, rows: Array, values: Array, order: Array, size: int) -> tuple[Array, Array]:
    """The entries that `order` lists, by row and then nearest first, and where each row starts among them."""
    xp = backend.xp
    order = order[xp.argsort(values[order], kind="stable")]
    order = order[xp.argsort(rows[order], kind="stable")]
    return order, xp.searchsorted(rows[order], xp.arange(size + 1, dtype=np.int32))


def checked_entries(backend: Backend, matrix: Array | Graph, kind: str) -> tuple[Array, Array, Array]:
    if isinstance(matrix, Graph):
        rows = backend.entry_rows(matrix)
        check_values(backend, matrix.weights, rows, matrix.size, kind)
        return rows, matrix.indices, matrix.weights
    check_values(backend, matrix, None, len(matrix), kind)
    approve_graph(backend, len(matrix), 3 * backend.count(matrix > 0), "the dense matrix")
    rows, columns = (part.astype(np.int32) for part in backend.xp.nonzero(matrix))
    return rows, columns, matrix[rows, columns]


def check_values(backend: Backend, values: Array, rows: Array | None, size: int, kind: str) -> None:
    xp = backend.xp
    if values.size == 0 or (float(values.min()) >= 0 and float(values.max()) < np.inf):
        return
    faults = (~xp.isfinite(values), "NaN or infinity", "remove or fill them")
    negatives = (
        values < 0,
        f"negative {kind}",
        f"Negative values in data cannot be used: {NEGATIVE_ADVICE[kind]}",
    )
    for bad, fault, remedy in (faults, negatives):
        if backend.count(bad):
            bad_rows = bad.any(axis=1) if rows is None else xp.bincount(rows[bad], minlength=size) > 0
            refuse_rows(backend, bad_rows, "X", fault, remedy)


def _power_of_two(value: float) -> float:
    """The greatest that is no more than the value: dividing by it rounds nothing."""
    return math.ldexp(0.5, math.frexp(value)[1])
