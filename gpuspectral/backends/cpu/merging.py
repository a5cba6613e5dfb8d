"""Growing and cutting the cluster tree, on the CPU."""

from typing import NamedTuple

import numpy as np

from ..interface import Array, Graph
from ..interface.merging import BEFORE_ITS_PARTS, LOOSENING, MOST_SLACK, MUCH_SMALLER, SLACK, STALLED, Merges
from .graphs import CpuGraphs
from .hashing import salted
from .rows import first_least, sums_of_rows
from .slabs import as_matrix, slices_of

ONE = np.float32(1)


class Frontier(NamedTuple):
    """The groups that are still merging."""

    leaders: np.ndarray
    mass: np.ndarray
    size: np.ndarray
    weakest: np.ndarray  # the tie of the merge that formed the group, or infinity


class CpuMerging(CpuGraphs):
    def grow_tree(
        self, graph: Graph, links: Graph | None, mass: Array, sizes: Array | None, paris: bool
    ) -> Merges:
        n, slack, rounds = graph.size, SLACK, 0
        if links is not None:
            both = as_matrix(graph) + as_matrix(links)
            graph = Graph(both.indptr.astype(np.int64), both.indices, both.data)
        sizes = np.ones(n, np.float32) if sizes is None else sizes
        groups = Frontier(np.arange(n), mass, sizes, np.full(n, np.inf, np.float32))
        merges = Merges(np.arange(n, dtype=np.int32), *(np.zeros(n, np.float32) for _ in Merges._fields[1:]))
        while graph.entries:
            labels, groups = self._merge_round(graph, groups, paris, slack, rounds, merges)
            before, graph = graph, self.contract(graph, self.group(labels, len(groups.leaders)))
            stalled = graph.size > STALLED * before.size and graph.entries > STALLED * before.entries
            slack = min(slack * LOOSENING, MOST_SLACK) if stalled else max(slack / LOOSENING, SLACK)
            rounds += 1
        merges.mass[groups.leaders], merges.size[groups.leaders] = groups.mass, groups.size
        return merges

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        every = np.arange(len(parent))
        top = np.where(undone, every, parent)
        numbers = np.cumsum(top == every, dtype=np.int32)
        while not np.array_equal(higher := top[top], top):
            top = higher
        return numbers[top] - 1, int(numbers[-1])

    def _merge_round(
        self, graph: Graph, groups: Frontier, paris: bool, slack: float, salt: int, merges: Merges
    ) -> tuple[np.ndarray, Frontier]:
        """Records the round in `merges`, and gives the new group of each old one, and the new groups."""
        mass, size, every = groups.mass, groups.size, np.arange(graph.size)
        share = (salted(every, salt) >> 8).astype(np.float32) * np.float32(2.0**-24)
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
        leaders = groups.leaders[moved]
        merges.parent[leaders] = groups.leaders[choice[moved]]
        for column, values in zip(merges[1:], (tie, weight, cut, size, mass, other_mass), strict=True):
            column[leaders] = values[moved]
        head = np.where(gives_way, choice, every)
        labels = (np.cumsum(~moves, dtype=np.int32) - 1)[np.where(joins, head[choice], head)]
        new_mass, new_size = (np.bincount(labels, each).astype(np.float32) for each in (mass, size))
        weakest = np.where(paired, tie[choice], groups.weakest)
        return labels, Frontier(groups.leaders[stayed], new_mass, new_size, weakest[stayed])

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
            best = first_least(np.negative(score, out=score), starts[np.r_[filled, -1]])
            choice[rows][filled], weight[rows][filled] = columns[best], weights[best]
            cut[rows] = sums_of_rows(weights, starts)

        self.map(work, slices_of(graph))
        return choice, weight, cut
