"""Moving the borders of clusters, on the CPU."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph
from ..interface.merging import MANY
from .hashing import salted
from .rows import best_entries, sums_of_rows
from .slabs import as_matrix, by_label, rows_of, slices_of, taken
from .threads import Threads, row_slices

ROUNDED_DOWN = np.float32(0.999)  # of a row's sum, whatever the order of its terms


class Offer(NamedTuple):
    """The answers of the nodes that were offered a move."""

    movers: np.ndarray
    targets: np.ndarray  # their new labels
    losses: np.ndarray  # for each offered node, the least that a move would cost it


class CpuBorders(Threads):
    def leaving(self, graph: Graph, labels: Array) -> Array:
        sums = np.empty(graph.size, graph.weights.dtype)

        def work(rows: slice) -> None:
            sums[rows] = _leaving(rows_of(graph, rows), labels[rows], labels)

        self.map(work, slices_of(graph))
        return sums

    def move_borders(
        self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int, pull: float
    ) -> Array:
        (mass, leaving), moved = nodes.T, labels.copy()
        offered = _offered(graph, np.flatnonzero(leaving > 0), sweep, len(clusters))
        movers, targets, _ = self._offer(as_matrix(graph), offered, labels, mass, leaving, clusters.T, pull)
        moved[movers] = targets
        return moved

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        """Only the rows of nodes that could gain by a move are read.

        By modularity, each node has a `margin`, which is at most what a move would cost it. A neighbour's
        move wears that down, and so does `crowding`: how much its cluster has grown, beyond any other.
        """
        matrix, labels, leaving = as_matrix(graph), labels.copy(), self.leaving(graph, labels)
        volume, crowding, share = np.bincount(labels, mass, count), np.zeros(count), np.float32(pull) * mass
        degree, idle = ROUNDED_DOWN * sums_of_rows(graph.weights, graph.indptr), 0
        margin = degree - 2 * leaving - share * (volume - volume.min()).astype(np.float32).take(labels)
        for sweep in range(sweeps):
            border = np.flatnonzero(leaving > 0)
            offered = _offered(graph, border, sweep, count)
            if pull:
                cut = volume  # it is not read
                offered = offered[margin[offered] <= share[offered] * crowding[labels[offered]]]
            else:
                cut = np.bincount(labels[border], leaving[border], count)
                offered = offered[
                    (degree[offered] - 2 * leaving[offered]) <= (cut / volume).max() * mass[offered]
                ]
            clusters = np.array([volume, cut], np.float32)
            movers, targets, losses = self._offer(matrix, offered, labels, mass, leaving, clusters, pull)
            margin[offered] = losses + share[offered] * crowding[labels[offered]]
            idle = 0 if len(movers) else idle + 1
            if idle >= 2 and sweep % 2:  # every node has declined, so nothing can change
                break
            sources, edges = labels[movers], taken(matrix, movers)
            growth = np.bincount(targets, mass[movers], count) - np.bincount(sources, mass[movers], count)
            volume += growth
            labels[movers] = targets
            if pull:
                crowding += growth - growth.min()
                theirs, lengths = labels.take(edges.indices), np.diff(edges.indptr)
                worn = edges.weights * (theirs != targets.repeat(lengths))
                np.subtract.at(margin, edges.indices, worn + worn * (theirs == sources.repeat(lengths)))
                leaving[edges.indices[worn > 0]], margin[movers] = 1, -np.inf  # it need only be positive
            else:
                stale = np.zeros(graph.size, bool)
                stale[movers] = stale[edges.indices] = True
                self._measure_again(matrix, np.flatnonzero(stale), labels, leaving)
        return labels

    def vote(self, edges: Graph, labels: Array) -> Array:
        votes, winners = by_label(edges, labels, int(labels.max()) + 1), np.zeros(edges.size, np.int32)
        heard, best = best_entries(votes, votes.weights)
        winners[heard] = votes.indices[best]
        return winners

    def _measure_again(self, matrix: csr_array, nodes: Array, labels: Array, leaving: Array) -> None:
        def work(span: slice) -> None:
            rows = nodes[span]
            leaving[rows] = _leaving(taken(matrix, rows), labels[rows], labels)

        self.map(work, row_slices(len(nodes), matrix.nnz // len(labels)))

    def _offer(
        self,
        matrix: csr_array,
        offered: Array,
        labels: Array,
        masses: Array,
        leavings: Array,
        clusters: Array,
        pull: float,
    ) -> Offer:
        """`clusters` is their volumes and then their cuts. Each offered node has an edge of some weight."""
        (volume, cut), wishes, losses = clusters, labels[offered], np.zeros(len(offered), np.float32)
        ratio, smallest = cut / volume, volume.min()

        def work(span: slice) -> None:
            rows = offered[span]
            votes = by_label(taken(matrix, rows), labels, len(volume))
            own, mass, lengths, others = labels[rows], masses[rows], np.diff(votes.indptr), votes.indices
            at_home: Array = np.flatnonzero(others == own.repeat(lengths))
            staying, rest = np.zeros(len(rows), np.float32), volume[own] - mass
            staying[np.diff(at_home.searchsorted(votes.indptr)) > 0] = votes.weights[at_home]
            if pull:
                share = np.float32(pull) * mass
                departure = staying - share * rest
                arrival = votes.weights - share.repeat(lengths) * volume.take(others)
            else:  # cut / volume changes by (the cut's gain − ratio × the volume's gain) / the new volume
                with np.errstate(divide="ignore", invalid="ignore"):
                    departure = (staying - leavings[rows] + ratio[own] * mass) / rest
                mass, degree = mass.repeat(lengths), (staying + leavings[rows]).repeat(lengths)
                arrival = (2 * votes.weights - degree + ratio[others] * mass) / (volume[others] + mass)
            arrival[at_home] = -np.inf
            best = best_entries(votes, arrival)[1]
            wishes[span] = np.where((rest > 0) & (arrival[best] > departure), others[best], own)
            if pull:  # a cluster that is no neighbour yet may become one
                losses[span] = (
                    ROUNDED_DOWN * staying - share * rest - np.maximum(arrival[best], -share * smallest)
                )

        self.map(work, row_slices(len(offered), matrix.nnz // len(labels)))
        own = labels[offered]
        members, leavers = (np.bincount(each, minlength=len(volume)) for each in (labels, own[wishes != own]))
        moves = (wishes != own) & (leavers < members)[own]
        return Offer(offered[moves], wishes[moves], losses)


def _offered(graph: Graph, border: np.ndarray, sweep: int, count: int) -> np.ndarray:
    border = border[(salted(border, sweep // 2) & 1) == sweep % 2]
    return border[graph.indptr[border + 1] - graph.indptr[border] <= MANY] if count > MANY else border


def _leaving(rows: Graph, own: np.ndarray, labels: np.ndarray) -> np.ndarray:
    crossing: Array = np.flatnonzero(labels.take(rows.indices) != np.repeat(own, np.diff(rows.indptr)))
    return sums_of_rows(rows.weights[crossing], crossing.searchsorted(rows.indptr))
