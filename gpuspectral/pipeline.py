"""Points → graph → eigenvectors → labels (Shi and Malik, 2000; Ng, Jordan and Weiss, 2001)."""

from dataclasses import dataclass, replace

import numpy as np

from .backends.interface import Array, Backend, Graph
from .eigen.pencil import Pencil, Spectrum
from .eigen.problem import pencil_of
from .eigen.regularised import RegularisedPencil
from .eigen.solve import null_space, smallest_eigenpairs
from .graph.build import points_network
from .graph.network import Network
from .graph.pieces import Joiner
from .graph.precomputed import affinity_network, distance_network
from .graph.regularisation import gained_degrees
from .graph.repairs import repair
from .labels.bisect import bisect
from .labels.count import eigengaps, linkage_gaps, pile_gaps
from .labels.kmeans import kmeans
from .labels.membership import by_membership
from .labels.rotation import cluster_qr, discretize
from .report import Report
from .settings import Settings


@dataclass(frozen=True)
class Clustering:
    """A network's clusters. Arrays have a row for each node; `Network.to_rows` gives the caller's."""

    n_clusters: int
    labels: Array
    embedding: Array  # the rows that were clustered
    spectrum: Spectrum
    gaps: np.ndarray | None  # the evidence for 1, 2, … clusters, if their number was chosen
    centres: Array | None = None  # number i stands for the label i mod k; None if the graph itself was cut


def build_network(
    backend: Backend, data: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """`data` is float32 or float64 and C-contiguous, and `sample_weight` float32; both are on the backend."""
    network = unrepaired_network(backend, data, sample_weight, settings, report)
    with report.stage("repairs"):
        return repair(backend, network, settings, report)


def cluster(
    backend: Backend, network: Network, settings: Settings, report: Report, known: Spectrum | None = None
) -> Clustering:
    """`known` is a spectrum of the same problem, which is used again if it is long enough."""
    with report.stage("eigenvectors"):
        pencil = make_pencil(backend, network, settings)
        joiner, k, gaps, pieces = Joiner(backend, network), settings.n_clusters, None, pencil.pieces.number
        if k is None and pieces > settings.max_clusters:
            gaps = linkage_gaps(joiner.lengths(), settings.max_clusters)
        elif k is None and pencil.size <= settings.max_clusters and network.space is not None:
            gaps = None if network.counts is None else pile_gaps(backend.to_host(network.counts))
        if gaps is not None:
            k = int(gaps.argmax()) + 1
        count = max(k or settings.max_clusters + 1, settings.n_components or 0)
        if known is not None and pieces <= count <= len(known.values):
            spectrum = known
        else:
            spectrum = eigenvectors(pencil, joiner, count, settings, report)
        if k is None:
            values = spectrum.values[: settings.max_clusters + 1]
            values = pencil.for_eigengaps(values) if isinstance(pencil, RegularisedPencil) else values
            gaps = eigengaps(values / pencil.unit, network=network.kernel is None)
            k = max(int(gaps.argmax()) + 1 if len(gaps) else 1, pieces)
    with report.stage("labels"):
        columns = min(settings.columns(k), len(spectrum.values))
        embedding, lengths = backend.leading_columns(spectrum.vectors, columns, settings.unit_rows)
        if pieces >= k:
            labels, centres = joiner.joined(k, report).labels, None
        elif settings.assign_labels == "bisect":
            connected = spectrum if pieces == 1 else None
            labels, centres = bisect(backend, network, k, settings, report, connected), None
        elif settings.assign_labels == "discretize":
            labels, centres = discretize(backend, embedding, k, network.counts, settings.seed)
        elif settings.assign_labels == "cluster_qr":
            labels, centres = cluster_qr(backend, spectrum.vectors[:, :columns], k)
        else:
            leverage = lengths * pencil.level.mass.astype(np.float32, copy=False)  # sums to 1 over a cluster
            found = kmeans(backend, embedding, k, network.counts, leverage, settings.n_init, settings.seed)
            if settings.unit_rows and settings.repairs:
                found = by_membership(backend, embedding, pencil.level, network.counts, found)
            labels, centres, _ = found
    return Clustering(k, labels, embedding, spectrum, gaps, centres)


def unrepaired_network(
    backend: Backend, data: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    if settings.affinity == "precomputed":
        return affinity_network(backend, data, sample_weight, settings, report)
    if settings.metric == "precomputed":
        return distance_network(backend, data, sample_weight, settings, report)
    return points_network(backend, data, sample_weight, settings, report)


def make_pencil(backend: Backend, network: Network, settings: Settings) -> Pencil:
    assert network.pieces is not None
    graph, loops = network.weighted(backend)
    gained = gained_degrees(backend, network, settings)
    return pencil_of(backend, graph, network.pieces, settings, network.counts, loops, gained)


def eigenvectors(pencil: Pencil, joiner: Joiner, count: int, settings: Settings, report: Report) -> Spectrum:
    """With more pieces than vectors, any of the null space would do; the nearest pieces share a vector."""
    if pencil.pieces.number > count:
        return null_space(replace(pencil, pieces=joiner.joined(count)), count)
    spectrum = smallest_eigenpairs(pencil, count, settings.eigen_solver, settings.eigen_tol, settings.seed)
    report.converged &= spectrum.converged
    report.products += pencil.products
    report.graph_passes += pencil.graph_passes
    return spectrum
