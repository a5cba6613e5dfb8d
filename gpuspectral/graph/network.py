"""The graph that is cut, and how its nodes relate to the caller's rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.weights import Scales
from ..neighbours.spaces import Space
from ..points.cloud import Frame
from ..points.order import inverse
from ..sparse.pieces import Pieces
from .weights import Kernel, take_scales


def no_edges(backend: Backend, size: int) -> Graph:
    xp = backend.xp
    return Graph(xp.zeros(size + 1, np.int64), xp.empty(0, np.int32), xp.empty(0, np.float32))


@dataclass(frozen=True)
class Network:
    graph: Graph  # symmetric, with no diagonal
    node_of_row: Array  # (rows,) int32: the row's own node, or one that stands in for it, or −1
    row_of_node: Array  # (nodes,) int32
    counts: Array | None = None  # (nodes,) float32, how many points each node stands for; None if one each
    space: Space | None = None  # the nodes' geometry, unless the graph was given
    frame: Frame | None = None  # from the caller's coordinates to the space's, if there were points
    kernel: Kernel | None = None
    scales: Scales | None = None  # of each node, if the weights are self-tuning
    pieces: Pieces | None = None  # found by the repairs
    links: coo_array | None = None  # the shortest that join the pieces, if the repairs looked for them
    weight_unit: float = 1.0  # what a weight of 1 in `graph` was in the caller's graph
    given: Graph | None = None  # the caller's graph, symmetrised, before anything was set aside
    aside: tuple[tuple[Space, Array], ...] = ()  # nodes that were set aside, and a row of each

    def restricted(self, backend: Backend, kept: Array) -> "Network":
        """Without the nodes that are not `kept`."""
        groups = backend.group((~kept).astype(np.int32), 2)
        return self.first(backend, groups.members, int(groups.starts[1]))

    def first(self, backend: Backend, order: Array, count: int) -> "Network":
        """Only the first `count` nodes of an order, in which both they and the others ascend.

        The others' rows go to the nearest node that is left, if there is a space, and else have no node.
        """
        take, space, nodes, others = backend.take_rows, self.space, order[:count], order[count:]
        stand_in, aside = inverse(backend, order), self.aside
        if space is None:
            stand_in[others] = -1
            node_of_row = backend.xp.where(self.node_of_row < 0, -1, stand_in[self.node_of_row])
        else:
            stand_in[others] = space.nearest(nodes, others)
            node_of_row = take(stand_in, self.node_of_row)
            aside = (*aside, (space.subset(others), take(self.row_of_node, others)))
        return replace(
            self,
            graph=backend.subgraph(self.graph, nodes),
            node_of_row=node_of_row,
            row_of_node=take(self.row_of_node, nodes),
            counts=None if self.counts is None else take(self.counts, nodes),
            space=None if space is None else space.subset(nodes),
            scales=take_scales(backend, self.scales, nodes),
            aside=aside,
        )

    def weighted(self, backend: Backend) -> tuple[Graph, Array | None]:
        """The graph as if every copy of a point had its own edges, and the weight among a node's copies."""
        if self.counts is None:
            return self.graph, None
        graph, counts = self.graph, self.counts
        ends = backend.take_rows(counts, backend.entry_rows(graph)) + backend.take_rows(counts, graph.indices)
        loops = None if self.space is None else counts - counts.min()
        if loops is not None and self.scales is not None:
            loops *= self.scales.strength
        return graph.with_weights(graph.weights * ends / 2), loops

    def to_rows(self, backend: Backend, values: Array, unplaced: float = 0) -> Array:
        """A value for each node as one for each of the caller's rows; rows with no node get `unplaced`."""
        if self.space is not None or len(self.row_of_node) == len(self.node_of_row):
            return backend.take_rows(values, self.node_of_row)
        result = backend.take_rows(values, backend.xp.maximum(self.node_of_row, 0))
        result[self.node_of_row < 0] = unplaced
        return result

    def affinities(self, backend: Backend) -> Graph:
        """In the caller's row order. A row with no node of its own is tied to the row that stands for it."""
        if self.given is not None:
            return self.given.with_weights(self.given.weights * self.weight_unit)
        xp, graph, first = backend.xp, self.graph, self.row_of_node
        every = xp.arange(len(self.node_of_row), dtype=np.int32)
        others = every[(first[self.node_of_row] != every) & (self.node_of_row >= 0)]
        stand_ins = first[self.node_of_row[others]]
        rows = xp.concatenate([first[backend.entry_rows(graph)], others, stand_ins])
        columns = xp.concatenate([first[graph.indices], stand_ins, others])
        weights = xp.concatenate([graph.weights, xp.ones(2 * len(others), graph.weights.dtype)])
        return backend.assemble(rows, columns, weights, len(every))
