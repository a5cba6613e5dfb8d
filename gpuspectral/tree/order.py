"""The order in which merges are undone, which makes the levels of the tree.

The weakest linkage goes first, but a group that is small for the number of clusters waits until they are so
many that it is small no longer. So outliers take no cluster. A small group that is plainly separate is
treated in one of two ways:

- When the number of clusters is chosen, it does not wait.
- When the number is given, it gives way to the cuts of the level that would be chosen, but to no others. So
  no blob is halved while a separate group has no cluster.
"""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.merging import Merges
from ..graph.defaults import SMALL
from ..graph.weights import FLOOR

# Among features a small tight group is often only boilerplate, and real cuts are thick, so it waits longer.
SMALL_AMONG_FEATURES = 1 / 4
FEWEST = 3  # A separate group has at least this many points. One or two are outliers, however far away.
GAP = 5e-3  # A group lies across a gap if its cut is under this share of one node's volume.
CHEAPER = 0.1  # A group is also separate if its conductance is under this share of half a cluster's.
THIN = 0.02  # A cut of this conductance is nearly free. A small group behind one would take an eigenvector.
# Small groups that hold more of the points are what the data is made of, as scan lines are.
MOST_OUTLIERS = 0.2


@dataclass(frozen=True)
class Sizes:
    """How many points a cluster is expected to have."""

    total: float  # the points of all the nodes
    nodes: int
    least: int | None = None  # the caller's own limit, which holds at every level

    def small_below(self, count: int, small: float = SMALL) -> float:
        return self.least or small * self.total / count

    @property
    def per_node(self) -> float:
        return self.total / self.nodes


@dataclass(frozen=True)
class Tree:
    merges: Merges  # with one root
    rank: Array  # (n,) int32: there are k clusters when the merges of rank below k are undone. The root has 0

    def cut(self, backend: Backend, count: int) -> Array:
        return backend.split_forest(self.merges.parent, self.rank < count)[0]

    def outliers(self, backend: Backend, count: int, sizes: Sizes) -> Array:
        """Which nodes are in small, loosely linked groups that have no cluster at this level."""
        merges = self.merges
        loose = (self.rank >= count) & (merges.size < sizes.small_below(count))
        loose &= merges.cut <= THIN * merges.mass
        labels, groups = backend.split_forest(merges.parent, loose)
        return labels != labels[self.rank.argmin()] if groups > 1 else loose


def by_weakest_linkage(backend: Backend, merges: Merges, sizes: Sizes, size: Array, small: float) -> Array:
    """The nodes in the order in which their merges are undone.

    A group waits while its `size` is under the part `small` of a fair share.
    """
    xp = backend.xp
    is_root = merges.parent == xp.arange(len(size), dtype=np.int32)
    # Components that no link joins all have the linkage 0, and the larger are to be parted first.
    key = xp.where(is_root, -np.inf, xp.where(merges.linkage > 0, merges.linkage, -merges.size))
    order = xp.argsort(key, kind="stable").astype(np.int32)
    size = backend.take_rows(xp.where(is_root, np.float32(np.inf), size), order)
    if sizes.least is not None:
        waits = (size < sizes.least).astype(np.int32)
    else:  # the doublings of the number of clusters after which each is large enough, and among the weakest
        waits = backend.waiting_times(size, small * sizes.total, max(sizes.nodes // 4, 1).bit_length() + 1)
    return backend.take_rows(order, xp.argsort(waits, kind="stable").astype(np.int32))


def across_gaps(merges: Merges, sizes: Sizes) -> Array:
    """Which merges took in a group that lies across a gap. The root counts as one."""
    return merges.cut * merges.size <= GAP * sizes.per_node * merges.mass


def scattered(merges: Merges, sizes: Sizes, neighbours: float) -> Array:
    """Which groups are smaller than a neighbourhood and no tighter than the gap around them, as outliers are.

    A tight group's own edges have their full weight, and all its others are one-way and at the floor.
    """
    loose = merges.cut * merges.size > FLOOR * neighbours * sizes.per_node * merges.mass
    return loose & (merges.size < neighbours * sizes.per_node)


def without_specks(backend: Backend, merges: Merges, gaps: Array, points: Array) -> Array:
    """Each merged group's size, where specks across gaps from each other do not add up to a large group."""
    parts = backend.group(*backend.split_forest(merges.parent, gaps))
    own = backend.take_rows(backend.group_sums(parts, points), parts.labels)
    speck = own < SMALL * own.max()
    few = (points * speck).sum() <= MOST_OUTLIERS * points.sum()
    return backend.xp.where(speck & few, backend.xp.minimum(own, merges.size), merges.size)


def separate_groups(backend: Backend, merges: Merges, sizes: Sizes, gaps: Array, halving: float) -> Array:
    """Which merges took in a plainly separate group. `halving` is the conductance of half a cluster.

    Such a group must also outnumber the lone outliers. Where those are many, as a real network's isolated
    nodes are, the slightly larger groups are only more of the same debris.
    """
    fewest = (FEWEST - 0.5) * sizes.per_node
    least = sizes.least or max(fewest, backend.count(gaps & (merges.size < fewest)) * sizes.per_node)
    return (gaps | (merges.cut <= CHEAPER * halving * merges.mass)) & (merges.size >= least)


def discounted(
    backend: Backend, merges: Merges, gaps: Array, early: Array, size: Array, sizes: Sizes
) -> Merges:
    """The merges as evidence counts them. A gap is free to cut, and a few specks come first, with no volume.

    Otherwise a level that parts only the specks, at no cost, would outshine the real clusters of the rest.
    """
    specks = early & (size < SMALL * sizes.total)
    specks &= (size * specks).sum() <= MOST_OUTLIERS * sizes.total
    xp, single = backend.xp, np.finfo(np.float32)
    return merges._replace(
        linkage=xp.where(specks, xp.minimum(merges.linkage, single.tiny), merges.linkage),
        weight=merges.weight * ~(gaps | specks),
        mass=xp.where(specks, merges.mass * single.eps, merges.mass),
    )


def first(backend: Backend, order: Array, which: Array) -> Array:
    """The order with the merges that `which` marks before all the others."""
    later = backend.take_rows((~which).astype(np.int32), order)
    return backend.take_rows(order, backend.group(later, 2).members)
