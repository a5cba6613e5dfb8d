"""The operator of a graph in parts. Labels and eigenvectors are spreads, with rows for each part's nodes."""

from functools import cached_property

import numpy as np

from ...backends.interface import Array, Backend, Groups
from ...eigen.pencil import Spectrum
from ...graph.weights import Kernel
from ...report import Report
from ...settings import Settings
from ...tree.borders import SWEEPS
from ...tree.levels import Evidence
from ...tree.order import Sizes
from ..device import DeviceOperator, note_strays
from ..interface import Eigenvectors, Labelling, Operator
from . import blocks, centres
from .gathered import Gathered, Problem, by_tree, marked
from .graph import Part, Parts, first_members
from .tasks import Spread, in_order

LEAVES_PER_CLUSTER = 16  # of the gathered tree, at least


class PartsOperator(Operator):
    """Gathered graphs answer what needs no single nodes."""

    size = property(lambda self: self.parts.size)
    sizes = property(lambda self: self.problem.sizes)
    of_shapes = property(lambda self: self.problem.kernel.recipe.gaps)
    is_network = property(lambda self: False)

    def __init__(self, parts: Parts, problem: Problem) -> None:
        self.parts, self.problem, self.tasks = parts, problem, parts.borders.tasks
        self._kept_at: dict[int, Spread] = {}

    @classmethod
    def of(
        cls, parts: Parts, kernel: Kernel, rows: int, part_size: int, settings: Settings
    ) -> "PartsOperator":
        tasks, by_size = parts.borders.tasks, settings.laplacian == "unnormalized"
        unit = 1.0
        if by_size:
            unit = tasks.total(tasks.each(_total_volume, parts.each)) / rows or 1.0
            parts = Parts(tasks.each(_by_counts, parts.each, unit=unit), parts.borders)
        leaves = max(part_size, LEAVES_PER_CLUSTER * settings.fewest_clusters)
        sizes = Sizes(rows, parts.size, settings.min_cluster_size)
        return cls(parts, Problem(kernel, sizes, by_size, unit, leaves))

    @cached_property
    def components(self) -> Gathered:
        """The graph between the parts' own components, which says only what is connected."""
        gaps = self.problem.kernel.weights == "self_tuning"
        each, groups = self.tasks.unzip(self.tasks.each(marked, self.parts.each, gaps=gaps), 2)
        return Gathered(Parts(each, self.parts.borders), self.problem, groups)

    @cached_property
    def top(self) -> Gathered:
        """The top of the cluster tree, with as many leaves as one task can hold."""
        share, paris = self.problem.part_size / self.size, not (self.of_shapes or self.problem.by_size)
        groups = self.tasks.each(by_tree, self.parts.each, share=share, paris=paris)
        return Gathered(self.parts, self.problem, groups)

    def evidence(self, report: Report) -> Evidence:
        with report.stage("tree"):
            return self.top.ask(DeviceOperator.evidence, Report(""))

    def cut_tree(self, k: int, report: Report) -> Spread:
        with report.stage("tree"):
            if k > self.top.size:
                raise ValueError(f"the tree has {self.top.size:,} leaves, too few for {k:,} clusters")
            labels, notes = self.tasks.split(self.top.submit(_cut_tree, k), (0, 1)).values()
            for note in self.tasks.collect(notes):
                report.note(note)
        labels = self.top.lowered(labels)
        return labels if self.top.size == self.size else self.refined(labels, k, report)

    def refined(self, labels: Spread, k: int, report: Report) -> Spread:
        """As tree/borders.py, with an exchange for each sweep."""
        with report.stage("labels"):
            labels, nodes, totals = self._tally(labels, k)
            for sweep in range(SWEEPS if k > 1 else 0):
                moved = self.tasks.each(_move, self.parts.each, labels, nodes, totals=totals, sweep=sweep)
                if (tally := self._tally(moved, k))[2][:, 0].all():  # two parts may have emptied a cluster
                    labels, nodes, totals = tally
        return labels

    def totals(self, labels: Spread, k: int) -> np.ndarray:
        return self._tally(labels, k)[2].T[::-1]

    @property
    def piece_count(self) -> int:
        return self.components.pieces

    @cached_property
    def smallest_piece(self) -> float:
        return self.components.ask(lambda operator: operator.smallest_piece)

    def piece_labels(self) -> Spread:
        return self.components.piece_labels()

    def stray_count(self, k: int) -> int:
        return self.size - self.tasks.total(self.tasks.each(_count, self._kept(k), self.parts.borders.sizes))

    def solve(self, count: int, strays_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        """The vectors are a pair: the parts that were solved, and their spread."""
        with report.stage("eigenvectors"):
            body = self
            if strays_at is not None:
                body = PartsOperator(self.parts.only(self._kept(strays_at)), self.problem)
            parts, components = body.parts, body.components
            if (pieces := components.pieces) >= count:  # only the null space, which gives no labels
                spectrum = Spectrum(np.zeros(count), {})
            else:
                spectrum = blocks.eigenpairs(parts, components, self.problem, count, settings, report)
        report.converged &= spectrum.converged
        if strays := self.size - body.size:
            note_strays(report, strays)
        spectrum = Spectrum(spectrum.values, (body.parts, spectrum.vectors), spectrum.converged)
        return Eigenvectors(spectrum, strays, pieces)

    def most_leverage(self, vectors: Eigenvectors, k: int) -> float:
        parts, spread = vectors.spectrum.vectors
        leverage = self.tasks.collect(self.tasks.each(_most_leverage, spread, parts.each, k=k))
        return max(leverage.values(), default=0)

    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        """A stray takes the label of the nearest of the tree's leaves that was kept."""
        with report.stage("labels"):
            parts, spread = vectors.spectrum.vectors
            found = centres.assign(parts, spread, k, settings)
        if not vectors.set_aside:
            return found
        tasks, top, kept = self.tasks, self.top, self._kept(k)
        labels = tasks.each(_spread_out, kept, found.labels)
        nearest = top.submit(_of_nearest, tasks.each(_of_leaves, labels, top.groups, top.borders.sizes), k)
        choices = kept, labels, top.lowered(nearest)
        return found._replace(labels=tasks.each(lambda backend, *given: backend.xp.where(*given), *choices))

    def _kept(self, k: int) -> Spread:
        """Which nodes and ghosts are no strays at k clusters. The last answer is kept."""
        if k not in self._kept_at:
            self._kept_at = {k: self.top.lowered(self.top.submit(lambda top: ~top.stray_nodes(k)))}
        return self._kept_at[k]

    def _tally(self, labels: Spread, k: int) -> tuple[Spread, Spread, np.ndarray]:
        """The labels with the ghosts'; each node's volume and the weight that leaves it; those by label."""
        labels = self.parts.borders.exchange(labels)
        nodes, sums = self.tasks.unzip(self.tasks.each(_tally, self.parts.each, labels, k=k), 2)
        return labels, nodes, self.tasks.total(sums)


def _total_volume(backend: Backend, part: Part) -> float:
    return float(part.volume[: part.own].astype(float).sum())


def _by_counts(backend: Backend, part: Part, unit: float) -> Part:
    return part._replace(volume=part.counts * np.float32(unit))


def _cut_tree(operator: DeviceOperator, k: int) -> tuple[Array, list[str]]:
    report = Report("")
    return operator.cut_tree(k, report), report.repairs


def _tally(backend: Backend, part: Part, labels: Array, k: int) -> tuple[Array, np.ndarray]:
    nodes = backend.xp.column_stack([part.volume, backend.leaving(part.graph, labels)])
    sums = backend.group_sums(backend.group(labels[: part.own], k), nodes[: part.own].astype(float))
    return nodes, backend.to_host(sums)


def _move(backend: Backend, part: Part, labels: Array, nodes: Array, totals: np.ndarray, sweep: int) -> Array:
    clusters = backend.from_host(totals.astype(np.float32))
    return backend.move_borders(part.graph, labels, nodes, clusters, sweep)


def _count(backend: Backend, kept: Array, own: int) -> int:
    return backend.count(kept[:own])


def _most_leverage(backend: Backend, vectors: Array, part: Part, k: int) -> float:
    lengths = backend.leading_columns(vectors[: part.own], k, False)[1]
    return float((lengths * (part.mass / part.counts)[: part.own]).max())


def _spread_out(backend: Backend, kept: Array, labels: Array | None) -> Array:
    """The kept nodes' labels in their places. The other places hold anything."""
    xp = backend.xp
    return xp.zeros(len(kept), np.int32) if labels is None else labels[(xp.cumsum(kept) - 1) % len(labels)]


def _of_leaves(backend: Backend, labels: Array, groups: Groups, leaves: int) -> Array:
    return labels[first_members(groups)[:leaves]]


def _of_nearest(operator: DeviceOperator, labels: Spread, k: int) -> Array:
    backend = operator.backend
    body, kept = operator.network.only(backend, ~operator.stray_nodes(k))
    return body.to_rows(backend, backend.xp.concatenate(in_order(labels))[kept])
