"""The steps of the cluster tree, on the CPU."""

import numpy as np

from ..interface import Array, Graph
from ..interface.merging import BEFORE_ITS_PARTS, LONGEST_ROW, MUCH_SMALLER, Frontier, Merges, Round
from .hashing import mix32
from .slabs import as_matrix
from .threads import Threads, row_slices

ONE = np.float32(1)


class CpuMerging(Threads):
    def merge_round(
        self, graph: Graph, groups: Frontier, paris: bool, slack: float, salt: int, merges: Merges
    ) -> Round:
        mass, size = np.ascontiguousarray(groups.totals.T)
        every = np.arange(graph.size)
        share = (_hashed(every, salt) >> 8).astype(np.float32) * np.float32(2.0**-24)
        choice, weight, cut = self._choices(graph, ONE / (mass * (ONE + np.float32(slack) * share)), paris)
        other_mass, other_size = mass[choice], size[choice]
        tie = weight / mass / other_mass if paris else weight / mass + weight / other_mass

        paired = (choice[choice] == every) & (choice != every)
        gives_way = paired & ((size < other_size) | ((size == other_size) & (every > choice)))
        as_strong = (size <= other_size) & (tie * (ONE + np.float32(slack)) >= tie[choice])
        joins = ~paired & paired[choice] & ((size * MUCH_SMALLER <= other_size) | as_strong)
        inside = np.where(paired, np.minimum(groups.weakest, groups.weakest[choice]), groups.weakest)
        tie = np.minimum(tie, inside * np.float32(BEFORE_ITS_PARTS))

        moves = gives_way | joins
        moved, stayed = np.flatnonzero(moves), np.flatnonzero(~moves)
        leaders = groups.leaders[moved].astype(np.intp)
        merges.parent[leaders] = groups.leaders[choice[moved]]
        for column, values in zip(merges[1:], (tie, weight, cut, size, mass, other_mass), strict=True):
            column[leaders] = values[moved]
        head = np.where(gives_way, choice, every)
        labels = (np.cumsum(~moves, dtype=np.int32) - 1)[np.where(joins, head[choice], head)]
        return Round(labels, groups.leaders[stayed], np.where(paired, tie[choice], groups.weakest)[stayed])

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        every = np.arange(len(parent))
        top = np.where(undone, every, parent)
        numbers = np.cumsum(top == every, dtype=np.int32)
        while not np.array_equal(higher := top[top], top):
            top = higher
        return numbers[top] - 1, int(numbers[-1])

    def leaving(self, graph: Graph, labels: Array) -> Array:
        sums = np.zeros(graph.size, graph.weights.dtype)

        def work(rows: slice) -> None:
            starts = graph.indptr[rows.start : rows.stop + 1]
            theirs = labels.take(graph.indices[starts[0] : starts[-1]])
            crossing = np.flatnonzero(theirs != np.repeat(labels[rows], np.diff(starts))) + starts[0]
            ends = np.searchsorted(crossing, starts)
            sums[rows] = _row_sums(graph.weights[crossing], ends)

        self.map(work, _slices(graph))
        return sums

    def move_borders(self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int) -> Array:
        border = np.flatnonzero(nodes[:, 1] > 0)
        border = border[(_hashed(border, sweep // 2) & 1) == sweep % 2]
        border = border[graph.indptr[border + 1] - graph.indptr[border] <= LONGEST_ROW]
        matrix, moved, (volume, cut) = as_matrix(graph), labels.copy(), clusters.T
        ratio = cut / volume

        def work(span: slice) -> None:
            rows = border[span]
            part = matrix[rows]
            votes = _by_label(Graph(part.indptr, part.indices, part.data), labels, len(clusters))
            own, (mass, leaving), lengths = labels[rows], nodes[rows].T, np.diff(votes.indptr)
            at_home = votes.indices == np.repeat(own, lengths)
            staying = _row_sums(votes.weights * at_home, votes.indptr)
            # cut / volume changes by (what the cut gains − ratio × what the volume gains) / the new volume.
            rest = volume[own] - mass
            with np.errstate(divide="ignore", invalid="ignore"):
                departure = np.where(rest > 0, (staying - leaving + ratio[own] * mass) / rest, np.inf)
            mass, degree = np.repeat(mass, lengths), np.repeat(staying + leaving, lengths)
            others = votes.indices
            arrival = (degree - 2 * votes.weights - ratio[others] * mass) / (volume[others] + mass)
            arrival[at_home] = np.inf
            best = _least_in_rows(arrival, votes.indptr)
            better = arrival[best] + departure < 0
            moved[rows[better]] = others[best[better]]

        self.map(work, row_slices(len(border), graph.entries // graph.size))
        changed = np.flatnonzero(moved != labels)
        lost, had = (np.bincount(each, minlength=len(clusters)) for each in (labels[changed], labels))
        changed = changed[(lost == had)[labels[changed]]]
        moved[changed] = labels[changed]
        return moved

    def vote(self, edges: Graph, labels: Array) -> Array:
        votes = _by_label(edges, labels, int(labels.max()) + 1)
        winners, heard = np.zeros(edges.size, np.int32), np.flatnonzero(np.diff(votes.indptr))
        winners[heard] = votes.indices[_least_in_rows(-votes.weights, votes.indptr[np.r_[heard, -1]])]
        return winners

    def _choices(self, graph: Graph, pull: np.ndarray, paris: bool) -> tuple[np.ndarray, ...]:
        """Each row's best column (itself, if it has none), that entry's weight, and the row's sum."""
        choice, (weight, cut) = np.arange(graph.size), np.zeros((2, graph.size), np.float32)

        def work(rows: slice) -> None:
            starts = graph.indptr[rows.start : rows.stop + 1]
            columns, weights = graph.indices[starts[0] : starts[-1]], graph.weights[starts[0] : starts[-1]]
            starts, lengths = starts - starts[0], np.diff(starts)
            score = pull.take(columns)
            if not paris:
                score += np.repeat(pull[rows], lengths)
            score *= weights
            filled = np.flatnonzero(lengths)
            best = _least_in_rows(np.negative(score, out=score), starts[np.r_[filled, -1]])
            choice[rows][filled], weight[rows][filled] = columns[best], weights[best]
            cut[rows] = _row_sums(weights, starts)

        self.map(work, _slices(graph))
        return choice, weight, cut


def _slices(graph: Graph) -> list[slice]:
    return row_slices(graph.size, graph.entries // max(graph.size, 1))


def _hashed(nodes: np.ndarray, salt: int) -> np.ndarray:
    return mix32(nodes.astype(np.uint32) ^ mix32(np.array([salt + 1], np.uint32)))


def _row_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """With 0 for an empty row, which `reduceat` does not give."""
    result, filled = np.zeros(len(starts) - 1, values.dtype), np.flatnonzero(starts[1:] > starts[:-1])
    result[filled] = np.add.reduceat(values, starts[filled])
    return result


def _least_in_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The first entry that holds each row's least value. No row is empty."""
    least = np.minimum.reduceat(values, starts[:-1])
    hits = np.flatnonzero(values == np.repeat(least, np.diff(starts)))
    return hits if len(hits) == len(least) else hits[np.searchsorted(hits, starts[:-1])]


def _by_label(edges: Graph, labels: np.ndarray, count: int) -> Graph:
    """Each row's weights, summed by the label of their column."""
    matrix = as_matrix(Graph(edges.indptr, labels.take(edges.indices), edges.weights.copy()), count)
    matrix.sum_duplicates()
    return Graph(matrix.indptr, matrix.indices, matrix.data)
