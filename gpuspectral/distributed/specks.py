"""The repairs of graph/mending.py across parts: a speck is judged whole, wherever the borders cut it.

Each part finds its own strong groups. Only the graph between groups is gathered.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.weights import Scales
from ..graph import density, weights
from ..graph.mending import mend
from ..graph.specks import Census, Verdict
from ..report import Report
from ..settings import Settings
from ..sparse.pieces import Pieces
from .aside import Aside, nearest_kept, without
from .borders import Border, Side, gathered
from .graph import Nodes, Parts, part_level
from .links import piece_tree, widened
from .search import Found, fetch, with_ghosts
from .tasks import Spread, Tasks, in_order, look_up, spans


class Repaired(NamedTuple):
    parts: Parts
    pieces: Pieces  # with a spread of labels
    aside: Aside | None = None
    links: coo_array | None = None  # the shortest that join the pieces, if the repairs looked for them


def repair(tasks: Tasks, parts: Parts, settings: Settings, report: Report) -> Repaired:
    return (
        mend(PartsSite(tasks, parts), settings, report)
        if settings.repairs
        else PartsSite(tasks, parts).whole()
    )


class PartsSite:
    """A `mending.Site`."""

    given = False

    def __init__(self, tasks: Tasks, parts: Parts) -> None:
        self.tasks, self.parts, self.n_neighbors = tasks, parts, parts.kernel.n_neighbors
        grouped = tasks.each(
            _strong_groups, parts.graphs, parts.nodes, parts.borders, lightest=parts.lightest
        )
        self.labels, between, totals, strong_borders, counts = tasks.unzip(grouped, 5)
        sizes = tasks.collect(counts)
        whole = gathered(tasks, parts.borders, sizes, self.labels, between)
        strong = gathered(tasks, strong_borders, sizes, self.labels, {})
        census, merged = tasks.collect(tasks.one(_census, whole, strong, totals, lightest=parts.lightest))
        self.between, self.census = census.between, census if len(census.nodes) > 1 else None
        self.groups = {part: merged[span] for part, span in spans(sizes).items()}  # of each part's own groups

    def contacts(self, minor: np.ndarray) -> np.ndarray | None:
        tasks, parts, counts = self.tasks, self.parts, np.zeros((len(minor), 2))
        if parts.kernel.weights != "self_tuning":
            return None
        kept, numbering, found, ghosts = nearest_kept(tasks, parts, self._by_node(minor))
        columns = tasks.each(_kept_scales, {part: parts.nodes[part] for part in kept}, numbering)
        spreads = found, numbering, parts.nodes, self.labels, columns, fetch(tasks, ghosts, columns)
        for part, each in tasks.collect(
            tasks.each(_contacts, *spreads, typical=parts.kernel.typical)
        ).items():
            np.add.at(counts, self.groups[part], each)
        return counts

    def whole(self) -> Repaired:
        count, pieces = connected_components(self.between, directed=False)
        return Repaired(self.parts, Pieces(self._by_node(pieces), count))

    def without(self, verdict: Verdict) -> Repaired:
        parts, pieces, aside = self.parts, self._by_node(verdict.piece), None
        if (speck := verdict.piece < 0).any():
            parts, pieces, aside = without(self.tasks, parts, self._by_node(speck), pieces)
        return Repaired(parts, Pieces(pieces, verdict.number), aside)

    def linked(self, repaired: Repaired) -> tuple[Repaired, coo_array]:
        links = piece_tree(self.tasks, repaired.parts, repaired.pieces)
        return repaired._replace(links=links), links

    def widened(self, fragment: np.ndarray, stride: int) -> "PartsSite":
        groups = self._by_node(np.arange(len(fragment), dtype=np.int32))
        return PartsSite(self.tasks, widened(self.tasks, self.parts, groups, self._by_node(fragment), stride))

    def _by_node(self, by_group: np.ndarray) -> Spread:
        return self.tasks.each(
            look_up, self.labels, {part: by_group[own] for part, own in self.groups.items()}
        )


def _strong_groups(
    backend: Backend, graph: Graph, nodes: Nodes, border: Border, lightest: float
) -> tuple[Array, Graph, Array, Border, int]:
    xp, (labels, count) = backend.xp, weights.strong_groups(backend, graph, nodes.scales)
    groups = backend.group(labels, count)
    level = part_level(backend, graph, nodes, border, "symmetric", lightest)
    sums = [backend.group_sums(groups, each.astype(float)) for each in (nodes.counts, level.mass)]
    totals = xp.stack([xp.diff(groups.starts).astype(float), *sums], axis=1)
    strong = {
        other: Side(side.nodes, (side.firm > weights.WEAK).astype(np.float32))
        for other, side in border.items()
    }
    return labels, backend.contract(level.graph, groups), totals, strong, count


def _census(
    backend: Backend, whole: Graph, strong: Graph, totals: Spread, lightest: float
) -> tuple[Census, np.ndarray]:
    """`whole` and `strong` are between the parts' own groups; strong edges across borders merge those."""
    groups, host = backend.group(*backend.components(strong)), backend.to_host
    between = backend.contract(whole, groups)
    matrix = csr_array(
        (host(between.weights).astype(float), host(between.indices), host(between.indptr)),
        (groups.count,) * 2,
    )
    own, merged = host(backend.xp.concatenate(in_order(totals))), host(groups.labels)
    nodes, sizes, volumes = (np.bincount(merged, column) for column in own.T)
    return Census(matrix, nodes.astype(np.int64), sizes, volumes, lightest), merged


def _kept_scales(backend: Backend, nodes: Nodes, numbering: Array) -> Scales | None:
    return weights.take_scales(backend, nodes.scales, backend.xp.flatnonzero(numbering >= 0).astype(np.int32))


def _contacts(
    backend: Backend,
    found: Found,
    numbering: Array,
    nodes: Nodes,
    labels: Array,
    columns: Scales | None,
    fetched: Spread,
    typical: float,
) -> np.ndarray:
    asking = backend.xp.flatnonzero(numbering < 0).astype(np.int32)
    indices, squared = (each.ravel() for each in found.neighbours)
    assert nodes.scales is not None
    ours = Scales(*(backend.take_rows(each, asking) for each in nodes.scales))
    theirs = Scales(*(backend.take_rows(each, indices) for each in with_ghosts(backend, columns, fetched)))
    members = backend.group(backend.take_rows(labels, asking), int(labels.max()) + 1)
    return backend.to_host(
        backend.group_sums(members, density.contacts(backend, ours, theirs, squared, typical))
    )
