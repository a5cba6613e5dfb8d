"""Merging nodes into a coarser graph, on CUDA. Each step is one launch, and one wait for a size."""

import cupy
import numpy as np

from ..interface import Array, Graph, Groups
from ..interface.graphs import CHAIN_STEPS, ELECTION_STEPS, STRONG
from .graphs import CudaGraphs, parts
from .launch import kernels
from .phases import SORT_PHASES, aligned, arena, in_phases, zeroed

TEAM = 4  # as in kernels/coarsening.cuh
ELECTION = STRONG, ELECTION_STEPS, CHAIN_STEPS
ELECTION_PHASES = 2 * (ELECTION_STEPS + 8)  # long rows take a phase of their own
SLICE_TRIES = 11  # the most slices of a contraction: kernels/coarsening.cuh's ROW_SLICES, and failed tries
CONTRACTION_PHASES = SLICE_TRIES * (SORT_PHASES + 3) + 2
FIXED_BYTES = 1 << 15  # scratch that any graph needs: a prefix sum's spans, a histogram and alignment
NODE_BYTES = 11  # scratch for each node, while groups are chosen
PARTIAL_ENTRIES = 4  # for each byte that holds the results of long rows' pieces
SORTED_BYTES, ENTRY_BYTES = 20, 8  # for each edge that a contraction sorts, and for each entry that it gives
AMPLE_BYTES = 1 << 27  # scratch up to this size is taken for the worst case, and beyond it for the usual one


class CudaAggregation(CudaGraphs):
    def aggregate(self, graph: Graph, free: Array | None) -> tuple[Array, int]:
        labels = cupy.empty(graph.size, np.int32)
        tallies, report = zeroed(ELECTION_PHASES, 1)
        scratch = arena(FIXED_BYTES + NODE_BYTES * graph.size + graph.entries // PARTIAL_ENTRIES)
        arguments = report, *scratch, *parts(graph), free, *ELECTION, labels
        in_phases(kernels("aggregate").choose_groups, graph.size * TEAM, tallies, *arguments)
        return labels, int(report[0])

    def contract(self, graph: Graph, groups: Groups) -> Graph:
        if graph.weights.dtype != np.float32:  # the kernel sorts a weight and a column as one key
            rows, columns = groups.labels[self.entry_rows(graph)], groups.labels[graph.indices]
            apart = cupy.flatnonzero(rows != columns)
            return self.assemble(rows[apart], columns[apart], graph.weights[apart], groups.count)
        indptr = cupy.empty(groups.count + 1, np.int64)
        worst = (SORTED_BYTES + ENTRY_BYTES) * graph.entries
        # Merging pairs leaves a third of the entries, and the kernel sorts in slices with what room is left.
        size = FIXED_BYTES + 4 * groups.count + min(worst, max(AMPLE_BYTES, 0.3 * worst))
        while True:
            scratch, size = arena(size)
            tallies, report = zeroed(CONTRACTION_PHASES, 3)
            arguments = report, scratch, size, *parts(graph), groups.labels, groups.count, indptr
            threads = max(graph.size * TEAM, graph.entries)
            in_phases(kernels("aggregate").contract_groups, threads, tallies, *arguments)
            lacking, entries, start = report.get().tolist()
            if not lacking:
                break
            size += max(lacking, 0.3 * worst)
            del scratch, arguments
        apart = aligned(4 * entries)
        both = scratch[start : start + apart + 4 * entries].copy()
        return Graph(indptr, both[: 4 * entries].view(np.int32), both[apart:].view(np.float32))
