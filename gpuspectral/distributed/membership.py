"""Noise, probabilities and the table of clusters for a graph in parts, by the steps of `membership`."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from ..backends.interface import Array, Backend
from ..estimators.arrays import move
from ..membership import outliers, table, walks
from ..operators.device import DeviceOperator
from ..operators.parts.gathered import Gathered
from ..operators.parts.graph import Part, Parts, among_all
from ..operators.parts.operator import PartsOperator
from ..operators.parts.tasks import Spread, in_order, spans
from ..settings import Settings
from .nodes import Nodes

NOISE = np.int32(-1)


@dataclass(frozen=True)
class Body:
    """The nodes that are not noise, and the way from them back to the caller's rows."""

    operator: PartsOperator
    nodes: Nodes
    kept: Spread | None = None  # for each part, which of its nodes and ghosts; None if all

    def without_noise(self, part_size: int, settings: Settings) -> "Body":
        """Each part contracts its own terraces, and one worker floods the graph between them."""
        whole, parts, tasks = self.operator, self.operator.parts, self.operator.tasks
        logs = tasks.each(_log_spacing, parts.each)
        samples = in_order(tasks.collect(tasks.each(outliers.sample, logs, total=whole.size)))
        scale = outliers.Scale.of(np.concatenate(samples), self.nodes.frame.varying or 1)
        logs = parts.halo.exchange(logs)
        each, labels = tasks.unzip(tasks.each(_terraces, parts.each, logs, scale=scale), 2)
        terraces = Gathered(Parts(each, parts.halo), whole.problem, labels)
        limits = terraces.to_nodes(terraces.submit(_flood, scale))
        mean = self.nodes.chunks.rows / whole.size
        kept = parts.halo.exchange(tasks.each(_kept, parts.each, logs, limits, scale=scale, mean=mean))
        left = parts.only(kept)
        outliers.check_enough_left(left.size, whole.size, settings)
        return Body(PartsOperator.of(left, whole.kernel, part_size, settings), self.nodes, kept)

    def to_rows(self, values: Spread, others: Any = NOISE) -> da.Array:
        """int32 or float32 values as a Dask array, with `others`, of the same type, for noise."""
        if self.kept is not None:
            values = self.operator.tasks.each(among_all, self.kept, values, others=others)
        return self.nodes.to_rows(values).astype(others.dtype)

    def walk(self, labels: Spread) -> tuple[Spread, Spread, Spread]:
        """The labels with the ghosts', each part's `Walk`, and the chance that it stays for two steps."""
        parts, tasks = self.operator.parts, self.operator.tasks
        labels = parts.halo.exchange(labels)
        walk = tasks.each(_first_step, parts.each, labels)
        stays = parts.halo.exchange(tasks.each(lambda _, each: each.stays, walk))
        return labels, walk, tasks.each(walks.second_step, walk, stays)

    def clusters(self, labels: Spread, count: int) -> table.Table:
        each, tasks, (labels, walk, sure) = self.operator.parts.each, self.operator.tasks, self.walk(labels)
        of_nodes, sums = tasks.unzip(tasks.each(_node_sums, each, walk, labels, count=count), 2)
        centrality = tasks.each(_centrality, each, labels, sure, sums=tasks.total(sums))
        arrays = self.to_rows(labels), *(self.to_rows(values, np.float32(0)) for values in (sure, centrality))
        chunks = self.nodes.chunks
        firsts = {chunk: span.start for chunk, span in spans(chunks.lengths).items() if chunks.lengths[chunk]}
        blocks = (dict(enumerate(chunks.tasks.client.compute(rows.to_delayed().tolist()))) for rows in arrays)
        of_rows = tasks.each(_row_sums, firsts, *blocks, count=count)
        return table.table(*(in_order(tasks.collect(sums)) for sums in (of_nodes, of_rows)))


def _log_spacing(backend: Backend, part: Part) -> Array:
    found = backend.tree_neighbours(part.points, min(outliers.NEAR, len(part.points) - 1))
    return outliers.log_spacing(backend, found.squared[: part.own])


def _terraces(backend: Backend, part: Part, logs: Array, scale: outliers.Scale) -> tuple[Part, Array]:
    """Contraction sums the counts and the volumes, which here stand for the nodes and their logs."""
    labels, _ = outliers.terraces(backend, part.inner_graph(backend), logs[: part.own], scale)
    return part._replace(counts=backend.xp.ones_like(logs), volume=logs), labels


def _flood(terraces: DeviceOperator, scale: outliers.Scale) -> Array:
    network = terraces.network
    return outliers.flood(terraces.backend, network.graph, network.counts, terraces.volume, scale)


def _kept(
    backend: Backend, part: Part, logs: Array, limits: Array, scale: outliers.Scale, mean: float
) -> Array:
    return outliers.judged(backend, part.graph, logs, limits, part.counts / np.float32(mean), scale).kept


def _first_step(backend: Backend, part: Part, labels: Array) -> walks.Walk:
    return walks.first_step(backend, part.graph, labels, part.counts)


def _node_sums(backend: Backend, part: Part, walk: walks.Walk, labels: Array, count: int) -> tuple[Any, ...]:
    own = slice(part.own)
    coordinates = table.coordinate_sums(backend, part.points[own], part.counts[own], labels[own], count)
    return table.node_sums(backend, part.graph, walk, labels, count, part.own), backend.to_host(coordinates)


def _centrality(backend: Backend, part: Part, labels: Array, sure: Array, sums: np.ndarray) -> Array:
    return sure * table.closeness(backend, part.points, labels, backend.from_host(sums))


def _row_sums(backend: Backend, first_row: int, *blocks: Any, count: int) -> table.RowSums:
    labels, sure, centrality = (move(backend, block) for block in blocks)
    return table.row_sums(backend, labels, sure, centrality, first_row, count)
