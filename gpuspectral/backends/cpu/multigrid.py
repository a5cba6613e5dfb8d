"""The multigrid hierarchy and its cycle on the CPU."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Flag, Graph, Level
from ..interface.blocks import DAMPING
from ..interface.graphs import in_series
from ..interface.multigrid import PARENTS, RANKED_BITS, WHOLE, Coarsening, Hierarchy, Modes
from .aggregation import CpuAggregation
from .blocks import CpuBlocks
from .graphs import CpuGraphs
from .rows import Slabs, as_matrix, product, scaled, slabs_of, stacked
from .threads import rows_of


class Transfer(NamedTuple):
    """The interpolation between a level and the next coarser one, with the finer one's degrees and masses."""

    degree: np.ndarray
    mass: np.ndarray
    up: Slabs  # Q
    down: Slabs  # Qᵀ


class CpuMultigrid(CpuGraphs, CpuAggregation, CpuBlocks):
    free_size, dense_per_sparse = 128, 3.0

    def coarsen(self, level: Level, protected: int, coarsest: int) -> Coarsening:
        levels, transfers = [level], []
        while len(levels) == 1 or levels[-1].graph.size > coarsest:
            transfer, coarse = self._coarser(levels[-1], protected)
            transfers.append(transfer)
            levels.append(coarse)
        sizes, entries = zip(*((each.graph.size, each.graph.entries) for each in levels), strict=True)
        weights = as_matrix(levels[-1].graph).toarray()
        return Coarsening(Hierarchy(sizes, entries, transfers), levels[1:], weights, levels[-1].mass)

    def carry_up(self, coarsening: Coarsening, block: Array, shift: float) -> Array:
        between = zip(coarsening.graphs, coarsening.hierarchy.transfers[1:], strict=False)
        for level, transfer in reversed(list(between)):
            block = self.smooth(level, product(self, transfer.up, block), None, shift)
        return block

    def interpolate(self, hierarchy: Hierarchy, block: Array, out: Array) -> None:
        product(self, hierarchy.transfers[0].up, block, out)

    def cycle(
        self, hierarchy: Hierarchy, modes: Modes, rhs: Array, shift: Array, out: Array, skip: Flag = None
    ) -> None:
        rhs_by_level, typed_shift = [rhs], rhs.dtype.type(shift)
        for transfer in hierarchy.transfers:
            rhs_by_level.append(product(self, transfer.down, rhs_by_level[-1]))
        block = modes.vectors @ (modes.vectors.T @ rhs_by_level.pop() / (modes.values + typed_shift)[:, None])
        for transfer in reversed(hierarchy.transfers):
            level_rhs = rhs_by_level.pop()
            finish = partial(_with_jacobi_step, transfer, level_rhs, typed_shift)
            block = product(self, transfer.up, block, level_rhs if rhs_by_level else out, finish)

    def _coarser(self, fine: Level, protected: int) -> tuple[Transfer, Level]:
        n, free = fine.graph.size, None
        if fine.mass is not fine.degree:
            ratios = (fine.degree / fine.mass).view(np.int32) & RANKED_BITS
            rank = min(protected, n // 4)
            free = ratios >= np.partition(ratios, rank)[rank]
        groups = self.group(*self.aggregate(fine.graph, free))
        copying = as_matrix(Graph(np.arange(n + 1), groups.labels, np.ones(n, np.float32)), groups.count)
        parents, shares = np.empty((n, PARENTS), np.int32), np.empty((n, PARENTS), np.float32)

        def work(rows: slice) -> Graph:
            links = as_matrix(rows_of(fine.graph, rows), n) @ copying
            parents[rows], shares[rows] = _interpolation(links, groups.labels[rows], fine.degree[rows])
            return Graph(links.indptr, links.indices, links.data)

        graph = self.between(stacked(self.map(work, self.few_slices(n, fine.graph.entries))), groups)
        volume = self.group_sums(groups, fine.degree)
        graph = in_series(self, graph, self.row_sums(graph), volume, groups.sizes)
        up = as_matrix(Graph(np.arange(n + 1) * PARENTS, parents.ravel(), shares.ravel()), groups.count)
        up.eliminate_zeros()
        slabs = (slabs_of(Graph(m.indptr, m.indices, m.data), m.shape[1]) for m in (up, up.T.tocsr()))
        coarse = Level(graph, self.row_sums(graph), self.group_sums(groups, fine.mass))
        return Transfer(fine.degree, fine.mass, *slabs), coarse


def _with_jacobi_step(at: Transfer, rhs: Array, shift: Array, rows: slice, part: Array) -> Array:
    return np.add(part, scaled(DAMPING / (at.degree[rows] + shift * at.mass[rows]), rhs[rows]), out=part)


def _interpolation(links: csr_array, own: np.ndarray, degree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows of Q, as parents and shares, from those nodes' summed weights (`links`) to each group.

    A key packs a weight above its group, and sorts by weight since a positive float's bits do.
    """
    lengths = np.diff(links.indptr)
    linked = np.flatnonzero(lengths)
    keys = links.data.view(np.int32).astype(np.int64) << 32 | links.indices
    inside = np.flatnonzero(links.indices == np.repeat(own, lengths))
    chosen = np.zeros((PARENTS, len(own)), np.int64)
    chosen[0, np.repeat(np.arange(len(own)), lengths)[inside]] = keys[inside]
    keys[inside] = 0
    for slot in range(1, PARENTS):
        chosen[slot, linked] = np.maximum.reduceat(keys, links.indptr[linked])
        if slot < PARENTS - 1:
            keys *= keys != np.repeat(chosen[slot], lengths)
    weights = (chosen >> 32).astype(np.int32).view(np.float32)
    weights[0] += np.float32((1 - DAMPING) / DAMPING) * degree
    shares = np.rint(weights / np.maximum(weights.sum(axis=0), np.finfo(np.float32).tiny) * WHOLE)
    shares[0] = WHOLE - shares[1:].sum(axis=0)
    chosen[0] = own
    return chosen.astype(np.int32).T, shares.T / WHOLE
