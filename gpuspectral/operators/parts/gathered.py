"""A small graph that stands for the whole: each part merges its nodes, and one worker holds the groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...backends.interface import Array, Backend
from ...graph.network import Network
from ...graph.weights import Kernel
from ...neighbours.spaces import PointSpace
from ...sparse.pieces import Pieces
from ...tree.merging import grow
from ...tree.order import Sizes
from ..device import ACROSS_GAP, DeviceOperator
from .graph import Part, Parts, whole
from .tasks import Future, Spread

FAINT = 1e-20  # no sum of such edges reaches ACROSS_GAP


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupOperator(DeviceOperator):
    """One device's operator, on groups of nodes that have been weighed already."""

    group_volume: Array
    all_sizes: Sizes

    weighted = property(lambda self: (self.network.graph, None))  # type: ignore[assignment]
    volume = property(lambda self: self.group_volume)  # type: ignore[assignment]
    sizes = property(lambda self: self.all_sizes)  # type: ignore[assignment]

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(*self.backend.components(self.network.graph))

    @cached_property
    def across_gaps(self) -> Pieces:
        return Pieces(*self.backend.components(self.network.graph, ACROSS_GAP))


@dataclass(frozen=True)
class Problem:
    """What is true of the whole graph."""

    kernel: Kernel
    sizes: Sizes
    by_size: bool
    unit: float  # the mean degree if `by_size`, and else 1
    part_size: int  # the most nodes of a gathered graph


class Gathered:
    def __init__(self, parts: Parts, problem: Problem, labels: Spread) -> None:
        """`labels` are each part's groups, none of which spans two components."""
        coarse, self.groups = parts.contracted(labels)
        self.tasks, self.borders, self.size = parts.borders.tasks, coarse.borders, coarse.size
        self.operator = self.tasks.one(_operator, coarse.each, coarse.borders.names(), problem=problem)

    @cached_property
    def pieces(self) -> int:
        return int(self.ask(lambda operator: operator.pieces.number))

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """question(operator, *arguments), whose answer is small and on the host."""
        return self.tasks.collect(self.submit(question, *arguments))

    def submit(self, question: Callable[..., Any], *arguments: Any) -> Future:
        return self.tasks.one(lambda backend, *given: question(*given), self.operator, *arguments)

    def lowered(self, values: Future) -> Spread:
        """A value for each group, as one for each node and ghost."""
        by_part = self.borders.exchange(self.borders.scatter(values))
        return self.tasks.each(lambda backend, each, groups: each[groups.labels], by_part, self.groups)

    def piece_labels(self) -> Spread:
        return self.lowered(self.submit(DeviceOperator.piece_labels))


def marked(backend: Backend, part: Part, gaps: bool) -> tuple[Part, Array]:
    """The part with 1 for its edges, but FAINT across `gaps`; and its components without the faint ones."""
    weights = backend.xp.where(part.graph.weights > ACROSS_GAP * gaps, np.float32(1), np.float32(FAINT))
    part = part._replace(graph=part.graph.with_weights(weights))
    return part, backend.components(part.inner_graph(backend), ACROSS_GAP)[0]


def by_tree(backend: Backend, part: Part, share: float, paris: bool) -> Array:
    """The part grows its own tree, and leaves that `share` of the merges, the weakest, to the gathered tree.

    A node that belongs with others across the border is weakly tied at home, so it stays free to join them.
    """
    if share >= 1:
        return backend.xp.arange(part.own, dtype=np.int32)
    merges = grow(backend, part.inner_graph(backend), part.volume[: part.own], part.counts[: part.own], paris)
    strongest = backend.xp.sort(merges.tie)[math.floor(share * part.own)]
    return backend.split_forest(merges.parent, merges.tie < strongest)[0]


def _operator(backend: Backend, parts: Spread, names: Spread, problem: Problem) -> GroupOperator:
    graph, size, points, counts, volume, _ = whole(backend, parts, names)
    every = backend.xp.arange(size, dtype=np.int32)
    network = Network(every, every, counts, PointSpace(backend, points), graph=graph, kernel=problem.kernel)
    return GroupOperator(backend, network, problem.by_size, group_volume=volume, all_sizes=problem.sizes)
