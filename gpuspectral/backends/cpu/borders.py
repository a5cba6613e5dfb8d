"""Moving the borders of clusters, on the CPU."""

import numpy as np

from ..interface import Array, Graph
from ..interface.merging import MANY
from .hashing import salted
from .rows import best_entries, by_label, by_row, lengths_of, taken
from .threads import Threads, row_slices

ROUNDED_DOWN = np.float32(0.999)  # of a row's sum, whatever the order of its terms


class CpuBorders(Threads):
    def leaving(self, graph: Graph, labels: Array) -> Array:
        def work(rows: slice, part: Graph) -> np.ndarray:
            crossing = labels.take(part.indices) != labels[rows].repeat(lengths_of(part))
            return by_row(np.add, part.weights * crossing, part.indptr)

        return self.by_slices(graph, work)

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        """Only the rows of nodes that could gain by a move are read.

        Each node has a `margin`, which is at most what a move would cost it. A neighbour's move wears that
        down, and so does `crowding`: how much more its cluster has grown than the one that grew least.
        """
        labels, leaving = labels.copy(), self.leaving(graph, labels)
        volume, members = np.bincount(labels, mass, count), np.bincount(labels, minlength=count)
        on_border, share, crowding = leaving > 0, np.float32(pull) * mass, np.zeros(count, np.float32)
        degree = by_row(np.add, graph.weights, graph.indptr)
        margin = np.where(degree > 0, ROUNDED_DOWN * degree - 2 * leaving, np.inf)
        margin -= share * (volume - volume.min()).astype(np.float32).take(labels)
        idle = 0  # sweeps in a row
        for sweep in range(sweeps):
            if sweep % 2 == 0:
                turns = _turns(graph, sweep, count)
            crowded = share * crowding.take(labels)
            offered = np.flatnonzero(on_border & (turns == sweep % 2) & (margin <= crowded))
            movers, targets, losses = self._offer(graph, offered, (labels, mass, volume, members), pull)
            margin[offered] = losses + crowded[offered]
            idle = 0 if len(movers) else idle + 1
            if idle >= 2 and sweep % 2:  # every node has declined, so nothing can change
                break
            sources, edges = labels[movers], taken(graph, movers)
            growth = np.bincount(targets, mass[movers], count) - np.bincount(sources, mass[movers], count)
            members += np.bincount(targets, minlength=count) - np.bincount(sources, minlength=count)
            volume += growth
            crowding += growth - growth.min()
            labels[movers], margin[movers] = targets, -np.inf
            theirs, lengths = labels.take(edges.indices), lengths_of(edges)
            worn = edges.weights * (theirs != targets.repeat(lengths))
            np.subtract.at(margin, edges.indices, worn + worn * (theirs == sources.repeat(lengths)))
            on_border[edges.indices[worn > 0]] = True
        return labels

    def vote(self, edges: Graph, labels: Array) -> Array:
        votes, winners = by_label(edges, labels, int(labels.max()) + 1), np.zeros(edges.size, np.int32)
        heard, best = best_entries(votes, votes.weights)
        winners[heard] = votes.indices[best]
        return winners

    def _offer(self, graph: Graph, offered: Array, state: tuple[Array, ...], pull: float) -> tuple:
        """The nodes that move, their new labels, and the least that a move would cost each offered node.

        `state` has the nodes' labels and masses, and the clusters' volumes and counts of members. Each
        offered node has an edge of some weight.
        """
        labels, masses, volume, members = state
        volume, wishes = volume.astype(np.float32), labels[offered]
        losses = np.empty(len(offered), np.float32)

        def work(span: slice) -> None:
            rows = offered[span]
            votes = by_label(taken(graph, rows), labels, len(volume))
            own, mass, lengths, others = labels[rows], masses[rows], lengths_of(votes), votes.indices
            at_home: Array = np.flatnonzero(others == own.repeat(lengths))
            share, rest = np.float32(pull) * mass, volume[own] - mass
            staying = np.zeros(len(rows), np.float32)
            staying[np.diff(at_home.searchsorted(votes.indptr)) > 0] = votes.weights[at_home]
            worth = votes.weights - share.repeat(lengths) * volume.take(others)
            worth[at_home] = -np.inf
            best = best_entries(votes, worth)[1]
            wishes[span] = np.where((rest > 0) & (worth[best] > staying - share * rest), others[best], own)
            rival = np.maximum(worth[best], -share * volume.min())  # any cluster may become a neighbour
            losses[span] = ROUNDED_DOWN * staying - share * rest - rival

        self.map(work, row_slices(len(offered), graph.entries // len(labels)))
        own = labels[offered]
        moves = wishes != own
        moves &= (np.bincount(own[moves], minlength=len(volume)) < members)[own]
        return offered[moves], wishes[moves], losses


def _turns(graph: Graph, sweep: int, count: int) -> np.ndarray:
    """For each node, which sweep of this pair offers it a move: 0 the even one, 1 the odd, and −1 neither."""
    turns = (salted(np.arange(graph.size, dtype=np.uint32), sweep // 2) & 1).astype(np.int8)
    return turns if count <= MANY else np.where(lengths_of(graph) <= MANY, turns, -1)
