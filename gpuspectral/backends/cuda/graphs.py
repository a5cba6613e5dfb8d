"""Building and reshaping sparse graphs on CUDA. The host waits only to learn the size of a result."""

import cupy
import numpy as np

from ..interface import Array, Graph, Groups
from ..interface.graphs import CHAIN_STEPS, ELECTION_STEPS, STRONG
from .launch import ROW_LANES, kernels
from .phases import SORT_PHASES, aligned, arena, in_phases, zeroed
from .transfers import running_totals

HUB = 1024  # one-way edges into a node; past this, sorting them is quicker than counting each one's place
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


def parts(graph: Graph) -> tuple[Array, Array, Array, int]:
    """A graph as kernels take it."""
    return *graph.arrays, graph.size


def renumbered(representatives: Array, flags: Array) -> tuple[Array, int]:
    """Labels from 0 and their count, where flags[node + 1] marks the nodes that represent others."""
    ranks = cupy.cumsum(flags)
    kernels("labels").renumber.over(len(representatives), ranks, len(representatives), representatives)
    return representatives, int(ranks[-1])


class CudaGraphs:
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        (n, k), module = indices.shape, kernels("symmetrise")
        indices = indices.copy() if indices.data.ptr % 16 else indices  # it is read 16 bytes at a time
        reverse, counts = cupy.empty((n, k), np.uint8), cupy.zeros(n + 2, np.int64)
        module.find_reverse.over(n * k, indices, n, k, mutual, HUB, reverse, counts)
        offsets = cupy.cumsum(counts)
        total, total_and_hubs = offsets[-2:].tolist()
        extras = cupy.empty(0 if mutual else total, np.uint64)
        if len(extras):
            module.list_extras.over(n * k, indices, reverse, n, k, offsets, counts, extras)
            if total_and_hubs > total:
                extras.sort()
        entries = total if mutual else n * k + total
        graph = unfilled(counts[:-1], entries, weights.dtype)
        lists = indices, weights, reverse, n, k, mutual, HUB, offsets, extras, len(extras)
        module.place_entries.over(n * k + len(extras) + 1, *lists, *graph.arrays)
        return graph

    def assemble(self, rows: Array, columns: Array, weights: Array, size: int) -> Graph:
        n, module = len(rows), kernels("assemble", Real=weights.dtype)
        if n == 0:
            return unfilled(cupy.zeros(size + 1, np.int64), 0, weights.dtype)
        module.entry_keys.over(n, rows, columns, n, keys := cupy.empty(n, np.uint64))
        order, heads = cupy.argsort(keys), cupy.empty(n + 1, np.int64)
        module.mark_runs.over(n, keys, order, n, heads)
        numbers, entries = running_totals(heads)
        graph = unfilled(cupy.empty(size + 1, np.int64), entries, weights.dtype)
        module.merge_runs.over(max(n, size + 1), keys, weights, order, numbers, n, size, *graph.arrays)
        return graph

    def entry_rows(self, graph: Graph) -> Array:
        rows = cupy.empty(graph.entries, np.int32)
        kernels("labels").entry_rows.over(graph.size * ROW_LANES, graph.indptr, graph.size, rows)
        return rows

    def subgraph(self, graph: Graph, nodes: Array) -> Graph:
        module = kernels("assemble", Real=graph.weights.dtype)
        numbers, counts = cupy.zeros(graph.size, np.int32), cupy.zeros(len(nodes) + 1, np.int64)
        module.number_nodes.over(len(nodes), nodes, len(nodes), numbers)
        launch = graph.size * ROW_LANES, *parts(graph), numbers
        module.keep_numbered.over(*launch, counts, None, None)
        kept = unfilled(*running_totals(counts), graph.weights.dtype)
        if kept.entries:
            module.keep_numbered.over(*launch, kept.indptr, kept.indices, kept.weights)
        return kept

    def components(self, graph: Graph, threshold: float = 0.0) -> tuple[Array, int]:
        n, module = graph.size, kernels("components", Real=graph.weights.dtype)
        parent, roots, flags = cupy.empty(n, np.int32), cupy.empty(n, np.int32), cupy.empty(n + 1, np.int64)
        module.start_trees.over(n, *parts(graph), threshold, parent)
        module.flatten_trees.over(n, n, parent)
        module.join_trees.over(n * ROW_LANES, *parts(graph), threshold, parent)
        module.find_roots.over(n + 1, n, parent, roots, flags)
        return renumbered(roots, flags)

    def group(self, labels: Array, count: int) -> Groups:
        n = len(labels)
        groups = Groups(labels, cupy.empty(n, np.int32), cupy.empty(count + 1, np.int64))
        members = kernels("labels").list_members
        members.over(max(n, count + 1), labels, cupy.argsort(labels), n, count, groups.members, groups.starts)
        return groups

    def aggregate(self, graph: Graph, free: Array | None) -> tuple[Array, int]:
        labels = cupy.empty(graph.size, np.int32)
        tallies, report = zeroed(ELECTION_PHASES, 1)
        scratch = arena(FIXED_BYTES + NODE_BYTES * graph.size + graph.entries // PARTIAL_ENTRIES)
        arguments = report, *scratch, *parts(graph), free, *ELECTION, labels
        in_phases(kernels("aggregate").choose_groups, graph.size * TEAM, tallies, *arguments)
        return labels, int(report[0])

    def contract(self, graph: Graph, groups: Groups) -> Graph:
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


def unfilled(indptr: Array, entries: int, dtype: np.dtype) -> Graph:
    """A graph whose columns and weights a kernel is about to write."""
    return Graph(indptr, cupy.empty(entries, np.int32), cupy.empty(entries, dtype))
