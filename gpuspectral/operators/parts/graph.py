"""A graph that is held in parts.

A part numbers its own nodes first, and then its ghosts: the nodes of other parts that its edges reach, in the
order of their parts and their numbers there. A ghost's row of the graph is empty, so one device's operations
give the right answer for the part's own nodes, once an exchange has brought the ghosts' values.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...backends.interface import Array, Backend, Graph, Groups
from ...sparse.laplacian import pencil_level
from ..device import DeviceOperator
from .tasks import Future, Spread, Tasks, in_order, numbers, spans


class Part(NamedTuple):
    """One part of the graph. Its arrays have a row for each own node, and then for each ghost."""

    graph: Graph  # float32, as if every copy of a point had its own edges
    own: int  # how many nodes are its own
    points: Array
    counts: Array  # float32, like the rest: how many of the caller's rows each node stands for
    volume: Array  # its mass in the cluster tree
    mass: Array  # its mass in the eigenproblem

    @classmethod
    def of(cls, operator: DeviceOperator, own: int, points: Array, laplacian: str) -> "Part":
        """Take the weights and masses, copies included, from an operator on the part's nodes and ghosts.

        If clusters are balanced by their points, `volume` holds the degree until `PartsOperator.of` has the
        mean degree of all the parts.
        """
        backend, counts, (graph, loops) = operator.backend, operator.network.counts, operator.weighted
        counts = backend.xp.ones(operator.size, np.float32) if counts is None else counts
        mass = pencil_level(backend, graph, laplacian, counts, loops).mass
        return cls(graph, own, points, counts, operator.degree if operator.by_size else operator.volume, mass)

    def inner_graph(self, backend: Backend) -> Graph:
        """The edges among the part's own nodes."""
        return backend.subgraph(self.graph, backend.xp.arange(self.own, dtype=np.int32))


class Halo:
    """The halo exchange, which knows which of each part's nodes are ghosts in which other parts."""

    def __init__(self, tasks: Tasks, exports: Spread, sizes: Spread) -> None:
        """`exports` has each part's {receiver: its own nodes, ascending}, and `sizes` its count of nodes."""
        self.tasks, self.exports = tasks, exports
        receivers = tasks.measure(list, exports)
        self.sizes: dict[int, int] = {part: size for part, size in tasks.collect(sizes).items() if size}
        self.senders = {part: [each for each in self.sizes if part in receivers[each]] for part in self.sizes}

    def inboxes(self, outboxes: Spread) -> Spread:
        """Each part gets its neighbours' whole outboxes, which are too small to be worth a task a message."""
        return {part: {each: outboxes[each] for each in senders} for part, senders in self.senders.items()}

    def exchange(self, values: Spread) -> Spread:
        """Each part's own rows of `values`, followed by its ghosts' rows."""
        inboxes = self.inboxes(self.tasks.each(outbox_of, values, self.exports))
        return self.tasks.each(_receive, numbers(self.sizes), self.sizes, values, inboxes)

    def scatter(self, values: Future) -> Spread:
        """Divide one task's array, which has a row for every node, into each part's own rows."""
        return self.tasks.split(self.tasks.one(divided, values, sizes=self.sizes), self.sizes)

    def ids(self, labels: Spread | None = None) -> Spread:
        """A global id for each node and ghost: its part × 2³² + its label there, by default its number."""
        return self.exchange(self.tasks.each(_global_ids, numbers(self.sizes), self.sizes, labels or {}))


