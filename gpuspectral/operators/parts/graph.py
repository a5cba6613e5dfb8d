"""A graph that is held in parts.

A part numbers its own nodes first, and then its ghosts: the nodes of other parts that its edges reach, in the
order of their parts and their numbers there. A ghost's row of the graph is empty, so one device's operations
give the right answer for the part's own nodes, once an exchange has brought the ghosts' values.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends.interface import Array, Backend, Graph, Groups
from ...sparse.laplacian import pencil_level
from ..device import DeviceOperator
from .tasks import Future, Spread, Tasks, in_order, numbers, spans


class Part(NamedTuple):
    """Arrays have a row for each own node and each ghost."""

    graph: Graph  # float32, as if every copy of a point had its own edges
    own: int
    points: Array
    counts: Array  # float32, like the rest: how many of the caller's rows each node stands for
    volume: Array  # its mass in the cluster tree
    mass: Array  # and in the eigenproblem

    @classmethod
    def of(cls, operator: DeviceOperator, own: int, points: Array, laplacian: str) -> "Part":
        """One device's operator, on the part's nodes and ghosts, says what copies add to edges and masses.

        If clusters are balanced by their points, the volume is the degree until the mean of all is known.
        """
        backend, counts, (graph, loops) = operator.backend, operator.network.counts, operator.weighted
        counts = backend.xp.ones(operator.size, np.float32) if counts is None else counts
        mass = pencil_level(backend, graph, laplacian, counts, loops).mass
        return cls(graph, own, points, counts, operator.degree if operator.by_size else operator.volume, mass)

    def inner_graph(self, backend: Backend) -> Graph:
        return backend.subgraph(self.graph, backend.xp.arange(self.own, dtype=np.int32))


class Borders:
    """Which of each part's nodes are ghosts in which other parts."""

    def __init__(self, tasks: Tasks, exports: Spread, sizes: Spread) -> None:
        """`exports` has each part's {receiver: its own nodes, ascending}, and `sizes` its count of nodes."""
        self.tasks, self.exports, receivers = tasks, exports, tasks.measure(list, exports)
        self.sizes: dict[int, int] = {part: size for part, size in tasks.collect(sizes).items() if size}
        self.senders = {part: [each for each in self.sizes if part in receivers[each]] for part in self.sizes}

    def inboxes(self, outboxes: Spread) -> Spread:
        """Each part gets its neighbours' whole outboxes, which are too small to be worth a task a message."""
        return {part: {each: outboxes[each] for each in senders} for part, senders in self.senders.items()}

    def exchange(self, values: Spread) -> Spread:
        """Each part's own rows of `values`, followed by its ghosts' rows."""
        inboxes = self.inboxes(self.tasks.each(_send, values, self.exports))
        return self.tasks.each(_receive, numbers(self.sizes), self.sizes, values, inboxes)

    def scatter(self, values: Future) -> Spread:
        """One task's rows for all the nodes, as each part's own rows."""
        return self.tasks.split(self.tasks.one(_divide, values, where=spans(self.sizes)), self.sizes)

    def names(self, labels: Spread | None = None) -> Spread:
        """For each node and ghost, its part × 2³² + its label there, or else its number."""
        return self.exchange(self.tasks.each(_name, numbers(self.sizes), self.sizes, labels or {}))


@dataclass(frozen=True)
class Parts:
    each: Spread  # of `Part`; none is empty
    borders: Borders

    @property
    def size(self) -> int:
        return sum(self.borders.sizes.values())

    def contracted(self, labels: Spread) -> tuple["Parts", Spread]:
        """The graph between groups, which each part has numbered from 0; and each part's `Groups`."""
        tasks, exports = self.borders.tasks, self.borders.exports
        merged = tasks.each(_contract, self.each, exports, self.borders.names(labels))
        each, groups, exports, sizes = tasks.unzip(merged, 4)
        return Parts(each, Borders(tasks, exports, sizes)), groups

    def only(self, kept: Spread) -> "Parts":
        """`kept` is a mask of the nodes and ghosts."""
        tasks = self.borders.tasks
        each, exports, sizes = tasks.unzip(tasks.each(_restrict, self.each, self.borders.exports, kept), 3)
        borders = Borders(tasks, exports, sizes)
        return Parts({part: each[part] for part in borders.sizes}, borders)


def whole(backend: Backend, parts: Spread, names: Spread) -> Part:
    """In a task that has all the parts: their own nodes end to end."""
    xp, listed = backend.xp, list(zip(in_order(parts), in_order(names), strict=True))
    every = xp.concatenate([named[: part.own] for part, named in listed])
    entries = []
    for part, named in listed:
        places, graph = xp.searchsorted(every, named).astype(np.int32), part.graph
        entries.append((places[backend.entry_rows(graph)], places[graph.indices], graph.weights))
    rows, columns, weights = map(xp.concatenate, zip(*entries, strict=True))
    values = zip(*([each[: part.own] for each in part[2:]] for part, _ in listed), strict=True)
    graph = backend.assemble(rows, columns, weights, len(every))
    return Part(graph, len(every), *map(xp.concatenate, values))


def first_members(groups: Groups) -> Array:
    return groups.members[groups.starts[:-1]]


def _send(backend: Backend, values: Array, exports: Spread) -> Spread:
    return {other: values[nodes] for other, nodes in exports.items()}


def _receive(backend: Backend, part: int, own: int, values: Array, inbox: Spread) -> Array:
    return backend.xp.concatenate([values[:own], *(outbox[part] for outbox in in_order(inbox))])


def _divide(backend: Backend, values: Array, where: dict[int, slice]) -> Spread:
    return {part: values[span].copy() for part, span in where.items()}


def _name(backend: Backend, part: int, own: int, labels: Array | None) -> Array:
    return (backend.xp.arange(own) if labels is None else labels.astype(np.int64)) + (part << 32)


def _contract(
    backend: Backend, part: Part, exports: Spread, names: Array
) -> tuple[Part, Groups, Spread, int]:
    xp, labels = backend.xp, (names & 0xFFFFFFFF).astype(np.int32)
    own, (ghosts, of_ghosts) = int(labels[: part.own].max()) + 1, xp.unique(names[part.own :], False, True)
    labels[part.own :] = own + of_ghosts
    groups = backend.group(labels, own + len(ghosts))
    sums = (backend.group_sums(groups, each) for each in (part.counts, part.volume, part.mass))
    coarse = Part(backend.contract(part.graph, groups), own, part.points[first_members(groups)], *sums)
    return coarse, groups, {other: xp.unique(labels[nodes]) for other, nodes in exports.items()}, own


def _restrict(backend: Backend, part: Part, exports: Spread, kept: Array) -> tuple[Part | None, Spread, int]:
    if not (own := backend.count(kept[: part.own])):
        return None, {}, 0
    nodes, number = backend.xp.flatnonzero(kept).astype(np.int32), backend.xp.cumsum(kept, dtype=np.int32) - 1
    left = Part(backend.subgraph(part.graph, nodes), own, *(each[nodes] for each in part[2:]))
    return left, {other: number[sent[kept[sent]]] for other, sent in exports.items()}, own
