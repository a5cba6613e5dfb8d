"""Splitting one cluster and merging several, with the other clusters' labels left alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import pipeline
from ..backends.interface import Array, Backend
from ..graph.search import check_enough
from ..operators.device import DeviceOperator
from ..pipeline import Clustering
from ..report import Report
from ..settings import Settings
from .subset import Subset


def split(
    operator: DeviceOperator, found: Clustering, cluster: int, settings: Settings, report: Report
) -> Clustering:
    """Cluster one cluster's own graph. The largest part keeps the label, and the others follow by size."""
    backend, inside, parts = operator.backend, found.labels == cluster, settings.n_clusters
    if (size := backend.count(inside)) < (parts or 2):
        raise ValueError(
            f"cluster {cluster} cannot be split into {parts or 2} parts, as it has {size} distinct "
            f"point{'s' * (size > 1)}"
        )
    settings = replace(settings, min_clusters=2, max_clusters=None, detail=1.0, n_components=None)
    subset = Subset.of(operator, inside, settings)
    check_enough(subset.operator.network, settings)
    within, _ = pipeline.cluster(subset.operator, settings, report)
    sizes = backend.to_host(backend.xp.bincount(within.labels, subset.operator.network.counts))
    count = found.n_clusters + within.n_clusters - 1
    names = np.r_[cluster, found.n_clusters : count][np.argsort(np.argsort(-sizes, kind="stable"))]
    renamed = subset.to_whole(_renamed(backend, within.labels, names))
    return Clustering(count, backend.xp.where(inside, renamed, found.labels))


def merge(backend: Backend, found: Clustering, clusters: Sequence[int]) -> Clustering:
    """The lowest label stays, and the last clusters take the labels that fall free, in order."""
    lowest, *freed = sorted(set(clusters))
    names, count = np.arange(found.n_clusters), found.n_clusters - len(freed)
    names[freed] = lowest
    names[names >= count] = [label for label in freed if label < count]
    return Clustering(count, _renamed(backend, found.labels, names))


def _renamed(backend: Backend, labels: Array, names: np.ndarray) -> Array:
    return backend.take_rows(backend.from_host(names.astype(np.int32)), labels)
