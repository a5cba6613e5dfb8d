"""Points → neighbours → graph → tree or eigenvectors → count → labels.

Both ways to labels minimise the normalised cut (Shi and Malik, 2000): the tree from below, by merging, and
the eigenvectors from above, with k-means (Ng, Jordan and Weiss, 2001). The decisions are made here, once. The
work is done by an `Operator`, which one device or a Dask cluster supplies.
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
from .sparse.scores import merit
from .tree.evidence import choose
from .tree.order import SMALL

TIGHT = 0.05  # the rows' mean squared distance from their centres, under which they are as good as indicators
TIGHT_NETWORK = 0.005  # a network's dangling parts make tight rows too, though they are not its communities
UNEVEN = 4.0  # between two clusters' volumes; past this k-means gives the small one the large one's outskirts


@dataclass(frozen=True)
class Clustering:
    """Arrays have a row for each node."""

    n_clusters: int
    labels: Array
    centres: Array | None = None  # in the embedding, if the labels are those of the nearest
    evidence: np.ndarray | None = None  # for 1, 2, … clusters, if their number was chosen


def build_network(
    backend: Backend, data: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """`data` is float32 or float64 and C-contiguous, and `sample_weight` float32; both are on the backend."""
    if settings.affinity == "precomputed":
        return affinity_network(backend, data, sample_weight, settings, report)
    if settings.metric == "precomputed":
        return distance_network(backend, data, sample_weight, settings, report)
    nodes, neighbours = search_points(backend, data, sample_weight, settings, report)
    with report.stage("graph"):
        kernel = choose_kernel(backend, neighbours, nodes.dimensions, settings, nodes.scale)
        return connect(backend, nodes, neighbours, kernel, consume=True)


def cluster(
    operator: Operator, settings: Settings, report: Report, known: Eigenvectors | None = None
) -> tuple[Clustering, Eigenvectors | None]:
    """With the eigenvectors, if they were needed. `known` are eigenvectors of the same problem, which are used again if they serve."""
    k, evidence = count_clusters(operator, settings, report)
    if not settings.regularization and operator.pieces_are_clusters(k):
        return Clustering(k, operator.piece_labels(), None, evidence), None
    if settings.by_tree(k) or k == 1:
        return Clustering(k, operator.cut_tree(k, report), None, evidence), None
    vectors = eigenvectors(operator, max(k, settings.n_components or 0), k, settings, report, known)
    if not vectors.tell_clusters_apart(k):
        return Clustering(k, operator.cut_tree(k, report), None, evidence), vectors
    found = operator.assign(vectors, k, settings, report)
    if settings.compares and not (vectors.spread_out and _beyond_doubt(found, operator, k)):
        found = _best(operator, found, k, settings, report)
    return Clustering(k, found.labels, found.centres, evidence), vectors


def count_clusters(operator: Operator, settings: Settings, report: Report) -> tuple[int, np.ndarray | None]:
    """The number that was given, or else the one that the tree favours, with the evidence for each."""
    if settings.n_clusters is not None:
        return settings.n_clusters, None
    best, evidence = operator.evidence(report)
    most = min(settings.max_clusters or operator.size, operator.size)
    return choose(evidence, best, settings.min_clusters, most, settings.detail), evidence[:most]


def eigenvectors(
    operator: Operator,
    count: int,
    k: int,
    settings: Settings,
    report: Report,
    known: Eigenvectors | None = None,
) -> Eigenvectors:
    """Of the graph without the strays that it has at k clusters, each of which would take an eigenvector.

    It takes the tree to find those, so the whole graph is tried first, unless a small piece dooms that.
    """
    usable = known is not None and known.spectrum.converged and len(known.spectrum.values) >= count
    whole = known if usable and known is not None and known.set_aside == 0 else None
    if not settings.repairs or not operator.has_small_piece(k):
        whole = whole or operator.solve(count, None, settings, report)
        if not settings.repairs or not operator.is_localised(whole, k):
            return replace(whole, spread_out=True)
    strays = operator.strays(k, report)
    if usable and known is not None and known.set_aside == strays:
        return known
    if strays == 0:
        return whole or operator.solve(count, None, settings, report)
    return operator.solve(count, k, settings, report)


def _beyond_doubt(found: Labelling, operator: Operator, k: int) -> bool:
    """Eigenvectors do not see a lone far point, which matters only if it is large enough to be a cluster."""
    tight = TIGHT_NETWORK if operator.is_network else TIGHT
    return found.spread < tight and found.unevenness < UNEVEN and SMALL * operator.size > k


def _best(operator: Operator, found: Labelling, k: int, settings: Settings, report: Report) -> Labelling:
    """Of the eigenvectors' labels and the tree's. On a network, regularised eigenvectors compete too."""
    by_tree = operator.cut_tree(k, report)
    volumes = operator.totals(by_tree, k)[1]
    if not operator.of_shapes and volumes.min() < SMALL * volumes.mean():
        return Labelling(by_tree)  # only a separate group gets so small a cluster, which modularity ignores
    labellings = [operator.refined(found.labels, k, report), by_tree]
    if operator.is_network and settings.regularization is None and settings.laplacian != "unnormalized":
        regularised = replace(settings, regularization="auto")
        vectors = operator.solve(k, None, regularised, report)
        labellings.append(operator.assign(vectors, k, regularised, report).labels)
    merits = [merit(*operator.totals(labels, k), operator.of_shapes) for labels in labellings]
    return Labelling(labellings[int(np.argmax(merits))])
