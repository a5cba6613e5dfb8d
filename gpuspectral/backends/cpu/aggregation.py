"""Merging nodes into a coarser graph, on the CPU."""

import numpy as np

from ..interface import Array, Graph
from ..interface.graphs import CHAIN_STEPS, ELECTION_STEPS, STRONG
from .hashing import mix32
from .rows import by_row, lengths_of, taken
from .threads import Threads, row_slices

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns, weights


class CpuAggregation(Threads):
    def aggregate(self, graph: Graph, free: Array | None) -> tuple[Array, int]:
        n, nodes = graph.size, np.arange(graph.size)
        free = np.ones(n, bool) if free is None else free
        strong = self._strong_edges(graph, free)
        root = self._elect(n, strong)
        parent = nodes.copy()

        def join_roots(edges: Edges) -> None:
            chosen = np.flatnonzero(root.take(edges[1]) > root.take(edges[0]))
            _join_heaviest(parent, *(part[chosen] for part in edges))

        self.map(join_roots, strong)
        alone = np.flatnonzero(free & (parent == nodes) & (np.bincount(parent, minlength=n) == 1))
        edges = taken(graph, alone)
        _join_heaviest(parent, alone.repeat(lengths_of(edges)), edges.indices, edges.weights)
        parent = np.where(parent[parent] == nodes, np.minimum(parent, nodes), parent)
        end = nodes
        for _ in range(CHAIN_STEPS):
            end = parent[end]
        numbers = np.cumsum(np.bincount(end, minlength=n) > 0, dtype=np.int32)
        return numbers[end] - 1, int(numbers[-1])

    def _strong_edges(self, graph: Graph, free: np.ndarray) -> list[Edges]:
        """The edges that are at least STRONG times the heaviest at both ends, in slices of rows."""
        heaviest = self.by_slices(graph, lambda _, part: by_row(np.maximum, part.weights, part.indptr))
        lengths, bar = lengths_of(graph), np.where(free, np.float32(STRONG) * heaviest, np.float32(np.inf))

        def work(rows: slice) -> Edges:
            span = slice(graph.indptr[rows.start], graph.indptr[rows.stop])
            row = np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), lengths[rows])
            column, weight = graph.indices[span], graph.weights[span]
            kept = np.flatnonzero(weight >= np.maximum(np.repeat(bar[rows], lengths[rows]), bar.take(column)))
            return row[kept], column[kept], weight[kept]

        return self.map(work, row_slices(graph.size, graph.entries // graph.size // 2))

    def _elect(self, n: int, strong: list[Edges]) -> np.ndarray:
        """A mask of the roots: an independent set of the strong edges, chosen by priority."""
        counts = np.zeros(n, np.int64)
        self.map(lambda edges: np.add.at(counts, edges[0], 1), strong)
        priority = np.frexp(counts)[1].astype(np.int64) << 32 | mix32(np.arange(n, dtype=np.uint32))
        root, undecided = np.zeros(n, bool), counts > 0
        beaten, waiting = np.zeros(n, bool), np.zeros(n, bool)

        def upward(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
            kept = np.flatnonzero(priority.take(edges[1]) > priority.take(edges[0]))
            return edges[0][kept].astype(np.intp), edges[1][kept].astype(np.intp)

        def look_up(edges: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            rows, columns = edges
            beaten[rows[np.flatnonzero(root[columns])]] = True
            live = np.flatnonzero(undecided[columns] & ~beaten[rows])
            waiting[rows[live]] = True
            return rows[live], columns[live]

        rivals = self.map(upward, strong)
        for _ in range(ELECTION_STEPS):
            waiting[:] = False
            rivals = self.map(look_up, rivals)
            root |= undecided & ~beaten & ~waiting
            undecided &= waiting
        return root


def _join_heaviest(parent: np.ndarray, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
    """Point each row at its heaviest column. The bits of a positive float sort as its value does."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    best = np.maximum.reduceat(weights.view(np.int32).astype(np.int64) << 32 | columns, starts)
    parent[rows[starts]] = best & 0xFFFFFFFF
