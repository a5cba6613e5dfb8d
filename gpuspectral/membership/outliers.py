"""Which nodes are noise. That is decided before the clustering, so noise takes no cluster at any level.

A point's spacing is its mean distance to its NEAR nearest (Angiulli and Pizzuti, 2002); more of them would
tell a new topic less well from a known one. It is an outlier if that is well beyond the usual spacing, unless
it belongs to a sparse cluster. As in HDBSCAN (Campello, Moulavi and Sander, 2013), such a cluster is a peak
of density with a valley around it, whereas scattered points touch the clusters that they surround.

Each node gets a limit: the widest spacing that a row near it may have, whether it is fitted or new.
Spacings and limits are held as logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph, Groups
from ..graph.network import NEAR, Network
from ..settings import Settings
from ..sparse.graphs import within_clusters
from .walks import TINY

# In d columns, about one point of a Gaussian blob in a hundred has over 1 + SPREAD / d^¾ times the median.
SPREAD = 4.5
# Among embeddings, spacings vary more than in any blob, and new topics overlap the tail of the known ones. So
# the limit is also past this share of the spacings that are within three deviations and twice the median.
ORDINARY = 0.925
STEPS = 4  # levels of density, from a cluster's usual spacing to its limit
BROADEST = 4  # times the median spacing; a cluster that is sparser still must have a valley around it
PEAK = 2 * NEAR  # nodes; fewer lie close together by chance among scattered points
SAMPLE = 4096  # spacings, at even steps of their order, that the usual one is taken from
FAINT = 100  # in a given graph, an outlier's degree is this many times less than the median
FEWEST = 3  # nodes of a component of a given graph, unless `min_cluster_size` says otherwise


class Noise(NamedTuple):
    kept: Array  # which nodes are not noise
    limits: Array  # float32


class Scale(NamedTuple):
    median: float
    step: float  # from one level to the next; the limit of an ordinary cluster is STEPS past the median

    @classmethod
    def of(cls, logs: np.ndarray, columns: float) -> "Scale":
        """From a sample. The deviation is measured on its denser half, which the noise does not reach."""
        low, median = np.quantile(logs, [0.16, 0.5])
        ordinary = np.quantile(logs[logs <= median + min(3 * (median - low), math.log(2))], ORDINARY)
        return cls(float(median), float(max(math.log1p(SPREAD / columns**0.75), ordinary - median)) / STEPS)

    def levels(self, backend: Backend, logs: Array) -> Array:
        return backend.xp.maximum(backend.xp.ceil((logs - self.median) / self.step), 0).astype(np.int32)


def find(backend: Backend, network: Network, settings: Settings) -> Noise:
    if network.kernel is None or network.size == 1 or (network.near is None and network.space is None):
        return _of_graph(backend, network, settings.min_cluster_size or FEWEST)
    squared = network.near
    if squared is None and network.space is not None:  # the fit did not ask for noise
        squared = network.space.neighbours(min(NEAR, network.kernel.n_neighbors))[0].squared
    logs = log_spacing(backend, squared)
    columns = network.dimensions or min(network.kernel.dimension, network.size)
    scale = Scale.of(sample(backend, logs, network.size), columns)
    groups = backend.group(*terraces(backend, network.graph, logs, scale))
    sizes = groups.sizes.astype(np.float32)
    between, sums = backend.contract(network.graph, groups), backend.group_sums(groups, logs)
    limits = backend.take_rows(flood(backend, between, sizes, sums, scale), groups.labels)
    copies = None if network.counts is None else network.counts / network.counts.mean()
    return judged(backend, network.graph, logs, limits, copies, scale)


def check_enough_left(left: int, size: int, settings: Settings) -> None:
    if left < size and left < settings.fewest_clusters:
        raise ValueError(
            f"noise=True leaves {left} of the {size} distinct points, too few for {settings.fewest_clusters} "
            "clusters"
        )


def log_spacing(backend: Backend, squared: Array) -> Array:
    """From each row's squared distances to its neighbours, nearest first."""
    return backend.xp.log(backend.xp.sqrt(squared[:, :NEAR]).mean(axis=1) + TINY).astype(np.float32)


