"""The operator of a graph that one device holds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..eigen.pencil import Pencil, Spectrum
from ..eigen.solve import null_space, pencil_of, smallest_eigenpairs
from ..graph.near_copies import are_piles
from ..graph.network import Network
from ..graph.regularisation import gained_degrees
from ..graph.weights import FLOOR, Kernel
from ..labels.assign import assign
from ..labels.bisect import bisect
from ..neighbours.links import links_between
from ..report import Report
from ..settings import FEW_CLUSTERS, Settings
from ..sparse.graphs import Components, on_host
from ..sparse.memory import approve_graph
from ..sparse.scores import cluster_totals
from ..tree.borders import connected, refine
from ..tree.evidence import Evidence, NoStructure
from ..tree.filling import filled
from ..tree.levels import Levels
from ..tree.merging import faint_edges, grow, join_roots
from ..tree.networks import degree_noise, through_flow
from ..tree.order import FEWEST, Sizes
from ..tree.ranking import Rankings
from .interface import Eigenvectors, Labelling, Operator

ACROSS_GAP = 1.1 * FLOOR  # an edge no heavier than this has next to nothing but the floor
HUB = 5  # A hub has this many times the mean number of edges, as no node of a mesh has.
ISOLATED = 1e-6  # of the mean degree: the volume of a node with no edges


@dataclass(frozen=True, eq=False)
class DeviceOperator(Operator):
    """It keeps the tree once that is grown, for every later level."""

    backend: Backend
    network: Network
    by_size: bool = False  # whether clusters are balanced by their points, as the unnormalised Laplacian does
    min_cluster_size: int | None = None

    @classmethod
    def of(cls, backend: Backend, network: Network, settings: Settings) -> "DeviceOperator":
        return cls(backend, network, settings.laplacian == "unnormalized", settings.min_cluster_size)

    @property
    def size(self) -> int:
        return self.network.size

    @property
    def rows(self) -> int:
        """The caller's, with their copies but whatever their weights."""
        return len(self.network.node_of_row)

    @property
    def kernel(self) -> Kernel | None:
        return self.network.kernel

    def evidence(self, report: Report, apart: bool) -> Evidence:
        with report.stage("tree"):
            found = self.levels.evidence(apart)
            if self._is_of_piles() and (found.best == 1 or self.size <= FEW_CLUSTERS):
                by_count = np.pad(found.by_count, (0, self.size - len(found.by_count)))
                return Evidence(np.r_[by_count[:-1], by_count.max() + 1])
            return found

    def cut_tree(self, k: int, report: Report, apart: bool = False) -> Array:
        if k == 1:
            return self.backend.xp.zeros(self.size, np.int32)
        with report.stage("tree"):
            labels = self.connected(self.levels.cut(k, apart), k)
        if (number := self.components.number) > k:
            how = "the nearest were joined" if self.network.space else "the smallest joined the largest"
            report.note(f"the graph had {number:,} separate components, so {how}")
        return labels

    def refined(self, labels: Array, k: int, report: Report) -> Array:
        with report.stage("labels"):
            return self.connected(refine(self.backend, *self.tree_graph, labels, k, self.of_shapes), k)

    def connected(self, labels: Array, k: int) -> Array:
        graph = self.weighted[0] if self.is_network else None
        return labels if graph is None else connected(self.backend, graph, self._points, labels, k)

    def with_min_size(self, found: Labelling, k: int) -> Labelling:
        backend, least = self.backend, self.sizes.least or 1
        if least == 1 or float(self._sizes_of(Components(found.labels, k)).min()) >= least:
            return found
        points, labels = backend.to_host(self._points), backend.to_host(found.labels)
        labels = filled(on_host(backend, self.weighted[0]), points, labels, k, least)
        return Labelling(backend.from_host(labels))

    def totals(self, labels: Array, k: int) -> np.ndarray:
        return cluster_totals(self.backend, *self.tree_graph, labels, k)

    @property
    def component_count(self) -> int:
        return self.components.number

    @property
    def has_dangling_nodes(self) -> bool:
        xp, graph = self.backend.xp, self.network.graph
        if not self.is_network or self.by_size:
            return False
        lengths = xp.diff(graph.indptr)
        fewest, most = self.backend.to_host(xp.stack([lengths.min(), lengths.max()]))
        return fewest <= 1 and most > HUB * graph.entries / graph.size

    def component_labels(self) -> Array:
        return self.components.labels

    def outlier_count(self, k: int) -> int:
        return self.backend.count(self.outlier_nodes(k))

    def solve(self, count: int, outliers_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        with report.stage("eigenvectors"):
            if outliers_at is None:
                return Eigenvectors(self._spectrum(count, settings, report), 0, self._apart(settings))
            body = self.without_outliers(outliers_at, report)
            spectrum = body._spectrum(count, settings, report)
            spectrum = replace(spectrum, vectors=body.network.to_rows(self.backend, spectrum.vectors))
            return Eigenvectors(spectrum, self.size - body.size, body._apart(settings))

    def outlier_nodes(self, k: int) -> Array:
        return self.levels.tree.outliers(self.backend, k, self.sizes)

    def without_outliers(self, k: int, report: Report) -> "DeviceOperator":
        """The operator of the other nodes. Its rows are this one's nodes."""
        backend, nodes = self.backend, self.backend.xp.arange(self.size, dtype=np.int32)
        by_node = replace(self.network, node_of_row=nodes, row_of_node=nodes)
        body = by_node.restricted(backend, ~self.outlier_nodes(k))
        note_outliers(report, self.size - body.size)
        return replace(self, network=body)

    def most_leverage(self, vectors: Eigenvectors, k: int) -> float:
        spectrum, counts = vectors.spectrum, self.network.counts
        _, lengths = self.backend.leading_columns(spectrum.vectors, min(k, len(spectrum.values)), False)
        if self.by_size:
            leverage = lengths
        elif self.is_network:  # a hub has leverage for its degree alone, so groups are measured by volume
            leverage = lengths * (self.degree.sum() / self.sizes.total)
        else:
            leverage = lengths * (self.degree if counts is None else self.degree / counts)
        return float(leverage.max())

    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        with report.stage("labels"):
            if settings.assign_labels == "bisect":
                return Labelling(self._bisected(vectors, k, settings, report))
            mass = self._points if self.by_size else self.degree
            return Labelling(*assign(self.backend, self.network, mass, vectors.spectrum, k, settings))

    def pencil(self, settings: Settings) -> Pencil:
        (graph, loops), gained = self.weighted, gained_degrees(self.backend, self.network, settings)
        return pencil_of(self.backend, graph, self.components, settings, (self.network.counts, loops, gained))

    @cached_property
    def components(self) -> Components:
        whole = self.across_gaps.number == 1 or not self.has_floor
        return self.across_gaps if whole else Components(*self.backend.components(self.network.graph))

    @cached_property
    def across_gaps(self) -> Components:
        """The components without the edges at the floor, which a group smaller than a neighbourhood has."""
        return Components(*self.backend.components(self.network.graph, ACROSS_GAP * self.has_floor))

    @cached_property
    def levels(self) -> Levels:
        backend, network, (graph, mass) = self.backend, self.network, self.tree_graph
        links, paris = None, not (self.of_shapes or self.by_size)
        if network.space is not None and self.components.number > 1:
            links = faint_edges(backend, links_between(backend, network.space, self.components), self.size)
        merges = grow(backend, graph, mass, network.counts, paris, links)
        if network.space is None:
            join_roots(backend, merges)
        joins = self.components.number - 1 if self.is_network and (self.sizes.least or 1) == 1 else 0
        rankings = Rankings(backend, merges, self._points, self.sizes, self._null, joins)
        return Levels(backend, graph, links, mass, rankings, regrows=paris)

    @cached_property
    def tree_graph(self) -> tuple[Graph, Array]:
        """The graph that the tree is grown and refined on, and each node's volume there."""
        if not self.is_network or self.by_size:
            return self.weighted[0], self.volume
        graph = through_flow(self.backend, self.weighted[0])
        degree = self.backend.row_sums(graph)
        return graph, degree + ISOLATED * (float(degree.mean()) or 1.0)

    @property
    def _null(self) -> NoStructure:
        kernel, nodes = self.kernel, self.sizes.nodes
        if kernel is None:
            graph = self.tree_graph[0]
            return NoStructure(nodes, graph.entries / nodes, degree_noise(self.backend, graph))
        degree = kernel.n_neighbors
        return NoStructure(nodes, degree, degree**-0.5, min(kernel.dimension, nodes), self.of_shapes)

    @property
    def _points(self) -> Array:
        counts = self.network.counts
        return self.backend.xp.ones(self.size, np.float32) if counts is None else counts

    def _is_of_piles(self) -> bool:
        """Whether all points have so many copies that they may be categories, not samples of a shape."""
        network = self.network
        if network.space is None or network.counts is None or self.size < self.sizes.nodes:
            return False
        copies = min(float(network.counts.min()), self.rows / self.size)
        return copies >= FEWEST and are_piles(self.size, copies)

    def _spectrum(self, count: int, settings: Settings, report: Report) -> Spectrum:
        """With more components than vectors, any of the null space would do; the nearest share one."""
        pencil = self.pencil(settings)
        approve_graph(self.backend, self.size, 0, "the eigenproblem", count)
        if pencil.components.number > count:
            joined = Components(self.levels.tree.cut(self.backend, count), count)
            return null_space(replace(pencil, components=joined), count)
        solver = settings.eigen_solver, settings.eigen_tol, settings.seed
        return pencil.record(report, smallest_eigenpairs(pencil, count, *solver))

    def _bisected(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Array:
        if not vectors.set_aside:
            known = vectors.spectrum if vectors.component_count == 1 else None
            return bisect(self.backend, self.network, k, settings, report, known)
        body = self.without_outliers(k, report).network
        labels = bisect(self.backend, body, k, settings, report, None)
        return body.to_rows(self.backend, labels, int(self.backend.xp.bincount(labels, body.counts).argmax()))

    def _apart(self, settings: Settings) -> int:
        """The components of the eigenproblem. Regularisation ties them all together."""
        return self.components.number if gained_degrees(self.backend, self.network, settings) is None else 1

    @cached_property
    def weighted(self) -> tuple[Graph, Array | None]:
        return self.network.weighted(self.backend)

    @cached_property
    def degree(self) -> Array:
        graph, loops = self.weighted
        degree = self.backend.row_sums(graph)
        return (degree if loops is None else degree + loops).astype(np.float32, copy=False)

    @cached_property
    def volume(self) -> Array:
        """Each node's degree and one ordinary edge to itself, so that a lone point is barely linked."""
        network, degree = self.network, self.degree
        counts = np.float32(1) if network.counts is None else network.counts
        if network.kernel is not None and not self.by_size:
            edge = np.float32(math.exp(-network.kernel.recipe.sharpness))
            return degree + counts * edge * (1 if network.scales is None else network.scales.strength)
        mean = float(degree.sum()) / self.sizes.total or 1.0
        return self._points * np.float32(mean) if self.by_size else degree + ISOLATED * mean

    @cached_property
    def sizes(self) -> Sizes:
        counts = self.network.counts
        return Sizes(self.size if counts is None else float(counts.sum()), self.size, self.min_cluster_size)

    @cached_property
    def smallest_component(self) -> float:
        least = math.inf if self.components.number == 1 else float(self._sizes_of(self.components).min())
        if self.across_gaps.number == self.components.number:
            return least
        sizes = self._sizes_of(self.across_gaps)
        return min(least, float(self.backend.xp.where(sizes < FEWEST, np.inf, sizes).min()))

    def _sizes_of(self, components: Components) -> Array:
        groups, counts = self.backend.group(*components), self.network.counts
        return groups.sizes if counts is None else self.backend.group_sums(groups, counts)


def note_outliers(report: Report, count: int) -> None:
    report.note(f"{count:,} outlier{'s were' if count > 1 else ' was'} left out of the eigenvectors")