@dataclass(frozen=True)
class Parts:
    each: Spread  # of `Part`; none is empty
    halo: Halo

    @property
    def size(self) -> int:
        return sum(self.halo.sizes.values())

    def contracted(self, labels: Spread) -> tuple["Parts", Spread]:
        """Contract each part's groups, numbered from 0 by `labels`. Returns the result and the `Groups`."""
        tasks, exports = self.halo.tasks, self.halo.exports
        merged = tasks.each(_contract, self.each, exports, self.halo.ids(labels))
        each, groups, exports, sizes = tasks.unzip(merged, 4)
        return Parts(each, Halo(tasks, exports, sizes)), groups

    def only(self, kept: Spread) -> "Parts":
        """The subgraph of the nodes and ghosts that the masks `kept` select. Emptied parts are dropped."""
        tasks = self.halo.tasks
        each, exports, sizes = tasks.unzip(tasks.each(_restrict, self.each, self.halo.exports, kept), 3)
        halo = Halo(tasks, exports, sizes)
        return Parts({part: each[part] for part in halo.sizes}, halo)


def concatenated(backend: Backend, parts: Spread, ids: Spread) -> Part:
    """Join all the parts into one without ghosts, with their own nodes in the order of the parts."""
    xp = backend.xp
    listed = list(zip(in_order(parts), in_order(ids), strict=True))
    every = xp.concatenate([its_ids[: part.own] for part, its_ids in listed])
    entries = []
    for part, its_ids in listed:
        places, graph = xp.searchsorted(every, its_ids).astype(np.int32), part.graph
        entries.append((places[backend.entry_rows(graph)], places[graph.indices], graph.weights))
    rows, columns, weights = map(xp.concatenate, zip(*entries, strict=True))
    values = zip(*([each[: part.own] for each in part[2:]] for part, _ in listed), strict=True)
    graph = backend.assemble(rows, columns, weights, len(every))
    return Part(graph, len(every), *map(xp.concatenate, values))


def among_all(backend: Backend, kept: Array, values: Array | None, others: Any) -> Array:
    """The `kept` nodes' values at their places among all the part's nodes."""
    result = backend.xp.full(len(kept), others)
    if values is not None:  # a part may have kept none, and values may end before the ghosts
        result[backend.xp.flatnonzero(kept)[: len(values)]] = values
    return result


def outbox_of(backend: Backend, values: Array, exports: Spread) -> Spread:
    """For each receiver, the values of the nodes that it is sent."""
    return {other: values[nodes] for other, nodes in exports.items()}


def _receive(backend: Backend, part: int, own: int, values: Array, inbox: Spread) -> Array:
    return backend.xp.concatenate([values[:own], *(outbox[part] for outbox in in_order(inbox))])


def divided(backend: Backend, values: Array, sizes: dict[int, int]) -> Spread:
    """Values that are end to end in the order of the parts, as each one's own."""
    return {part: values[span].copy() for part, span in spans(sizes).items()}


def _global_ids(backend: Backend, part: int, own: int, labels: Array | None) -> Array:
    return (backend.xp.arange(own) if labels is None else labels.astype(np.int64)) + (part << 32)


def _contract(backend: Backend, part: Part, exports: Spread, ids: Array) -> tuple[Part, Groups, Spread, int]:
    xp, labels = backend.xp, (ids & 0xFFFFFFFF).astype(np.int32)
    own = int(labels[: part.own].max()) + 1
    ghosts, of_ghosts = xp.unique(ids[part.own :], return_inverse=True)
    labels[part.own :] = own + of_ghosts
    groups = backend.group(labels, own + len(ghosts))
    sums = (backend.group_sums(groups, each) for each in (part.counts, part.volume, part.mass))
    coarse = Part(backend.contract(part.graph, groups), own, part.points[groups.firsts], *sums)
    return coarse, groups, {other: xp.unique(labels[nodes]) for other, nodes in exports.items()}, own


def _restrict(backend: Backend, part: Part, exports: Spread, kept: Array) -> tuple[Part | None, Spread, int]:
    if not (own := backend.count(kept[: part.own])):
        return None, {}, 0
    nodes = backend.xp.flatnonzero(kept).astype(np.int32)
    number = backend.xp.cumsum(kept, dtype=np.int32) - 1
    left = Part(backend.subgraph(part.graph, nodes), own, *(each[nodes] for each in part[2:]))
    return left, {other: number[sent[kept[sent]]] for other, sent in exports.items()}, own
