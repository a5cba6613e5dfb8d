"""Growing the cluster tree, measuring its levels and cutting it, on the CPU."""

from typing import NamedTuple

import numpy as np

from ..interface import Array, Graph
from ..interface.merging import JUST_BELOW, LARGE, MANY, MOST_SLACK, MUCH, SLACK, STALLED, Merges
from .graphs import CpuGraphs
from .hashing import salted
from .rows import as_matrix, best_entries, by_label, by_row, lengths_of, taken
from .threads import row_slices, rows_of, slices_of

# A dense table sums faster than a sparse product, up to this many cells for each entry and this many more.
TABLE_CELLS, FREE_CELLS = 3, 1 << 15
TINY = np.finfo(float).tiny


class Frontier(NamedTuple):
    """The groups that are still merging."""

    leaders: np.ndarray
    mass: np.ndarray
    size: np.ndarray
    weakest: np.ndarray  # the linkage of the merge that formed the group, or infinity


class CpuMerging(CpuGraphs):
    def grow_tree(
        self, graph: Graph, links: Graph | None, mass: Array, sizes: Array | None, paris: bool
    ) -> Merges:
        if links is not None:
            both = as_matrix(graph) + as_matrix(links)
            graph = Graph(both.indptr, both.indices, both.data)
        n, entries, slack, rounds = graph.size, graph.entries, np.float32(SLACK), 0
        sizes = np.ones(n, np.float32) if sizes is None else sizes
        groups = Frontier(np.arange(n), mass, sizes, np.full(n, np.inf, np.float32))
        merges = Merges(np.arange(n, dtype=np.int32), *(np.zeros(n, np.float32) for _ in Merges._fields[1:]))
        while graph.entries:
            wide = paris and n > LARGE and entries / MUCH < graph.entries < graph.size**2 / 2
            merged, groups = self._merge_round(graph, groups, paris, wide, slack, rounds, merges)
            if merged.size > STALLED * graph.size and merged.entries > STALLED * graph.entries:
                slack = min(slack * slack, np.float32(MOST_SLACK))
            else:
                slack = max(np.sqrt(slack), np.float32(SLACK))
            graph, rounds = merged, rounds + 1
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
        self, graph: Graph, groups: Frontier, paris: bool, wide: bool, slack: Array, salt: int, merges: Merges
    ) -> tuple[Graph, Frontier]:
        """Records the round in `merges`, and gives the new groups and the graph between them."""
        (leaders, mass, size, weakest), every = groups, np.arange(graph.size)
        share = (salted(every, salt) >> 8).astype(np.float32) / (1 << 24)
        choice, weight, cut = self._choices(graph, 1 / (mass * (1 + (slack - 1) * share)), paris)
        other_mass, other_size, further = mass[choice], size[choice], choice[choice]
        linkage = weight / mass / other_mass if paris else weight / mass + weight / other_mass

        paired = (further == every) & (choice != every)
        gives_way = paired & ((size < other_size) | ((size == other_size) & (every > choice)))
        target = np.where(paired[choice], choice, further) if wide else choice
        reach = max(slack, np.float32(MUCH)) if wide else slack
        as_strong = (size <= (size + other_size)[target]) & (linkage * reach >= linkage[target])
        follows = ~paired & paired[target] & (as_strong | (size * MUCH <= size[target]))
        moves, followers = gives_way | follows, np.flatnonzero(follows)
        moved, stayed = np.flatnonzero(moves), np.flatnonzero(~moves)
        labels = np.cumsum(~moves, dtype=np.int32) - 1
        labels = np.where(gives_way, labels[choice], labels)
        labels[followers] = labels[target[followers]]
        if wide:
            self._reconsider(graph, followers, labels, len(stayed), mass)
            target = np.where(labels == labels[target], target, stayed[labels])

        between, inner = self._contracted(graph, labels, len(stayed), follows)
        new_mass, new_size = (np.bincount(labels, each).astype(np.float32) for each in (mass, size))
        joined, own = labels[followers], mass[followers]
        core, company = np.bincount(labels, mass * ~follows)[joined], np.bincount(joined, own)[joined] - own
        other_mass[followers] = core + company / 2
        if wide:
            linkage[followers] = np.maximum(inner, weight / 2)[followers] / own / other_mass[followers]
        weight[followers] = inner[followers]
        inside = np.where(paired, np.minimum(weakest, weakest[choice]), weakest)
        linkage = np.minimum(linkage, inside * np.float32(JUST_BELOW))
        ended = leaders[moved]
        merges.parent[ended] = leaders[target[moved]]
        for column, values in zip(merges[1:], (linkage, weight, cut, size, mass, other_mass), strict=True):
            column[ended] = values[moved]
        weakest = np.where(paired, linkage[choice], weakest)
        return between, Frontier(leaders[stayed], new_mass, new_size, weakest[stayed])

    def _choices(self, graph: Graph, pull: np.ndarray, paris: bool) -> tuple[np.ndarray, ...]:
        """Each row's best column (itself, if it has none), that entry's weight, and the row's sum."""
        choice, (weight, cut) = np.arange(graph.size), np.zeros((2, graph.size), np.float32)

        def work(rows: slice) -> None:
            part = rows_of(graph, rows)
            score = pull.take(part.indices)
            if not paris:
                score += pull[rows].repeat(lengths_of(part))
            score *= part.weights
            filled, best = best_entries(part, score)
            choice[rows][filled], weight[rows][filled] = part.indices[best], part.weights[best]
            cut[rows][filled] = np.add.reduceat(part.weights, part.indptr[filled])

        self.map(work, slices_of(graph))
        return choice, weight, cut

    def _reconsider(self, graph: Graph, followers: Array, labels: Array, count: int, mass: Array) -> None:
        """Gives each follower the label that suits it best, now that the new groups' masses are known."""
        before, held = labels.copy(), np.bincount(labels, mass).astype(np.float32)
        followers = followers[lengths_of(graph)[followers] <= MANY]

        def work(span: slice) -> None:
            rows = followers[span]
            votes = by_label(taken(graph, rows), before, count)
            lengths = lengths_of(votes)
            added = mass[rows].repeat(lengths) * (votes.indices != before[rows].repeat(lengths))
            filled, best = best_entries(votes, votes.weights / np.sqrt(held.take(votes.indices) + added))
            labels[rows[filled]] = votes.indices[best]

        self.map(work, row_slices(len(followers), graph.entries // graph.size))

    def _contracted(self, graph: Graph, labels: Array, count: int, follows: Array) -> tuple[Graph, Array]:
        """The graph between the labels, with its rows unsorted; and each node's weight to its own label,
        where an edge to one that `follows` counts half.
        """
        inner, counted = np.empty(graph.size, np.float32), 1 - follows / np.float32(2)

        def relabel(rows: slice, part: Graph) -> np.ndarray:
            columns = labels.take(part.indices)
            inside: Array = np.flatnonzero(columns == labels[rows].repeat(lengths_of(part)))
            shares = part.weights[inside] * counted.take(part.indices[inside])
            inner[rows] = by_row(np.add, shares, inside.searchsorted(part.indptr))
            return columns

        links = Graph(graph.indptr, self.by_slices(graph, relabel), graph.weights)
        if count * count <= TABLE_CELLS * graph.entries + FREE_CELLS and graph.entries < MANY**2:
            return _tabled(links, labels, count), inner
        return self.between(links, self.group(labels, count), sort=False), inner

    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        waits = np.full(len(sizes), steps, np.int32)
        for doublings in reversed(range(steps)):
            waits[np.flatnonzero(sizes >= small / (1 << doublings))[: 1 << doublings]] = doublings
        return waits

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        volume, columns = float(merges.mass[order[0]]), (merges.weight, merges.mass, merges.other_mass)
        weight, ours, theirs = (column.take(order[1:]).astype(float) / volume for column in columns)
        theirs = np.maximum(theirs, TINY)
        both = ours + theirs
        gained = ours * np.log2(both / ours) + theirs * np.log2(both / theirs)
        bits, cut, chance = (np.r_[0, np.cumsum(each)] for each in (gained, weight, ours * theirs))
        return bits, cut / np.maximum(chance, TINY), 2 * chance


def _tabled(graph: Graph, labels: np.ndarray, count: int) -> Graph:
    """As `between`, by adding each of the graph's rows to a square table at its label."""
    cells = (labels * np.int64(count)).repeat(lengths_of(graph)) + graph.indices
    table = np.bincount(cells, graph.weights, count * count)
    table[:: count + 1] = 0
    filled: Array = (table > 0).nonzero()[0]
    indptr, columns = filled.searchsorted(np.arange(count + 1) * count), (filled % count).astype(np.int32)
    return Graph(indptr, columns, table.take(filled).astype(np.float32))
