"""The repairs of mending.py, carried out on a network that one device holds."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from ..backends.interface import Array, Backend, Groups
from ..backends.interface.weights import Scales
from ..neighbours.links import LINKS, spanning_tree, thinned
from ..neighbours.spaces import PointSpace
from ..report import Report
from ..settings import Settings
from ..sparse.pieces import Pieces
from . import defaults, density, weights
from .mending import mend
from .network import Network, no_edges
from .specks import Census, Verdict


def repair(backend: Backend, network: Network, settings: Settings, report: Report) -> Network:
    """The network without its specks, and with its pieces found."""
    if not settings.repairs:
        return replace(network, pieces=Pieces(*backend.components(network.graph)))
    return mend(NetworkSite(backend, network), settings, report)


class NetworkSite:
    """A `mending.Site`."""

    def __init__(self, backend: Backend, network: Network) -> None:
        self.backend, self.network = backend, network
        self.given = network.space is None  # and the caller's own weights are not ours to call weak
        self.n_neighbors = 0 if network.kernel is None else network.kernel.n_neighbors
        self.labels, self.count = (
            backend.components(network.graph)
            if self.given
            else weights.strong_groups(backend, network.graph, network.scales)
        )

    @cached_property
    def groups(self) -> Groups:
        return self.backend.group(self.labels, self.count)

    @cached_property
    def census(self) -> Census | None:
        if self.count == 1:
            return None
        backend, groups, counts = self.backend, self.groups, self.network.counts
        graph, loops = self.network.weighted(backend)
        between = no_edges(backend, self.count) if self.given else backend.contract(graph, groups)
        degree = backend.row_sums(graph)
        volumes = backend.group_sums(groups, degree if loops is None else degree + loops)
        counted = () if counts is None else (backend.group_sums(groups, counts), counts.min(keepdims=True))
        indptr, starts, volumes, ties, columns, *weighed = _to_host_together(
            backend, between.indptr, groups.starts, volumes, between.weights, between.indices, *counted
        )
        nodes = np.diff(starts)
        sizes, lightest = weighed or (nodes, np.ones(1))
        matrix = csr_array((ties.astype(float), columns, indptr), (self.count, self.count))
        return Census(matrix, nodes, sizes.astype(float), volumes.astype(float), float(lightest[0]))

    def contacts(self, minor: np.ndarray) -> np.ndarray | None:
        backend, take = self.backend, self.backend.take_rows
        space, kernel, scales = self.network.space, self.network.kernel, self.network.scales
        if scales is None or kernel is None or not isinstance(space, PointSpace):
            return None
        order, left = self._last(minor)
        nodes = order[left:]
        indices, squared = space.subset(order[:left]).query(take(space.points, nodes), 1)
        ours, theirs = (
            Scales(*(take(part, each) for part in scales)) for each in (nodes, take(order, indices.ravel()))
        )
        touching = density.contacts(backend, ours, theirs, squared.ravel(), kernel.typical)
        members = backend.group(take(self.labels, nodes), self.count)
        return backend.to_host(backend.group_sums(members, touching))

    def whole(self) -> Network:
        found = (self.labels, 1) if self.count == 1 else self.backend.components(self.network.graph)
        return replace(self.network, pieces=Pieces(*found))

    def without(self, verdict: Verdict) -> Network:
        backend, network, pieces = self.backend, self.network, self._by_node(verdict.piece)
        if (speck := verdict.piece < 0).any():
            order, left = self._last(speck)
            network, pieces = network.first(backend, order, left), backend.take_rows(pieces, order[:left])
        return replace(network, pieces=Pieces(pieces, verdict.number))

    def linked(self, repaired: Network) -> tuple[Network, coo_array]:
        assert repaired.space is not None and repaired.pieces is not None
        links = spanning_tree(self.backend, repaired.space, repaired.pieces)
        return replace(repaired, links=links), links

    def widened(self, fragment: np.ndarray, stride: int) -> "NetworkSite":
        backend, network = self.backend, self.network
        assert network.space is not None
        xp, graph, nodes = backend.xp, network.graph, thinned(backend, self.groups, stride)
        neighbours, _ = network.space.subset(nodes).neighbours(min(LINKS, len(nodes) - 1))
        scales = backend.local_scales(neighbours, 1, 1)
        if network.scales is not None:
            scales = scales._replace(strength=backend.take_rows(network.scales.strength, nodes))
        values = backend.tuned_weights(
            neighbours, scales, scales, defaults.SHAPES.sharpness, 1, weights.FLOOR
        )
        rows = xp.flatnonzero(self._by_node(fragment)[nodes])
        ours = xp.repeat(nodes[rows], values.shape[1])
        theirs, values = nodes[neighbours.indices[rows]].ravel(), values[rows].ravel()
        wider = backend.assemble(
            xp.concatenate([backend.entry_rows(graph), ours, theirs]),
            xp.concatenate([graph.indices, theirs, ours]),
            xp.concatenate([graph.weights, values, values]),
            graph.size,
        )
        return NetworkSite(backend, replace(network, graph=wider))

    def _by_node(self, by_group: np.ndarray) -> Array:
        return self.backend.take_rows(self.backend.from_host(by_group.astype(np.int32)), self.labels)

    def _last(self, which: np.ndarray) -> tuple[Array, int]:
        """The nodes in order but with those of some groups at the end, and how many come before them."""
        assert self.census is not None
        return self.backend.group(self._by_node(which), 2).members, int(self.census.nodes[~which].sum())


def _to_host_together(backend: Backend, *vectors: Array) -> list[np.ndarray]:
    """Vectors whose items have 4 or 8 bytes, with one wait for the device."""
    words = [vector.view(np.int32) for vector in vectors]
    parts = np.split(backend.to_host(backend.xp.concatenate(words)), np.cumsum([len(each) for each in words]))
    return [part.view(vector.dtype) for part, vector in zip(parts, vectors, strict=False)]
