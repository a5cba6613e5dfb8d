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
from ...tree.merging import grow
from ...tree.order import Sizes
from ..device import ACROSS_GAP, DeviceOperator
from .graph import Part, Parts, concatenated
from .tasks import Future, Spread

FAINT = 1e-20  # the weight that marks an edge across a gap; no sum of them reaches ACROSS_GAP


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupOperator(DeviceOperator):
    """A `DeviceOperator` whose nodes are groups, with weights and volumes that the parts have summed."""

    group_volume: Array
    all_sizes: Sizes

    weighted = property(lambda self: (self.network.graph, None))  # type: ignore[assignment]
    volume = property(lambda self: self.group_volume)  # type: ignore[assignment]
    sizes = property(lambda self: self.all_sizes)  # type: ignore[assignment]
    rows = property(lambda self: int(self.sizes.total))


@dataclass(frozen=True)
class Problem:
    """Facts about the whole graph that every part needs."""

    kernel: Kernel
    sizes: Sizes
    by_size: bool
    unit: float  # the mean degree if `by_size`, and else 1
    part_size: int  # the most nodes of a gathered graph


class Gathered:
    """The graph between the parts' groups, held by one worker as a `GroupOperator`."""

    def __init__(self, parts: Parts, problem: Problem, labels: Spread) -> None:
        """`labels` are each part's groups, none of which spans two components."""
        coarse, self.groups = parts.contracted(labels)
        self.tasks, self.halo, self.size = parts.halo.tasks, coarse.halo, coarse.size
        self.operator = self.tasks.one(_operator, coarse.each, coarse.halo.ids(), problem=problem)

    @cached_property
    def component_count(self) -> int:
        return int(self.ask(lambda operator: operator.components.number))

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Run question(operator, *arguments) on the worker, and wait for its small answer."""
        return self.tasks.collect(self.submit(question, *arguments))

    def submit(self, question: Callable[..., Any], *arguments: Any) -> Future:
        return self.tasks.one(lambda backend, *given: question(*given), self.operator, *arguments)

    def to_nodes(self, values: Future) -> Spread:
        """Give each node and ghost the value of its group."""
        by_part = self.halo.exchange(self.halo.scatter(values))
        return self.tasks.each(lambda backend, each, groups: each[groups.labels], by_part, self.groups)

    def component_labels(self) -> Spread:
        return self.to_nodes(self.submit(DeviceOperator.component_labels))


def connectivity(backend: Backend, part: Part, gaps: bool) -> tuple[Part, Array]:
    """The part with every weight set to 1, and the labels of its own nodes' connected components.

    With `gaps`, an edge across a gap is set to FAINT instead, and joins no components.
    """
    weights = backend.xp.where(part.graph.weights > ACROSS_GAP * gaps, np.float32(1), np.float32(FAINT))
    part = part._replace(graph=part.graph.with_weights(weights))
    return part, backend.components(part.inner_graph(backend), ACROSS_GAP)[0]


def subtrees(backend: Backend, part: Part, share: float, paris: bool) -> Array:
    """Label the part's nodes by growing its own tree and undoing the weakest `share` of the merges.

    The gathered tree makes those merges anew. A node whose cluster lies in another part is weakly linked to
    this one, so it stays single and can join that cluster there.
    """
    if share >= 1:
        return backend.xp.arange(part.own, dtype=np.int32)
    merges = grow(backend, part.inner_graph(backend), part.volume[: part.own], part.counts[: part.own], paris)
    strongest = backend.xp.sort(merges.linkage)[math.floor(share * part.own)]
    return backend.split_forest(merges.parent, merges.linkage < strongest)[0]


def _operator(backend: Backend, parts: Spread, ids: Spread, problem: Problem) -> GroupOperator:
    graph, _, points, counts, volume, _ = concatenated(backend, parts, ids)
    network = Network.of(backend, graph, counts, space=PointSpace(backend, points), kernel=problem.kernel)
    return GroupOperator(backend, network, problem.by_size, group_volume=volume, all_sizes=problem.sizes)
