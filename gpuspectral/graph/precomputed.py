"""Graphs and distances that the caller brings, as a dense array or a CSR `Graph`."""

import math
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..neighbours.spaces import DistanceSpace
from ..points.cloud import refuse_rows
from ..points.rows import as_sparse
from ..report import Report
from ..settings import Settings
from ..sparse.graphs import undirected
from ..sparse.memory import approve_graph
from . import defaults, weights
from .build import choose_kernel, connect
from .network import Network, Nodes
from .search import check_enough, nearest_nodes, with_weight

LIGHTEST = 1e-30  # of the heaviest weight; anything lighter would vanish from float32 sums of products
ROUNDINGS = 32  # by which a computed distance or affinity may fall below 0
SLIGHT = 1e-4  # of the largest value; a negative one past this is never taken for rounding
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
        graph = checked_graph(backend, matrix, "affinities")
        size, rows, columns, values = graph.size, backend.entry_rows(graph), graph.indices, graph.weights
        kept = (rows != columns) & (values > 0)
        if backend.count(kept) < len(kept):
            kept = xp.flatnonzero(kept)
            rows, columns, values = rows[kept], columns[kept], values[kept]
        unit = _power_of_two(float(values.max()) if len(values) else 1.0)
        values = xp.maximum(values / unit, 2 * LIGHTEST).astype(values.dtype, copy=False)
        graph = backend.assemble(columns, rows, values, size)
        if backend.count((graph.indices != columns) | (graph.weights != values)):  # Aᵀ is not A
            graph = undirected(backend, rows, columns, values / 2, size)
        network = Network.of(backend, graph, sample_weight, weight_unit=unit, given=graph)
        return _without_weightless(backend, network, settings)


def distance_network(
    backend: Backend, matrix: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    if isinstance(matrix, Graph):
        return _listed_neighbours(backend, matrix, sample_weight, settings, report)
    with report.stage("points"):
        matrix = check_values(backend, matrix, "distances")
        scale = 1 / _power_of_two(float(matrix.max()) or 1.0)
        squared = backend.xp.ascontiguousarray((matrix * (scale / 2) + matrix.T * (scale / 2)) ** 2)
        backend.xp.fill_diagonal(squared, np.inf)
    with report.stage("neighbours"):
        every = backend.xp.arange(len(matrix), dtype=np.int32)
        nodes = Nodes(every, every, sample_weight, DistanceSpace(backend, squared))
        nodes = nodes if (kept := with_weight(nodes)) is None else nodes.only(backend, kept)[0]
        neighbours = nearest_nodes(backend, nodes, settings, report)
    with report.stage("graph"):
        kernel = choose_kernel(weights.sample(backend, neighbours), nodes.size, None, settings, scale)
        return connect(backend, nodes, neighbours, kernel)


def _listed_neighbours(
    backend: Backend, matrix: Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """A sparse matrix lists each row's neighbours. The rest is unknown, so the nodes have no geometry."""
    xp, size = backend.xp, matrix.size
    if settings.affinity in ("rbf", "radius"):
        raise ValueError(f"affinity={settings.affinity!r} needs every distance, got a sparse matrix of them")
    with report.stage("graph"):
        matrix = check_values(backend, matrix, "distances")
        rows, columns, values = backend.entry_rows(matrix), matrix.indices, matrix.weights
        order, starts = by_distance(backend, rows, values, xp.flatnonzero(rows != columns), size)
        fewest = int(xp.diff(starts).min())
        k = settings.n_neighbors or max(1, min(fewest, defaults.neighbour_count(size, None)))
        if fewest < max(k - 1, 1):  # scikit-learn's kneighbors_graph(X) counts each point among its own
            raise ValueError(
                f"n_neighbors={k} needs as many distances to other points in each row, got {fewest}"
            )
        counts_itself = settings.n_neighbors and len(order) < len(rows)  # however long the lists are
        k = min(max(k - 1, 1) if counts_itself else k, fewest)
        chosen, scale = order[starts[:-1, None] + xp.arange(k)], 1 / _power_of_two(float(values.max()) or 1.0)
        neighbours = Neighbours(columns[chosen], (values[chosen] * scale) ** 2)
        every = xp.arange(size, dtype=np.int32)
        kernel = choose_kernel(weights.sample(backend, neighbours), size, None, settings, scale)
        network = connect(backend, Nodes(every, every, sample_weight), neighbours, kernel)
        return _without_weightless(backend, network, settings)


def _without_weightless(backend: Backend, network: Network, settings: Settings) -> Network:
    if (kept := with_weight(network)) is not None:
        network = network.restricted(backend, kept)
    check_enough(network, settings)
    return network


def by_distance(backend: Backend, rows: Array, values: Array, order: Array, size: int) -> tuple[Array, Array]:
    """The entries that `order` lists, by row and then nearest first, and where each row starts among them."""
    xp = backend.xp
    order = order[xp.argsort(values[order], kind="stable")]
    order = order[xp.argsort(rows[order], kind="stable")]
    return order, xp.searchsorted(rows[order], xp.arange(size + 1, dtype=np.int32))


def checked_graph(backend: Backend, matrix: Array | Graph, kind: str) -> Graph:
    """As `check_values`, with a dense matrix made sparse."""
    if isinstance(matrix := check_values(backend, matrix, kind), Graph):
        return matrix
    approve_graph(backend, len(matrix), 3 * backend.count(matrix > 0), "the dense matrix")
    return as_sparse(backend, matrix).matrix


def check_values(backend: Backend, matrix: Any, kind: str) -> Any:
    """The matrix, dense or a `Graph`, with 0 for values rounded below it. Other negative ones are refused."""
    xp, values = backend.xp, matrix.weights if (sparse := isinstance(matrix, Graph)) else matrix
    least, most = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if least >= 0 and most < np.inf:
        return matrix

    def refuse(bad: Array, fault: str, remedy: str) -> None:
        if backend.count(bad):
            rows = backend.row_sums(matrix.with_weights(bad.astype(float))) if sparse else bad.any(axis=1)
            refuse_rows(backend, rows, "X", fault, remedy)

    refuse(~xp.isfinite(values), "NaN or infinity", "remove or fill them")
    advice = f"Negative values in data cannot be used: {NEGATIVE_ADVICE[kind]}"
    refuse(values < -_rounding(values.dtype, max(most, 0.0)), f"negative {kind}", advice)
    return matrix.with_weights(xp.maximum(values, 0)) if sparse else xp.maximum(values, 0)


def _rounding(dtype: np.dtype, largest: float) -> float:
    """That of the largest value, or that of 1 − cosine in float32, whatever it has been cast to since."""
    of_cosines = min(ROUNDINGS * float(np.finfo(np.float32).eps), SLIGHT * largest)
    return max(ROUNDINGS * float(np.finfo(dtype).eps) * largest, of_cosines)


def _power_of_two(value: float) -> float:
    """The greatest that is no more than the value: dividing by it rounds nothing."""
    return math.ldexp(0.5, math.frexp(value)[1])
