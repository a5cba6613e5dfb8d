"""The steps of the cluster tree, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph
from ..interface import merging as rules
from ..interface.merging import LONGEST_ROW, Merges
from .graphs import parts, renumbered
from .launch import ROW_LANES, kernels
from .phases import arena, in_phases, zeroed

TEAM = 4  # as in kernels/coarsening.cuh
LACKS_BYTES, LACKS_PHASES = 1, 2  # as in kernels/merging.cu
MATCHING = rules.MUCH_SMALLER, rules.BEFORE_ITS_PARTS
SLACKENING = rules.SLACK, rules.MOST_SLACK, rules.LOOSENING, rules.STALLED
PHASES_PER_BIT = 256  # of the count of nodes; a bit takes two to five rounds of about fifteen phases
ENTRIES_PER_PHASE = 256  # more for a large graph, whose hubs and slices take many, and where room is cheap
# Scratch holds two levels at a time and a slice's sort. Merging a shape's nodes leaves about half of its
# entries. Paris is for features and networks, where few neighbours are shared and nearly all remain.
NODE_BYTES, ENTRY_BYTES, PARIS_ENTRY_BYTES = 32, 9, 19
LEAST_BYTES = 1 << 20  # so that a small graph is contracted in one slice
MATCHING_BYTES = 64  # a node, at most, in the first round; this binds only where nodes have few edges
CLUSTER_WORDS = 20  # of uint64, in a Cluster of kernels/refining.cu
SWEEP_PHASES = 4


class CudaMerging:
    def grow_tree(
        self, graph: Graph, links: Graph | None, mass: Array, sizes: Array | None, paris: bool
    ) -> Merges:
        n, entries = graph.size, graph.entries + (0 if links is None else links.entries)
        merges = Merges(cupy.empty(n, np.int32), *(cupy.empty(n, np.float32) for _ in Merges._fields[1:]))
        edges = *parts(graph), *((None,) * 3 if links is None else parts(links)[:3]), entries
        problem = *edges, mass, sizes, paris, *MATCHING, *SLACKENING, *merges
        size = NODE_BYTES * n + (PARIS_ENTRY_BYTES if paris else ENTRY_BYTES) * entries
        size = max(size, MATCHING_BYTES * n, LEAST_BYTES)
        phases = PHASES_PER_BIT * (n + 1).bit_length() + entries // ENTRIES_PER_PHASE
        while True:
            tallies, report = zeroed(phases, 1)
            kernel, threads = kernels("merging").grow, entries + TEAM * n
            in_phases(kernel, threads, tallies, phases, report, *arena(size), *problem)
            lacks = int(report[0])
            if lacks == LACKS_BYTES:
                size += size // 2
            elif lacks == LACKS_PHASES:
                phases *= 4
            else:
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

    def move_borders(
        self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int, pull: float
    ) -> Array:
        n, module = graph.size, kernels("borders")
        moved, lives_on = cupy.empty(n, np.int32), cupy.zeros(len(clusters), np.int32)
        module.move_borders.over(
            n * ROW_LANES, *parts(graph), labels, nodes, clusters, sweep, pull, LONGEST_ROW, moved, lives_on
        )
        module.restore_emptied.over(n, labels, n, lives_on, moved)
        return moved

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        n, (tallies, clusters) = graph.size, zeroed(1 + SWEEP_PHASES * sweeps, CLUSTER_WORDS * count)
        totals, leaving = cupy.empty((count, 2), np.float32), cupy.empty(n, np.float32)
        scratch = clusters.view(np.uint64), totals, leaving, cupy.empty(n, np.int32), cupy.empty(n, np.uint8)
        refined, problem = (
            cupy.empty(n, np.int32),
            (*parts(graph), mass, labels, count, sweeps, pull, LONGEST_ROW),
        )
        in_phases(kernels("refining").refine, n, tallies, *problem, *scratch, refined)
        return refined

    def vote(self, edges: Graph, labels: Array) -> Array:
        winners = cupy.empty(edges.size, np.int32)
        kernels("borders").vote.over(edges.size * ROW_LANES, *parts(edges), labels, winners)
        return winners
