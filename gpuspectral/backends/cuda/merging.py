"""The steps of the cluster tree, on CUDA."""

from typing import Any

import cupy
import numpy as np

from ..interface import Array, Graph
from ..interface.merging import JUST_BELOW, LARGE, MANY, MOST_SLACK, MUCH, SLACK, STALLED, Merges
from .graphs import parts, renumbered
from .launch import ROW_LANES, THREADS, WARP, kernels
from .phases import arena, in_phases, zeroed

TEAM = 4  # as in kernels/coarsening.cuh
DONE, PAUSED, PROGRESS_WORDS = 0, 1, 40  # as in kernels/merging.cu
RULES = MUCH, JUST_BELOW, SLACK, MOST_SLACK, STALLED
# A launch pauses after this many phases or sorted entries, well before a display's watchdog would end it.
LAUNCH_PHASES, LAUNCH_ENTRIES = 4096, 1 << 26
# Scratch holds two levels at a time and a slice's sort. Merging a shape's nodes leaves about half of its
# entries. Paris is for features and networks, where few neighbours are shared and nearly all remain.
NODE_BYTES, ENTRY_BYTES, PARIS_ENTRY_BYTES = 32, 9, 19
LEAST_BYTES = 1 << 20  # so that a small graph is contracted in one slice
MATCHING_BYTES = 98  # a node, at most, in the first round; this binds only where nodes have few edges
SUM_WORDS = 9  # of uint64, in an ExactSum of kernels/exact_sums.cuh
MOST_PARTS, SWEEP_PHASES, SPAN = 32, 4, 4096  # as in kernels/refining.cu
WAITING_SPAN = 1024  # as in kernels/levels.cu
CURVE_BLOCKS = 1024  # at most; each adds up the totals of all before it


class CudaMerging:
    def grow_tree(
        self, graph: Graph, links: Graph | None, mass: Array, sizes: Array | None, paris: bool
    ) -> Merges:
        n, entries = graph.size, graph.entries + (0 if links is None else links.entries)
        merges = Merges(cupy.empty(n, np.int32), *(cupy.empty(n, np.float32) for _ in Merges._fields[1:]))
        edges = *parts(graph), *((None,) * 3 if links is None else links.arrays), entries
        problem = *edges, mass, sizes, paris, paris and n > LARGE, *RULES, *merges
        size = NODE_BYTES * n + (PARIS_ENTRY_BYTES if paris else ENTRY_BYTES) * entries
        size = max(size, MATCHING_BYTES * n, LEAST_BYTES)
        while not _grown(entries + TEAM * n, *arena(size), *problem):
            size += size // 2
        return merges

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        n = len(parent)
        tops, flags = cupy.empty(n, np.int32), cupy.empty(n + 1, np.int64)
        kernels("labels").climb.over(n, parent, undone, n, tops, flags)
        return renumbered(tops, flags)

    def leaving(self, graph: Graph, labels: Array) -> Array:
        sums = cupy.empty(graph.size, graph.weights.dtype)
        kernels("leaving", Real=sums.dtype).leaving.over(graph.size * ROW_LANES, *parts(graph), labels, sums)
        return sums

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        n, shared = graph.size, min(1 << (graph.size // (count * THREADS)).bit_length(), MOST_PARTS)
        tallies, sums = zeroed(1 + SWEEP_PHASES * sweeps, SUM_WORDS * shared * count)
        clusters = sums.view(np.uint64), cupy.empty(count, np.float32), cupy.empty(count, np.uint8)
        tables = cupy.empty((graph.entries // SPAN + 1) * min(count, MANY), np.float32)
        *nodes, refined = (cupy.empty(n, dtype) for dtype in (np.int32, np.uint8, np.int32))
        problem, threads = (*parts(graph), mass, labels, count, sweeps, pull), n + graph.entries // ROW_LANES
        scratch = shared, *clusters, tables, *nodes
        in_phases(kernels("refining").refine, threads, tallies, *problem, *scratch, refined)
        return refined

    def vote(self, edges: Graph, labels: Array) -> Array:
        winners = cupy.empty(edges.size, np.int32)
        kernels("votes").vote.over(edges.size * ROW_LANES, *parts(edges), labels, winners)
        return winners

    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        n, module, spans = len(sizes), kernels("levels"), -(-len(sizes) // WAITING_SPAN)
        counts, lasts = cupy.empty((steps, spans), np.int32), cupy.empty(steps, np.int64)
        waits = cupy.empty(n, np.int32)
        module.count_large.over(spans * WARP, sizes, n, small, steps, spans, counts)
        module.last_placed(steps, THREADS, sizes, n, small, spans, counts, lasts)
        module.waiting_times.over(n, sizes, n, small, steps, lasts, waits)
        return waits

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        n, module = len(order), kernels("levels")
        span = THREADS * -(-n // (THREADS * CURVE_BLOCKS))
        blocks, (bits, cut, chance) = -(-n // span), (cupy.empty(n) for _ in range(3))
        recorded, totals = (merges.weight, merges.mass, merges.other_mass), cupy.empty((3, blocks))
        module.sum_merges(blocks, THREADS, order, n, span, *recorded, bits, cut, chance, totals)
        module.finish_curve(blocks, THREADS, n, span, totals, bits, cut, chance)
        return bits, cut, chance


def _grown(threads: int, *arguments: Any) -> bool:
    """Launches `grow` until it is done, or has found its scratch too small."""
    resumed = None
    while True:
        tallies, report = zeroed(LAUNCH_PHASES, 1 + PROGRESS_WORDS)
        limits = LAUNCH_PHASES, LAUNCH_ENTRIES
        in_phases(kernels("merging").grow, threads, tallies, *limits, resumed, report, *arguments)
        if (outcome := int(report[0])) != PAUSED:
            return outcome == DONE
        resumed = report
