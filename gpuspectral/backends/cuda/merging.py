"""The steps of the cluster tree, on CUDA."""

import cupy
import numpy as np

from ..interface import Array, Graph
from ..interface.merging import BEFORE_ITS_PARTS, LONGEST_ROW, MUCH_SMALLER, Frontier, Merges, Round
from .graphs import parts, renumbered
from .launch import ROW_LANES, kernels


class CudaMerging:
    def merge_round(
        self, graph: Graph, groups: Frontier, paris: bool, slack: float, salt: int, merges: Merges
    ) -> Round:
        n, module = graph.size, kernels("merging")
        choice, labels, leaders = (cupy.empty(n, np.int32) for _ in range(3))
        weight, cut, passed_on, weakest = (cupy.empty(n, np.float32) for _ in range(4))
        flags, chosen = cupy.empty(n + 1, np.int64), (choice, weight, cut)
        module.choose.over(n * ROW_LANES, *parts(graph), groups.totals, paris, slack, salt, *chosen)
        rules = paris, slack, MUCH_SMALLER, BEFORE_ITS_PARTS
        module.merge.over(n, n, *chosen, *groups, *rules, *merges, labels, passed_on, flags)
        ranks = cupy.cumsum(flags)
        module.pack.over(n, n, ranks, groups.leaders, passed_on, labels, leaders, weakest)
        count = int(ranks[-1])
        return Round(labels, leaders[:count], weakest[:count])

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        n = len(parent)
        tops, flags = cupy.empty(n, np.int32), cupy.empty(n + 1, np.int64)
        kernels("merging").climb.over(n, parent, undone, n, tops, flags)
        return renumbered(tops, flags)

    def leaving(self, graph: Graph, labels: Array) -> Array:
        sums = cupy.empty(graph.size, graph.weights.dtype)
        kernels("leaving", Real=sums.dtype).leaving.over(graph.size * ROW_LANES, *parts(graph), labels, sums)
        return sums

    def move_borders(self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int) -> Array:
        n, module = graph.size, kernels("borders")
        moved, lives_on = cupy.empty(n, np.int32), cupy.zeros(len(clusters), np.int32)
        module.move_borders.over(
            n * ROW_LANES, *parts(graph), labels, nodes, clusters, sweep, LONGEST_ROW, moved, lives_on
        )
        module.restore_emptied.over(n, labels, n, lives_on, moved)
        return moved

    def vote(self, edges: Graph, labels: Array) -> Array:
        winners = cupy.empty(edges.size, np.int32)
        kernels("borders").vote.over(edges.size * ROW_LANES, *parts(edges), labels, winners)
        return winners
