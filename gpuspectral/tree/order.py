"""The order in which merges are undone, which makes the levels of the tree.

The weakest tie goes first, with one exception. A group that is small for the number of clusters gives way to
the cuts that the evidence says are real. After those it comes first if it is plainly separate, and otherwise
waits until the clusters are so many that it is no longer small. So strays take no cluster, and no blob is
halved while a separate group has none.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.merging import Merges

SMALL = 1 / 16  # of a fair share, n / k; real classes are seldom smaller, and chance clumps seldom larger
FEWEST = 3  # points of a separate group; one or two are strays however far away they are
# So few points may be only outliers that lie together, so they are small up to a larger share.
HUDDLE, SMALL_HUDDLE = 32, 1 / 6
GAP = 3e-4  # of one node's volume; a gap takes the weights across it to their floor, and this is a few dozen
CHEAPER = 0.1  # of what halving a cluster costs; no part of a plain blob comes off for under a fifth of it
LOOSE = 0.02  # a cut under this share of the volume is an eigenvalue low enough to compete with the clusters'


@dataclass(frozen=True)
class Sizes:
    """How many points a cluster is expected to have."""

    total: float  # of all the nodes
    nodes: int
    least: int | None = None  # the caller's own limit, which holds at every level

    def small_below(self, count: int) -> float:
        fair = self.total / count
        return self.least or max(SMALL * fair, min(SMALL_HUDDLE * fair, self.huddles_below))

    @property
    def strays_below(self) -> float:
        return (FEWEST - 0.5) * self.per_node

    @property
    def huddles_below(self) -> float:
        return (HUDDLE - 0.5) * self.per_node

    @property
    def per_node(self) -> float:
        return self.total / self.nodes


@dataclass(frozen=True)
class Tree:
    merges: Merges  # with one root
    rank: Array  # (n,) int32: there are k clusters when the merges of rank below k are undone. The root has 0

    def cut(self, backend: Backend, count: int) -> Array:
        return backend.split_forest(self.merges.parent, self.rank < count)[0]

    def strays(self, backend: Backend, count: int, sizes: Sizes) -> Array:
        """Which nodes are in small, loosely tied groups that have no cluster at this level."""
        merges = self.merges
        stray = (self.rank >= count) & (merges.size < sizes.small_below(count))
        stray &= merges.cut <= LOOSE * merges.mass
        labels, groups = backend.split_forest(merges.parent, stray)
        return labels != labels[self.rank.argmin()] if groups > 1 else stray


def by_weakest_tie(backend: Backend, merges: Merges, sizes: Sizes) -> Array:
    """The nodes in the order in which their merges are undone, with the small groups waiting."""
    xp, n = backend.xp, len(merges.tie)
    is_root = merges.parent == xp.arange(n, dtype=np.int32)
    # Pieces that no link joins all have the tie 0, and the larger are to be parted first.
    key = xp.where(is_root, -np.inf, xp.where(merges.tie > 0, merges.tie, -merges.size))
    order = xp.argsort(key, kind="stable").astype(np.int32)
    size = backend.take_rows(xp.where(is_root, np.float32(np.inf), merges.size), order)
    if sizes.least is not None:
        waits = (size < sizes.least).astype(np.int32)
    else:  # the doublings of the count of clusters after which each is large enough, and among the weakest
        size = xp.where(size < sizes.huddles_below, size * np.float32(SMALL / SMALL_HUDDLE), size)
        waits = backend.waiting_times(size, SMALL * sizes.total, max(sizes.nodes // 4, 1).bit_length() + 1)
    return backend.take_rows(order, xp.argsort(waits, kind="stable").astype(np.int32))


def cut_within(merges: Merges, sizes: Sizes, share: float) -> Array:
    """Which merges took in a group whose whole cut is within this share of one of its nodes' volume."""
    return merges.cut * merges.size <= share * sizes.per_node * merges.mass


def separate_groups(backend: Backend, merges: Merges, sizes: Sizes, halving: Callable[[], float]) -> Array:
    """Which merges took in a plainly separate group: one across a gap, or far cheaper to cut off than half
    of a cluster, whose conductance `halving` gives.

    It must also outnumber the strays that lie across a gap. Where there are many of those, as among a real
    network's isolated nodes, the larger bits are only the tail of the same debris.
    """
    gap, least = cut_within(merges, sizes, GAP), float(sizes.least or 0)
    if not least:
        fewest = sizes.strays_below
        least = max(fewest, backend.count(gap & (merges.size < fewest)) * sizes.per_node)

    def cut_under(share: float) -> Array:
        return (gap | (merges.cut <= share * merges.mass)) & (merges.size >= least)

    possible = cut_under(CHEAPER)  # no conductance passes 1; a network often stops here, with only its root
    return cut_under(CHEAPER * halving()) if backend.count(possible) > 1 else possible


def after_real_cuts(backend: Backend, merges: Merges, order: Array, separate: Array, real: int) -> Array:
    """The order with the `separate` groups moved up, the largest first, to follow `real` clusters."""
    xp, rest = backend.xp, order[real:]
    key = xp.where(separate[rest], -merges.size[rest], 0)
    return xp.concatenate([order[:real], rest[xp.argsort(key, kind="stable")]])
