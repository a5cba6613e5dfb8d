"""How well a labelling cuts a graph."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from .graphs import within_clusters


class CutScores(NamedTuple):
    """Lower is better. With cut(A) the weight that leaves a cluster A, and vol(A) the sum of its degrees:"""

    cut: float  # ½ Σ cut(A): the weight between clusters
    ratio_cut: float  # Σ cut(A) / |A| (Hagen and Kahng, 1992)
    normalized_cut: float  # Σ cut(A) / vol(A) (Shi and Malik, 2000)
    min_max_cut: float  # Σ cut(A) / (vol(A) − cut(A)) (Ding, He, Zha, Gu and Simon, 2001)
    conductance: np.ndarray  # cut(A) / min(vol(A), vol(the rest)), for each cluster in order of label


def cut_scores(backend: Backend, graph: Graph, labels: Array, count: int, unit: float = 1.0) -> CutScores:
    """For a symmetric graph and int32 labels below `count`. A weight of 1 stands for `unit`."""
    xp, groups, within = backend.xp, backend.group(labels, count), within_clusters(backend, graph, labels)
    # The cut and the weight inside are each summed directly: a difference of sums would lose the smaller.
    by_node = (backend.row_sums(graph.with_weights(graph.weights * part)) for part in (~within, within))
    by_cluster = [backend.group_sums(groups, each.astype(float)) for each in by_node]
    cut, inside, size = backend.to_host(xp.stack([*by_cluster, groups.sizes.astype(float)]))
    volume = cut + inside
    rest = np.r_[0, np.cumsum(volume[:-1])] + np.r_[np.cumsum(volume[:0:-1])[::-1], 0]
    total, ratio = float(cut.sum() / 2 * unit), float(_share(cut, size).sum() * unit)
    min_max, conductance = float(_share(cut, inside).sum()), _share(cut, np.minimum(volume, rest))
    return CutScores(total, ratio, normalised_cut(cut, volume), min_max, conductance)


def _share(cut: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """cut / whole, and 0 where nothing is cut, even if the whole is 0."""
    with np.errstate(divide="ignore"):
        return np.divide(cut, whole, out=np.zeros_like(cut), where=cut > 0)


def cluster_totals(backend: Backend, graph: Graph, mass: Array, labels: Array, count: int) -> np.ndarray:
    """(2, count): the weight that leaves each cluster, and its mass."""
    by_node = backend.xp.empty((graph.size, 2))
    by_node[:, 0], by_node[:, 1] = backend.leaving(graph, labels), mass
    return backend.to_host(backend.group_sums(backend.group(labels, count), by_node)).T


def normalised_cut(cuts: np.ndarray, volumes: np.ndarray) -> float:
    return float(_share(cuts, volumes).sum())


def modularity(cuts: np.ndarray, volumes: np.ndarray) -> float:
    """The share of the weight inside the clusters, less what chance would give (Newman and Girvan, 2004)."""
    shares = volumes / volumes.sum()
    return float(1 - cuts.sum() / volumes.sum() - shares @ shares)
