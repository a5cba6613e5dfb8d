"""A record for each cluster. Each part of a graph is summed on its own, so that Dask shares this code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..backends.interface import Array, Backend, Graph, SparseRows
from ..graph.network import Network
from ..neighbours.spaces import PointSpace
from ..sparse.graphs import on_host, only_entries
from .walks import TINY, Walk

COLUMNS = [
    ("cluster", np.int32),
    ("size", np.int64),
    ("conductance", np.float64),
    ("exemplar", np.int64),
    ("probability", np.float64),
    ("nearest", np.int32),
]
SHOWN = 30  # records in a notebook; a longer table shows half as many from each end
BATCH_VALUES = 1 << 24  # coordinates that are copied at a time


class Table(np.ndarray):
    """A structured array that a notebook shows as a table. Its columns are plain arrays."""

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return np.asarray(found) if isinstance(found, Table) and not found.dtype.names else found

    def _repr_html_(self) -> str:
        def row(cells: Any, tag: str = "td") -> str:
            texts = (f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells)
            return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

        names, records = self.dtype.names or (), self.ravel().tolist()
        if len(records) > SHOWN:
            records[SHOWN // 2 : -SHOWN // 2] = [["…"] * len(names)]
        return f"<table>{row(names, 'th')}{''.join(map(row, records))}</table>"


class NodeSums(NamedTuple):
    """On the host, by cluster."""

    volume: np.ndarray
    between: csr_array  # the weight of the edges to each other cluster


class RowSums(NamedTuple):
    """On the host, by cluster."""

    size: np.ndarray
    probability: np.ndarray  # summed
    centrality: np.ndarray  # the highest, or −∞ if the cluster has no row here
    exemplar: np.ndarray  # the row that has it


def node_sums(backend: Backend, graph: Graph, walk: Walk, labels: Array, count: int, own: int) -> NodeSums:
    """Of the first `own` nodes, which have all the edges."""
    groups, cut = backend.group(labels, count), only_entries(backend, graph, walk.inside.weights == 0)
    found = backend.contract(cut.with_weights(cut.weights.astype(np.float32, copy=False)), groups)
    degree = walk.degree.astype(float)
    degree[own:] = 0
    volume = backend.to_host(backend.group_sums(groups, degree))
    return NodeSums(volume, on_host(backend, found).astype(float))


def dense_points(network: Network) -> Array | None:
    """The nodes' coordinates, unless they have none or sparse ones."""
    points = network.space.points if isinstance(network.space, PointSpace) else None
    return None if isinstance(points, SparseRows) else points


def coordinate_sums(
    backend: Backend, points: Array, counts: Array | None, labels: Array, count: int
) -> Array:
    """(count, d + 1): the sum of each cluster's points, and then their number."""
    groups = backend.group(labels, count)
    if counts is None:
        return backend.xp.column_stack([backend.group_sums(groups, points), groups.sizes])
    weighted = points * counts[:, None], counts.astype(float)
    return backend.xp.column_stack([backend.group_sums(groups, each) for each in weighted])


def means_of(backend: Backend, sums: Array, dtype: np.dtype) -> Array:
    return backend.xp.ascontiguousarray(sums[:, :-1] / sums[:, -1:], dtype)


def squared_offsets(backend: Backend, points: Array, labels: Array, means: Array) -> Array:
    """Each point's squared distance from the mean of its cluster."""
    step, squared = max(1, BATCH_VALUES // points.shape[1]), []
    for start in range(0, len(points), step):
        offsets = points[start : start + step] - backend.take_rows(means, labels[start : start + step])
        squared.append(backend.xp.einsum("ij,ij->i", offsets, offsets))
    return backend.xp.concatenate(squared)


def closeness(backend: Backend, points: Array, labels: Array, sums: Array) -> Array:
    """One over each point's distance from the mean of its cluster, given the `coordinate_sums`."""
    squared = squared_offsets(backend, points, labels, means_of(backend, sums, points.dtype))
    return (1 / backend.xp.sqrt(squared + TINY)).astype(np.float32)


def row_sums(
    backend: Backend, labels: Array, probabilities: Array, centrality: Array, first_row: int, count: int
) -> RowSums:
    """Rows with the label −1 are left out. Of equally central rows, the first is the exemplar."""
    xp, groups = backend.xp, backend.group(labels + 1, count + 1)
    size, best = groups.sizes[1:], backend.least_of_groups(groups.labels, count + 1, -centrality)[1:]
    highest = xp.where(size > 0, centrality[best], -np.inf)
    summed = backend.group_sums(groups, probabilities.astype(float))[1:]
    return RowSums(*map(backend.to_host, (size, summed, highest, best.astype(np.int64) + first_row)))


def table(of_nodes: Sequence[NodeSums], of_rows: Sequence[RowSums]) -> Table:
    volume, between = (sum(parts[1:], parts[0]) for parts in zip(*of_nodes, strict=True))
    size, probability, centrality, exemplar = map(np.array, zip(*of_rows, strict=True))
    result = np.zeros(len(volume), COLUMNS)
    result["cluster"], result["size"] = np.arange(len(result)), size.sum(axis=0)
    result["probability"] = probability.sum(axis=0) / np.maximum(result["size"], 1)
    result["exemplar"] = exemplar[centrality.argmax(axis=0), result["cluster"]]
    cut, smaller_side = between.sum(axis=1), np.minimum(volume, volume.sum() - volume)
    result["conductance"] = cut / np.maximum(smaller_side, np.maximum(cut, TINY))
    pairs = between.tocoo()
    heaviest_last = np.lexsort((pairs.data, pairs.row))
    result["nearest"] = -1
    result["nearest"][cut > 0] = pairs.col[heaviest_last[between.indptr[1:][cut > 0] - 1]]
    return result.view(Table)