def log_faintness(backend: Backend, graph: Graph) -> Array:
    """What stands for the spacing where there are only affinities."""
    return -backend.xp.log(backend.row_sums(graph) + TINY).astype(np.float32)


def sample(backend: Backend, logs: Array, total: int) -> np.ndarray:
    """These nodes' share of a sample of `total` nodes, on the host."""
    return backend.to_host(backend.xp.ascontiguousarray(backend.xp.sort(logs)[:: total // SAMPLE + 1]))


def terraces(backend: Backend, graph: Graph, logs: Array, scale: Scale) -> tuple[Array, int]:
    """The labels and the count of the connected groups of nodes that have the same level."""
    level = within_clusters(backend, graph, scale.levels(backend, logs))
    return backend.components(graph.with_weights(level.astype(np.float32)))


def flood(backend: Backend, graph: Graph, sizes: Array, sums: Array, scale: Scale) -> Array:
    """Each terrace's limit, from the graph between terraces and each one's count of nodes and sum of logs.

    Terraces are added level by level, from the densest. A component with PEAK nodes that are two levels
    deep is a cluster, and takes in whatever it touches up to STEPS levels past its own mean.
    """
    xp, take = backend.xp, backend.take_rows
    levels = scale.levels(backend, sums / sizes)
    joins_at = xp.maximum(take(levels, backend.entry_rows(graph)), take(levels, graph.indices))
    limits, reach = xp.full(len(sizes), STEPS, np.int32), xp.zeros(len(sizes))
    # A level can only matter if enough nodes for a peak lie not far below it.
    below = np.convolve(backend.to_host(xp.bincount(levels, sizes)), np.ones(2 * STEPS))
    for level in np.flatnonzero(below >= PEAK).tolist():
        flooded = graph.with_weights((joins_at <= level).astype(np.float32))
        groups = backend.group(*backend.components(flooded))
        is_cluster = _totals(backend, groups, sizes * (levels <= level - 2)) >= PEAK
        mean = (_totals(backend, groups, sums) / _totals(backend, groups, sizes) - scale.median) / scale.step
        reach = xp.maximum(reach, is_cluster * (mean + STEPS))
        reached = _totals(backend, groups, reach + 0.5 >= level) > 0
        limits = xp.where(reached, xp.maximum(limits, level), limits)
    return (scale.median + scale.step * limits).astype(np.float32)


def judged(
    backend: Backend, graph: Graph, logs: Array, limits: Array, copies: Array | None, scale: Scale
) -> Noise:
    """With the limits raised for two kinds of node that `flood` cannot see.

    In many dimensions a broad cluster has no valley, but its nodes' neighbours are as sparse as they are,
    while an outlier's lie in dense clusters. And a point is no outlier if its `copies`, over
    the mean count of those, are NEAR or more.
    """
    around = backend.multiply(graph, logs) / (backend.row_sums(graph) + TINY) + STEPS / 2 * scale.step
    limits = backend.xp.maximum(limits, backend.xp.minimum(around, scale.median + math.log(BROADEST)))
    if copies is not None:
        limits = backend.xp.where(copies >= NEAR, backend.xp.maximum(limits, logs), limits)
    return Noise(logs <= limits, limits)


def _totals(backend: Backend, groups: Groups, values: Array) -> Array:
    """For each member, the sum over its group."""
    return backend.take_rows(backend.group_sums(groups, values.astype(float)), groups.labels)


def _of_graph(backend: Backend, network: Network, least: int) -> Noise:
    """Without distances, noise is a node whose edges are very faint, or one in a tiny component."""
    xp, logs = backend.xp, log_faintness(backend, network.graph)
    groups = backend.group(*backend.components(network.graph))
    points = xp.ones(network.size) if network.counts is None else network.counts
    large = _totals(backend, groups, points) >= least
    if not backend.count(large):
        return Noise(large, logs)
    limit = float(np.median(sample(backend, logs[large], network.size))) + math.log(FAINT)
    return Noise(large & (logs <= limit), xp.full(network.size, limit, np.float32))
