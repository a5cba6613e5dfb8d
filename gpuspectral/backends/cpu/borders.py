"""Moving the borders of clusters, on the CPU."""

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph
from ..interface.merging import LONGEST_ROW
from .hashing import salted
from .rows import first_least, sums_of_rows
from .slabs import as_matrix, rows_of, slices_of
from .threads import Threads, row_slices

ROUNDED_DOWN = np.float32(0.999)  # of a row's sum, whatever the order of its terms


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
        (mass, leaving), members = nodes.T, np.bincount(labels, minlength=len(clusters))
        offered = _offered(graph, np.flatnonzero(leaving > 0), sweep)
        movers, targets = self._moves(
            as_matrix(graph), offered, labels, mass, leaving, clusters, members, pull
        )
        moved = labels.copy()
        moved[movers] = targets
        return moved

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        """After the first sweep only the rows at a border, or beside a node that moved, are read."""
        matrix, labels, leaving = as_matrix(graph), labels.copy(), self.leaving(graph, labels)
        volume, members = np.bincount(labels, mass, count), np.bincount(labels, minlength=count)
        degree, idle = sums_of_rows(graph.weights, graph.indptr), 0  # `idle` counts sweeps in a row
        for sweep in range(sweeps):
            border = np.flatnonzero(leaving > 0)
            clusters = np.c_[volume, np.bincount(labels[border], leaving[border], count)].astype(np.float32)
            offered = _offered(graph, border, sweep)
            # One that has this much more weight at home than abroad can gain nothing by moving.
            most = pull * np.ptp(volume) if pull else (clusters[:, 1] / clusters[:, 0]).max()
            bar = most * mass[offered]
            offered = offered[ROUNDED_DOWN * degree[offered] - 2 * leaving[offered] <= bar]
            movers, targets = self._moves(matrix, offered, labels, mass, leaving, clusters, members, pull)
            idle = 0 if len(movers) else idle + 1
            if idle >= 2 and sweep % 2:  # every node has declined, so nothing can change
                break
            for sign, which in ((-1, labels[movers]), (1, targets)):
                volume += sign * np.bincount(which, mass[movers], count)
                members += sign * np.bincount(which, minlength=count)
            labels[movers] = targets
            stale = np.zeros(graph.size, bool)
            stale[movers] = stale[matrix[movers].indices] = True
            self._measure_again(matrix, np.flatnonzero(stale), labels, leaving)
        return labels

    def vote(self, edges: Graph, labels: Array) -> Array:
        votes = _by_label(edges, labels, int(labels.max()) + 1)
        winners, heard = np.zeros(edges.size, np.int32), np.flatnonzero(np.diff(votes.indptr))
        winners[heard] = votes.indices[first_least(-votes.weights, votes.indptr[np.r_[heard, -1]])]
        return winners

    def _measure_again(self, matrix: csr_array, nodes: Array, labels: Array, leaving: Array) -> None:
        def work(span: slice) -> None:
            rows = nodes[span]
            leaving[rows] = _leaving(_taken(matrix, rows), labels[rows], labels)

        self.map(work, row_slices(len(nodes), matrix.nnz // len(labels)))

    def _moves(
        self,
        matrix: csr_array,
        offered: Array,
        labels: Array,
        masses: Array,
        leavings: Array,
        clusters: Array,
        members: Array,
        pull: float,
    ) -> tuple[Array, Array]:
        """Those of the offered nodes that move, and their new labels."""
        (volume, cut), wishes = clusters.T, labels[offered]
        ratio = cut / volume

        def work(span: slice) -> None:
            rows = offered[span]
            votes = _by_label(_taken(matrix, rows), labels, len(clusters))
            own, mass, leaving, lengths = labels[rows], masses[rows], leavings[rows], np.diff(votes.indptr)
            at_home = votes.indices == np.repeat(own, lengths)
            staying = sums_of_rows(votes.weights * at_home, votes.indptr)
            rest, others = volume[own] - mass, votes.indices
            if pull:
                share = np.float32(pull) * mass
                departure = staying - share * rest
                arrival = np.repeat(share, lengths) * volume[others] - votes.weights
            else:  # cut / volume changes by (the cut's gain − ratio × the volume's gain) / the new volume
                with np.errstate(divide="ignore", invalid="ignore"):
                    departure = (staying - leaving + ratio[own] * mass) / rest
                mass, degree = np.repeat(mass, lengths), np.repeat(staying + leaving, lengths)
                arrival = (degree - 2 * votes.weights - ratio[others] * mass) / (volume[others] + mass)
            arrival[at_home] = departure[rest <= 0] = np.inf
            best = first_least(arrival, votes.indptr)
            wishes[span] = np.where(arrival[best] + departure < 0, others[best], own)

        self.map(work, row_slices(len(offered), matrix.nnz // len(labels)))
        own = labels[offered]
        emptied = np.bincount(own[wishes != own], minlength=len(clusters)) == members
        moves = (wishes != own) & ~emptied[own]
        return offered[moves], wishes[moves]


def _offered(graph: Graph, border: np.ndarray, sweep: int) -> np.ndarray:
    border = border[(salted(border, sweep // 2) & 1) == sweep % 2]
    return border[graph.indptr[border + 1] - graph.indptr[border] <= LONGEST_ROW]


def _taken(matrix: csr_array, rows: np.ndarray) -> Graph:
    part = matrix[rows]
    return Graph(part.indptr, part.indices, part.data)


def _leaving(rows: Graph, own: np.ndarray, labels: np.ndarray) -> np.ndarray:
    crossing: Array = np.flatnonzero(labels.take(rows.indices) != np.repeat(own, np.diff(rows.indptr)))
    return sums_of_rows(rows.weights[crossing], crossing.searchsorted(rows.indptr))


def _by_label(edges: Graph, labels: np.ndarray, count: int) -> Graph:
    """Each row's weights, summed by the label of their column."""
    matrix = as_matrix(Graph(edges.indptr, labels.take(edges.indices), edges.weights.copy()), count)
    matrix.sum_duplicates()
    return Graph(matrix.indptr, matrix.indices, matrix.data)
