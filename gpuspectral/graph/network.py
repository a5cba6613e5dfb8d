"""The graph that is cut, and how its nodes relate to the caller's rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.weights import Scales
from ..neighbours.spaces import Space
from ..points.cloud import Frame
from ..points.order import inverse
from .weights import Kernel, take_scales

NEAR = 5


@dataclass(frozen=True)
class Nodes:
    """The distinct rows that have weight."""

    node_of_row: Array  # (rows,) int32: the row's own node, or one that stands in for it, or −1
    row_of_node: Array  # (nodes,) int32
    counts: Array | None = None  # (nodes,) float32, how many points each node stands for; None if one each
    space: Space | None = None  # their geometry, unless only a graph or some distances were given
    frame: Frame | None = None  # from the caller's coordinates to the space's, if there were points

    @property
    def size(self) -> int:
        return len(self.row_of_node)

    @property
    def dimensions(self) -> int | None:
        """The columns that vary, if there are points."""
        columns = None if self.space is None else self.space.dimensions
        return columns if self.frame is None else self.frame.varying or columns

    @property
    def scale(self) -> float:
        """The engine's lengths over the caller's, if there are points."""
        return 1.0 if self.frame is None else self.frame.scale

    def only(self, backend: Backend, kept: Array) -> tuple["Nodes", Array]:
        """Those that are `kept`, and their numbers among all.

        The others' rows go to the nearest node that is left, if there is a space, and else have no node.
        """
        groups, take, space = backend.group((~kept).astype(np.int32), 2), backend.take_rows, self.space
        count = int(groups.starts[1])
        nodes, others = groups.members[:count], groups.members[count:]
        stand_in = inverse(backend, groups.members)
        stand_in[others] = -1 if space is None else space.nearest(nodes, others)
        of_row = take(stand_in, backend.xp.maximum(self.node_of_row, 0))
        maps = backend.xp.where(self.node_of_row < 0, -1, of_row), take(self.row_of_node, nodes)
        counts = None if self.counts is None else take(self.counts, nodes)
        return Nodes(*maps, counts, space and space.subset(nodes), self.frame), nodes

    def merged(self, backend: Backend, kept: Array) -> "Nodes":
        """Those that are `kept`, each with the mean weight of the nodes that it now stands for."""
        xp, counts = backend.xp, self.counts
        left, _ = replace(self, node_of_row=xp.arange(self.size, dtype=np.int32)).only(backend, kept)
        if counts is not None:
            sets = backend.group(left.node_of_row, left.size)
            counts = backend.group_sums(sets, counts) / sets.sizes.astype(np.float32)
        return replace(left, node_of_row=backend.take_rows(left.node_of_row, self.node_of_row), counts=counts)

    def to_rows(self, backend: Backend, values: Array, unplaced: float = 0) -> Array:
        """A value for each node as one for each of the caller's rows; rows with no node get `unplaced`."""
        if self.space is not None or self.size == len(self.node_of_row):
            return backend.take_rows(values, self.node_of_row)
        result = backend.take_rows(values, backend.xp.maximum(self.node_of_row, 0))
        result[self.node_of_row < 0] = unplaced
        return result


@dataclass(frozen=True, kw_only=True)
class Network(Nodes):
    """Nodes with their edges. It does not depend on the number of clusters."""

    graph: Graph  # symmetric, with no diagonal
    kernel: Kernel | None = None  # that made the weights from distances, unless the graph was given
    scales: Scales | None = None  # of each node, if the weights are self-tuning
    near: Array | None = None  # (nodes, up to NEAR) squared distances to the nearest others, to judge noise
    weight_unit: float = 1.0  # what a weight of 1 in `graph` was in the caller's graph
    given: Graph | None = None  # the caller's graph, symmetrised, with its nodes of zero weight

    @classmethod
    def of(cls, backend: Backend, graph: Graph, counts: Array | None = None, **others: Any) -> "Network":
        """A node for each row. `others` are any further fields."""
        every = backend.xp.arange(graph.size, dtype=np.int32)
        return cls(every, every, counts, graph=graph, **others)

    def restricted(self, backend: Backend, kept: Array) -> "Network":
        """Without the nodes that are not `kept`."""
        left, nodes = self.only(backend, kept)
        graph, scales = backend.subgraph(self.graph, nodes), take_scales(backend, self.scales, nodes)
        near = None if self.near is None else backend.take_rows(self.near, nodes)
        return replace(self, **vars(left), graph=graph, scales=scales, near=near)

    def weighted(self, backend: Backend) -> tuple[Graph, Array | None]:
        """The graph as if every copy of a point had its own edges, and the weight among a node's copies."""
        if self.counts is None:
            return self.graph, None
        graph, counts = self.graph, self.counts
        loops = None if self.space is None else counts - counts.min()
        if loops is not None and self.scales is not None:
            loops *= self.scales.strength
        means = backend.take_rows(halves := counts / 2, backend.entry_rows(graph))
        means += backend.take_rows(halves, graph.indices)
        return graph.with_weights(graph.weights * means), loops

    def affinities(self, backend: Backend) -> Graph:
        """In the caller's row order. A row with no node of its own is linked to the row that stands in."""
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
