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
from .sparse.scores import merit, normalised_cut
from .tree.evidence import choose
from .tree.order import CHEAPER, SMALL

UNEVEN = 4.0  # between two clusters' volumes; past this k-means gives the small one the large one's outskirts
TIGHT = 0.05  # the rows' mean squared distance from their centres, under which they are as good as indicators
SMOOTH = 1e-3  # an eigenvalue so low, on no small group, is a mesh's, which neither rival improves on
CRACKS = 2.0  # the tree can find a cut this many times lower than a right one, just by following chance gaps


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
    nodes, neighbours = search_points(backend, data, sample_weight, settings, report)
    with report.stage("graph"):
        kernel = choose_kernel(backend, neighbours, nodes.dimensions, settings, nodes.scale)
        return connect(backend, nodes, neighbours, kernel, consume=True)


def cluster(
    operator: Operator, settings: Settings, report: Report, known: Eigenvectors | None = None
) -> tuple[Clustering, Eigenvectors | None]:
    """With the eigenvectors, if there are any. `known` ones, of the same problem, are used if they serve."""
    found, vectors = _cluster(operator, settings, report, known)
    return replace(found, levels=None if found.evidence is None else (found.n_clusters,)), vectors


def _cluster(
    operator: Operator, settings: Settings, report: Report, known: Eigenvectors | None
) -> tuple[Clustering, Eigenvectors | None]:
    k, evidence = count_clusters(operator, settings, report)
    count = max(k, settings.n_components or 0)
    if known is not None and not (known.spectrum.converged and len(known.spectrum.values) >= count):
        known = None
    if not settings.regularization and operator.pieces_are_clusters(k):
        return Clustering(k, operator.piece_labels(), None, evidence), known
    if settings.by_tree(k) or k == 1:
        return Clustering(k, operator.cut_tree(k, report), None, evidence), known
    regularised = None
    if known is None and _regularises(operator, settings) and operator.suits_regularisation(k, settings):
        regularised = _regularised(operator, k, settings, report)
        if not _in_doubt(operator, regularised, k, of_shape=False):
            return Clustering(k, operator.refined(regularised.labels, k, report), None, evidence), None
    vectors = eigenvectors(operator, count, k, settings, report, known)
    if not vectors.tell_clusters_apart(k):
        return Clustering(k, operator.cut_tree(k, report), None, evidence), vectors
    found = operator.assign(vectors, k, settings, report)
    of_shape = operator.of_shapes or _is_mesh(operator, vectors, k)
    doubtful = not vectors.spread_out or _in_doubt(operator, found, k, of_shape)
    if settings.compares and not settings.regularization and doubtful:
        found = _best(operator, vectors, found, regularised, k, settings, report)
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
    whole = known if known is not None and known.set_aside == 0 else None
    if not settings.repairs or not operator.has_small_piece(k):
        whole = whole or operator.solve(count, None, settings, report)
        if not settings.repairs or not operator.is_localised(whole, k):
            return replace(whole, spread_out=True)
    strays = operator.strays(k, report)
    if known is not None and known.set_aside == strays:
        return replace(known, spread_out=False)
    if strays == 0:
        return whole or operator.solve(count, None, settings, report)
    return operator.solve(count, k, settings, report)


def _regularises(operator: Operator, settings: Settings) -> bool:
    """Whether regularised eigenvectors may give the labels, though the caller did not ask for them."""
    able = settings.laplacian != "unnormalized" and settings.eigen_solver != "raft"
    return operator.is_network and able and settings.compares and not settings.regularization


def _regularised(operator: Operator, k: int, settings: Settings, report: Report) -> Labelling:
    """No isolated or dangling node takes one of these eigenvectors, so they need no tree to find strays."""
    settings = replace(settings, regularization="auto")
    return operator.assign(operator.solve(k, None, settings, report), k, settings, report)


def _is_mesh(operator: Operator, vectors: Eigenvectors, k: int) -> bool:
    return operator.is_network and vectors.spread_out and vectors.spectrum.values[k - 1] < SMOOTH


def _in_doubt(operator: Operator, found: Labelling, k: int, of_shape: bool) -> bool:
    """Whether the tree may do better than k-means, which favours even clusters and overlooks small ones."""
    lone_points_count = SMALL * operator.size <= k  # and no eigenvector sees a lone point
    blurred = found.spread > TIGHT and not of_shape
    return found.unevenness > UNEVEN or lone_points_count or blurred


def _best(
    operator: Operator,
    vectors: Eigenvectors,
    found: Labelling,
    regularised: Labelling | None,
    k: int,
    settings: Settings,
    report: Report,
) -> Labelling:
    """Of the eigenvectors' labels and the tree's. On a network, regularised eigenvectors compete too."""
    by_tree = operator.cut_tree(k, report)
    ours = operator.totals(by_tree, k)
    # So small a cluster with so thin a cut is a separate group, or in a shape perhaps only a sparse one.
    separate = (ours[1] < SMALL * ours[1].mean()) & (ours[0] <= CHEAPER * ours[1])
    if separate.any() and not (operator.of_shapes and vectors.spread_out):
        return Labelling(by_tree)
    refined = operator.refined(found.labels, k, report)
    theirs = operator.totals(refined, k)
    if operator.of_shapes:
        handicap = CRACKS if vectors.spread_out and found.spread < TIGHT else 1
        return Labelling(by_tree) if handicap * normalised_cut(*ours) < normalised_cut(*theirs) else found
    rivals = [
        (Labelling(refined) if operator.is_network else found, theirs),
        (Labelling(by_tree), ours),
    ]
    if _regularises(operator, settings) and not _is_mesh(operator, vectors, k):
        labels = (regularised or _regularised(operator, k, settings, report)).labels
        rivals.append((Labelling(labels), operator.totals(labels, k)))
    return max(rivals, key=lambda rival: merit(*rival[1]))[0]
