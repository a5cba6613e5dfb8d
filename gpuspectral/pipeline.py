"""Points → graph → eigenvectors and k-means, or a level of the cluster tree → labels.

A few clusters, given, come from the eigenvectors (Shi and Malik, 2000; Ng, Jordan and Weiss, 2001). Many, or
none given, come from the tree. The work is done by an `Operator`, which one device or Dask supplies.
"""

from dataclasses import dataclass, replace

import numpy as np

from .backends.interface import Array, Backend, Graph
from .graph.build import choose_kernel, connect
from .graph.network import Network
from .graph.precomputed import affinity_network, distance_network
from .graph.search import search_points
from .operators.interface import Eigenvectors, Labelling, Operator
from .report import Report
from .settings import Settings


@dataclass(frozen=True)
class Clustering:
    """Arrays have a row for each node."""

    n_clusters: int
    labels: Array
    centres: Array | None = None  # in the embedding, if the labels are those of the nearest
    evidence: np.ndarray | None = None  # for 1, 2, … clusters, if their number was chosen
    levels: tuple[int, ...] | None = None  # up to four counts that stand out, if the number was chosen


def build_network(
    backend: Backend, data: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """`data` is float32 or float64 and C-contiguous, and `sample_weight` float32; both are on the backend."""
    if settings.affinity == "precomputed":
        return affinity_network(backend, data, sample_weight, settings, report)
    if settings.metric == "precomputed":
        return distance_network(backend, data, sample_weight, settings, report)
    nodes, neighbours, sample = search_points(backend, data, sample_weight, settings, report)
    with report.stage("graph"):
        kernel = choose_kernel(sample, nodes.size, nodes.dimensions, settings, nodes.scale)
        return connect(backend, nodes, neighbours, kernel, consume=True)


def cluster(
    operator: Operator,
    settings: Settings,
    report: Report,
    known: Eigenvectors | None = None,
    levels: tuple[int, ...] | None = None,
) -> tuple[Clustering, Eigenvectors | None]:
    """The clusters, and any eigenvectors. `known` ones, of the same problem, are used if they are enough.

    `levels` are those that an earlier choice listed, if the number of clusters is one of them.
    """
    k, evidence = settings.n_clusters, None
    chosen = k is None or levels is not None
    # Separate groups have clusters of their own in a level that is chosen, unless that would be too many.
    apart = chosen and operator.evidence(report, True).best <= (settings.max_clusters or operator.size)
    if k is None:
        k, evidence, levels = operator.evidence(report, apart).choice(settings, operator.size)
    if known is not None and not known.serve(max(k, settings.n_components or 0)):
        known = None
    if not settings.regularization and operator.components_are_clusters(k):
        found = Labelling(operator.component_labels())
    elif settings.by_tree(k, chosen) or k == 1:
        found = Labelling(operator.cut_tree(k, report, apart))
    else:
        found, known = _by_eigenvectors(operator, k, settings, report, known)
    found = operator.with_min_size(found, k)
    return Clustering(k, found.labels, found.centres, evidence, levels), known


def eigenvectors(
    operator: Operator,
    count: int,
    k: int,
    settings: Settings,
    report: Report,
    known: Eigenvectors | None = None,
) -> Eigenvectors:
    """Those of the graph without the outliers that it has at k clusters, each of which would take one.

    Only the tree can find outliers. So the whole graph is tried first, unless it has a small component.
    """
    whole = known if known is not None and known.set_aside == 0 else None
    if not settings.repairs or not operator.has_small_component(k):
        whole = whole or operator.solve(count, None, settings, report)
        if not settings.repairs or not operator.is_localised(whole, k):
            return whole
    outliers = operator.outliers(k, report)
    if known is not None and known.set_aside == outliers:
        return known
    if outliers == 0:
        return whole or operator.solve(count, None, settings, report)
    return operator.solve(count, k, settings, report)


def _by_eigenvectors(
    operator: Operator, k: int, settings: Settings, report: Report, known: Eigenvectors | None
) -> tuple[Labelling, Eigenvectors | None]:
    """k-means on the eigenvectors. If its clusters are in doubt, they are compared once with the tree's."""
    regularised = settings.compares and settings.eigen_solver != "raft" and operator.has_dangling_nodes
    if regularised:
        # These ignore outliers (Zhang and Rohe, 2018), but are not the embedding that was asked for.
        vectors = operator.solve(k, None, replace(settings, regularization="auto"), report)
    else:
        count = max(k, settings.n_components or 0)
        vectors = known = eigenvectors(operator, count, k, settings, report, known)
    if not vectors.tell_clusters_apart(k):
        return Labelling(operator.cut_tree(k, report)), known
    found = operator.assign(vectors, k, settings, report)
    doubtful = operator.in_doubt(found, k) or (operator.has_small_component(k) and not regularised)
    if settings.compares and (doubtful or regularised):
        labels = operator.refined(found.labels, k, report)
        found = Labelling(operator.better(labels, operator.cut_tree(k, report), k) if doubtful else labels)
    elif settings.compares:
        found = found._replace(labels=operator.connected(found.labels, k))
    return found, known
