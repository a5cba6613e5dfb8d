"""Building and reshaping sparse graphs."""

from typing import Any, Protocol

import numpy as np

from .types import Array, Graph, Groups

STRONG = 0.25  # an edge is strong above this share of the heaviest edge at either end
ELECTION_STEPS = 6  # settles all but a few nodes in a hundred, which then join a neighbour
RESISTANCE = 2.5  # half a group's, times its members' mean degree: 2 on a square grid, 3 on a triangular one
MOST_SOFTENING = 2.0  # `in_series` may weaken an edge this many times as much as in a uniform medium
CHAIN_STEPS = 8  # the most links of a chain of joins that a node follows to its root


class GraphOperations(Protocol):
    def symmetrise(self, indices: Array, weights: Array, mutual: bool) -> Graph:
        """(A + Aᵀ) / 2 of (n, k) neighbour lists with float32 weights; if `mutual`, its two-way edges."""

    def assemble(self, rows: Array, columns: Array, weights: Array, size: int) -> Graph:
        """The graph of `size` rows with these entries (int32, int32, float), summing any that repeat."""

    def entry_rows(self, graph: Graph) -> Array:
        """The row of each entry, int32."""

    def subgraph(self, graph: Graph, nodes: Array) -> Graph:
        """The graph among some nodes (int32, ascending), renumbered from 0."""

    def components(self, graph: Graph, threshold: float = 0.0) -> tuple[Array, int]:
        """int32 labels and their count, over edges heavier than `threshold`; numbered by their first node."""

    def group(self, labels: Array, count: int) -> Groups: ...

    def aggregate(self, graph: Graph, free: Array | None) -> tuple[Array, int]:
        """Labels and their count for one round of merging, of a float32 graph (Luby, 1986).

        Only `free` nodes (all, if None) have strong edges or join another. A node's priority is the bit
        length of its count of strong edges, then a hash. In each of ELECTION_STEPS simultaneous steps, an
        undecided node is out if a strong neighbour of higher priority is a root, and a root if all of those
        are out. Any node but a root joins the root to which it has the heaviest strong edge. A free node that
        is then alone joins its heaviest neighbour, so that merging never stalls. Ties go to the higher index.
        """

    def contract(self, graph: Graph, groups: Groups) -> Graph:
        """The graph between the groups of a float32 graph: R W Rᵀ without its diagonal."""


def in_series(backend: Any, graph: Graph, cut: Array, volume: Array, members: Array) -> Graph:
    """A contracted float32 graph, with the resistance inside each group put back.

    Contraction treats a group as a perfect conductor, so a smooth vector's energy doubles at every level,
    while that of a step across a weak cut stays right, and no one factor mends both. `cut` has the graph's
    row sums, and `volume` the degrees of each group's `members`, summed. kernels/coarsening.cuh agrees.
    """
    xp, take, rows = backend.xp, backend.take_rows, backend.entry_rows(graph)
    with np.errstate(all="ignore"):  # a group with no edges has no volume, and no use for a resistance
        resistance = (1 - cut / volume) * members.astype(np.float32) / volume
        volume, cut, resistance = (take(x, rows) + take(x, graph.indices) for x in (volume, cut, resistance))
        softening = xp.minimum(RESISTANCE * graph.weights * resistance, MOST_SOFTENING * (volume / cut - 1))
    return graph.with_weights(graph.weights / (1 + xp.maximum(softening, 0)))
