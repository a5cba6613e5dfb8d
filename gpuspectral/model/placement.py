"""What a fitted model says of new rows, from their edges to its nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backends.interface import Array, Graph
from ..membership import walks
from ..pipeline import Clustering
from ..settings import ROTATIONS
from .fitted import Fitted
from .queries import Edges


@dataclass(frozen=True)
class Placement:
    """A batch of new rows. A copy of a fitted point gets that point's results."""

    state: Fitted
    edges: Edges

    @property
    def embedding(self) -> Array:
        state = self.state
        return self._or_own(self._extended(state.settings.unit_rows), state.node_rows, self.edges.own)

    @cached_property
    def labels(self) -> Array:
        """Each row's cluster, or −1 if it is noise."""
        backend, noise, (graph, own, spacing) = self.state.backend, self.state.noise, self.edges
        if noise is None:
            return self._chosen
        ordinary = self._or_own(backend.row_sums(self._votes) > 0, noise.kept, own)
        if spacing is not None:  # a saved model's rows of zero weight may have none
            limits = backend.multiply(graph, noise.limits) / (backend.row_sums(graph) + walks.TINY)
            ordinary &= spacing <= self._or_own(limits, noise.limits, own)
        return backend.xp.where(ordinary, self._chosen, np.int32(-1))

    @property
    def shares(self) -> Array:
        state, count = self.state, self.state.clusters.n_clusters
        return walks.shares(state.backend, self._votes, state.node_labels, count, self._chosen)

    @property
    def agreement(self) -> Array:
        """The share of each row's weight that goes to the cluster that it joins, and 0 for noise."""
        row_sums = self.state.backend.row_sums
        return row_sums(self._agreeing) / (row_sums(self._votes) + walks.TINY)

    def pinned(self) -> Edges:
        """The edges, with each row made a copy of a node in its cluster: its heaviest neighbour, if any."""
        state, backend, (graph, own, spacing) = self.state, self.state.backend, self.edges
        xp = backend.xp
        groups = backend.group(state.body.to_whole(state.clusters.labels + 1), state.clusters.n_clusters + 1)
        heaviest = backend.vote(self._agreeing, xp.arange(state.operator.size, dtype=np.int32))
        first = groups.members[groups.starts[self.labels + 1]]
        nodes = xp.where(backend.row_sums(self._agreeing) > 0, heaviest, first)
        if state.noise is not None:
            spacing = xp.where(self.labels < 0, np.inf, -np.inf)
        return Edges(graph, xp.where(own < 0, nodes, own), spacing)

    @cached_property
    def _votes(self) -> Graph:
        """The edges, with no weight on those to noise."""
        graph, noise = self.edges.graph, self.state.noise
        return graph if noise is None else graph.with_weights(graph.weights * noise.kept[graph.indices])

    @cached_property
    def _agreeing(self) -> Graph:
        """The edges, with weight only on those to the cluster that each row joins."""
        votes, backend = self._votes, self.state.backend
        ours = backend.take_rows(self.labels, backend.entry_rows(votes))
        return votes.with_weights(votes.weights * (ours == self.state.node_labels[votes.indices]))

    @cached_property
    def _chosen(self) -> Array:
        """The nearest centre in the embedding or, where the graph itself was cut, the edges' vote.

        A row with no edge to a cluster joins the largest.
        """
        state, backend, xp, own = self.state, self.state.backend, self.state.backend.xp, self.edges.own
        if (centres := state.clusters.centres) is None:
            labels, reached = backend.vote(self._votes, state.node_labels), backend.row_sums(self._votes)
        else:
            rows = self._extended(state.settings.unit_rows or state.settings.assign_labels in ROTATIONS)
            labels = backend.assign(rows, None, centres[None]).labels[0] % state.clusters.n_clusters
            reached = abs(rows).max(axis=1)
        if state.noise is not None:
            own = xp.where(state.noise.kept[xp.maximum(own, 0)], own, -1)
        return self._or_own(xp.where(reached > 0, labels, np.int32(state.largest)), state.node_labels, own)

    def _extended(self, unit_rows: bool) -> Array:
        rows = self.state.extension.at(self.state.backend, self._votes)
        return self.state.backend.leading_columns(rows, rows.shape[1], True)[0] if unit_rows else rows

    def _or_own(self, new: Array, of_nodes: Array, own: Array) -> Array:
        xp = self.state.backend.xp
        return xp.where((own if new.ndim == 1 else own[:, None]) < 0, new, of_nodes[xp.maximum(own, 0)])


def edited(state: Fitted, clustering: Clustering) -> Fitted:
    """With a cluster split or some merged. Rows of zero weight are pinned, to keep their labels too."""
    weightless = state.weightless and (state.weightless[0], Placement(state, state.weightless[1]).pinned())
    return replace(state, clustering=clustering, solved=None, weightless=weightless)
