"""The operator of a graph in parts. Each part holds the labels and eigenvectors of its own nodes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...backends.interface import Array, Backend, Groups
from ...eigen.pencil import Spectrum
from ...graph.weights import Kernel
from ...report import Report
from ...settings import FEW_CLUSTERS, Settings
from ...sparse.scores import cluster_totals
from ...tree.borders import SWEEPS, flattened, modularity_pull
from ...tree.evidence import Evidence
from ...tree.order import Sizes
from ..device import DeviceOperator, note_outliers
from ..interface import Eigenvectors, Labelling, Operator
from . import blocks, centres
from .gathered import Gathered, Problem, connectivity, subtrees
from .graph import Part, Parts, among_all
from .tasks import Spread, in_order

LEAVES_PER_CLUSTER = 16  # the gathered tree has at least this many leaves for each cluster
EXCHANGES = 4  # of the ghosts' labels, among the SWEEPS that refine the borders


class PartsOperator(Operator):
    """Connectivity and the tree come from small gathered graphs; borders and eigenvectors from all nodes."""

    size = property(lambda self: self.parts.size)
    sizes = property(lambda self: self.problem.sizes)
    kernel = property(lambda self: self.problem.kernel)

    def __init__(self, parts: Parts, problem: Problem) -> None:
        self.parts, self.problem, self.tasks = parts, problem, parts.halo.tasks
        self._kept_at: dict[int, Spread] = {}

    @classmethod
    def of(cls, parts: Parts, kernel: Kernel, part_size: int, settings: Settings) -> "PartsOperator":
        tasks = parts.halo.tasks
        by_size = settings.laplacian == "unnormalized"
        unit, points = 1.0, tasks.total(tasks.each(_total, parts.each, field="counts"))
        if by_size:
            unit = tasks.total(tasks.each(_total, parts.each, field="volume")) / points or 1.0
            parts = Parts(tasks.each(_by_counts, parts.each, unit=unit), parts.halo)
        leaves = max(part_size, LEAVES_PER_CLUSTER * settings.fewest_clusters)
        sizes = Sizes(points, parts.size, settings.min_cluster_size)
        return cls(parts, Problem(kernel, sizes, by_size, unit, leaves))

    @cached_property
    def connections(self) -> Gathered:
        """The graph between the parts' own components, which says only what is connected."""
        marked = self.tasks.each(connectivity, self.parts.each, gaps=self.has_floor)
        each, groups = self.tasks.unzip(marked, 2)
        return Gathered(Parts(each, self.parts.halo), self.problem, groups)

    @cached_property
    def top(self) -> Gathered:
        """The top of the cluster tree, with as many leaves as one task can hold."""
        share = self.problem.part_size / self.size
        paris = not (self.of_shapes or self.problem.by_size)
        groups = self.tasks.each(subtrees, self.parts.each, share=share, paris=paris)
        return Gathered(self.parts, self.problem, groups)

    def evidence(self, report: Report, apart: bool) -> Evidence:
        with report.stage("tree"):
            return self.top.ask(DeviceOperator.evidence, Report(""), apart)

    def cut_tree(self, k: int, report: Report, apart: bool = False) -> Spread:
        with report.stage("tree"):
            if k > self.top.size:
                raise ValueError(f"the tree has {self.top.size:,} leaves, too few for {k:,} clusters")
            labels, notes = self.tasks.split(self.top.submit(_cut_tree, k, apart), (0, 1)).values()
            for note in self.tasks.collect(notes):
                report.note(note)
        labels = self.top.to_nodes(labels)
        return labels if self.top.size == self.size else self.refined(labels, k, report)

    def refined(self, labels: Spread, k: int, report: Report) -> Spread:
        """Each part refines its borders as tree/borders.py does, with its ghosts fixed between exchanges."""
        with report.stage("labels"):
            many = self.of_shapes and k > FEW_CLUSTERS
            each = self.tasks.each(_flattened, self.parts.each) if many else self.parts.each
            labels, totals = self._measured(each, labels, k)
            pull = modularity_pull(*totals)
            for _ in range(EXCHANGES if k > 1 else 0):
                moved = self.tasks.each(_refine, each, labels, volumes=totals[1], pull=pull)
                moved, (cuts, volumes) = self._measured(each, moved, k)
                if volumes.all():  # the parts move at once, and together they could empty a cluster
                    labels, totals = moved, np.stack([cuts, volumes])
        return labels

    def with_min_size(self, found: Labelling, k: int) -> Labelling:
        """Only the gathered tree can be filled, so its labels replace any that have too small a cluster."""
        tasks, least = self.tasks, self.sizes.least or 1
        if least == 1 or tasks.total(tasks.each(_sizes, self.parts.each, found.labels, k=k)).min() >= least:
            return found
        return Labelling(self.top.to_nodes(self.top.submit(_filled_level, k)))

    def totals(self, labels: Spread, k: int) -> np.ndarray:
        return self._measured(self.parts.each, labels, k)[1]

    @property
    def component_count(self) -> int:
        return self.connections.component_count

    @cached_property
    def smallest_component(self) -> float:
        return self.connections.ask(lambda operator: operator.smallest_component)

    def component_labels(self) -> Spread:
        return self.connections.component_labels()

    def outlier_count(self, k: int) -> int:
        return self.size - self.tasks.total(self.tasks.each(_count, self._kept(k), self.parts.halo.sizes))

    def solve(self, count: int, outliers_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        """The spectrum's `vectors` are a pair: the `Parts` that were solved, and each one's rows."""
        with report.stage("eigenvectors"):
            body = self
            if outliers_at is not None:
                body = PartsOperator(self.parts.only(self._kept(outliers_at)), self.problem)
            parts, connections = body.parts, body.connections
            components = connections.component_count
            if components >= count:  # only the null space, which gives no labels
                spectrum = Spectrum(np.zeros(count), {})
            else:
                spectrum = blocks.eigenpairs(parts, connections, self.problem, count, settings, report)
        report.converged &= spectrum.converged
        if outliers := self.size - body.size:
            note_outliers(report, outliers)
        spectrum = Spectrum(spectrum.values, (body.parts, spectrum.vectors), spectrum.converged)
        return Eigenvectors(spectrum, outliers, components)

    def most_leverage(self, vectors: Eigenvectors, k: int) -> float:
        parts, spread = vectors.spectrum.vectors
        leverage = self.tasks.collect(self.tasks.each(_most_leverage, spread, parts.each, k=k))
        return max(leverage.values(), default=0)

    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        """An outlier takes the label of the nearest of the tree's leaves that was kept."""
        with report.stage("labels"):
            parts, spread = vectors.spectrum.vectors
            found = centres.assign(parts, spread, k, settings)
        if not vectors.set_aside:
            return found
        tasks, top, kept = self.tasks, self.top, self._kept(k)
        labels = tasks.each(among_all, kept, found.labels, others=np.int32(0))
        nearest = top.submit(_of_nearest, tasks.each(_of_leaves, labels, top.groups, top.halo.sizes), k)
        choices = kept, labels, top.to_nodes(nearest)
        return found._replace(labels=tasks.each(lambda backend, *given: backend.xp.where(*given), *choices))

    def _kept(self, k: int) -> Spread:
        """A mask of the nodes and ghosts that are not outliers at k clusters. The last one is cached."""
        if k not in self._kept_at:
            self._kept_at = {k: self.top.to_nodes(self.top.submit(lambda top: ~top.outlier_nodes(k)))}
        return self._kept_at[k]

    def _measured(self, each: Spread, labels: Spread, k: int) -> tuple[Spread, np.ndarray]:
        """The labels, extended to the ghosts, and their `totals`."""
        labels = self.parts.halo.exchange(labels)
        return labels, self.tasks.total(self.tasks.each(_totals, each, labels, k=k))


def _total(backend: Backend, part: Part, field: str) -> float:
    return float(getattr(part, field)[: part.own].astype(float).sum())


def _by_counts(backend: Backend, part: Part, unit: float) -> Part:
    return part._replace(volume=part.counts * np.float32(unit))


def _cut_tree(operator: DeviceOperator, k: int, apart: bool) -> tuple[Array, list[str]]:
    report = Report("")
    return operator.cut_tree(k, report, apart), report.repairs


def _filled_level(operator: DeviceOperator, k: int) -> Array:
    return operator.with_min_size(Labelling(operator.cut_tree(k, Report(""))), k).labels


def _sizes(backend: Backend, part: Part, labels: Array, k: int) -> np.ndarray:
    counts = part.counts[: part.own].astype(float)
    return backend.to_host(backend.group_sums(backend.group(labels[: part.own], k), counts))


def _totals(backend: Backend, part: Part, labels: Array, k: int) -> np.ndarray:
    return cluster_totals(backend, part.graph, _own_volume(backend, part), labels, k)


def _own_volume(backend: Backend, part: Part) -> Array:
    return part.volume * (backend.xp.arange(len(part.volume)) < part.own)


def _flattened(backend: Backend, part: Part) -> Part:
    graph, volume = flattened(backend, part.graph)
    return part._replace(graph=graph, volume=volume)


def _refine(backend: Backend, part: Part, labels: Array, volumes: np.ndarray, pull: float) -> Array:
    """A node with no edges is added for each cluster's volume in the other parts."""
    xp, k, indptr = backend.xp, len(volumes), part.graph.indptr
    rest = (volumes - _totals(backend, part, labels, k)[1]).astype(np.float32)
    shared = np.flatnonzero(rest > 0).astype(np.int32)
    graph = replace(part.graph, indptr=xp.concatenate([indptr, indptr[-1:].repeat(len(shared))]))
    mass = xp.concatenate([_own_volume(backend, part), backend.from_host(rest[shared])])
    labels = xp.concatenate([labels, backend.from_host(shared)])
    return backend.refine_borders(graph, mass, labels, k, SWEEPS // EXCHANGES, pull)


def _count(backend: Backend, kept: Array, own: int) -> int:
    return backend.count(kept[:own])


def _most_leverage(backend: Backend, vectors: Array, part: Part, k: int) -> float:
    lengths = backend.leading_columns(vectors[: part.own], k, False)[1]
    return float((lengths * (part.mass / part.counts)[: part.own]).max())


def _of_leaves(backend: Backend, labels: Array, groups: Groups, leaves: int) -> Array:
    return labels[groups.firsts[:leaves]]


def _of_nearest(operator: DeviceOperator, labels: Spread, k: int) -> Array:
    """A label for every leaf of the gathered tree. An outlier takes that of the nearest kept leaf."""
    backend = operator.backend
    body, kept = operator.network.only(backend, ~operator.outlier_nodes(k))
    return body.to_rows(backend, backend.xp.concatenate(in_order(labels))[kept])
