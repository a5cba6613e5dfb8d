"""From a hierarchy to a label for every node, at its own level or for a given count."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend
from .arrays import nearest_among, where
from .forest import Forest
from .hierarchy import LEAST_NODES, Hierarchy, firmness, split
from .nodes import Nodes
from .surface import ISOLATED, weakened

SLIVER = 5  # a superpoint this many times smaller than the mean joins a neighbour


@dataclass(frozen=True, eq=False)
class Segments:
    labels: Array  # (nodes,) int32; any whole ground first, and then by falling size; −1 for an outlier
    count: int


class Groups(NamedTuple):
    """Segments before the small ones have joined others. The first is the ground, and may be empty."""

    labels: Array  # (nodes,) int32
    rows: Array  # (groups,) how many each has, or 0 if it is too small
    sizes: Array  # (groups,) how many nodes
    kept: int


class Least(NamedTuple):
    """The smallest segment."""

    nodes: int
    rows: int | None  # if the caller chose that; then `nodes` only says which merges may be undone


def at_own_level(backend: Backend, nodes: Nodes, hierarchy: Hierarchy, least_rows: int | None) -> Segments:
    least = Least(min(LEAST_NODES, least_rows or LEAST_NODES), least_rows)
    undone = firmness(backend, hierarchy, least.nodes) < hierarchy.level
    return _absorbed(backend, nodes, _groups(backend, nodes, hierarchy, undone, least))


def of_forest(backend: Backend, nodes: Nodes, forest: Forest, least_rows: int | None) -> Segments:
    count = int(forest.trees.max()) + 1 if len(forest.trees) else 0
    return _absorbed(backend, nodes, _counted(backend, nodes, *forest, count, Least(LEAST_NODES, least_rows)))


def with_count(
    backend: Backend, nodes: Nodes, hierarchy: Hierarchy, least_rows: int | None, count: int
) -> Segments:
    """Undo the weakest merges until there are `count` segments; fewer only if the hierarchy has no more."""
    xp, sliver = backend.xp, max(1, len(nodes.counts) // (SLIVER * count))
    usual = LEAST_NODES if hierarchy.level else min(LEAST_NODES, sliver)
    least = Least(min(usual, least_rows or usual), least_rows)
    held = firmness(backend, hierarchy, least.nodes)
    ranks, loose = xp.argsort(xp.argsort(held, kind="stable")), backend.count(held < np.inf)
    undone, step = 0, 1
    groups = _groups(backend, nodes, hierarchy, ranks < undone, least)
    while groups.kept < count and undone < loose:  # a merge that a bridge repeats frees nothing
        undone, step = min(undone + max(count - groups.kept, step), loose), step + step // 4 + 1
        groups = _groups(backend, nodes, hierarchy, ranks < undone, least)
    return _absorbed(backend, nodes, groups._replace(kept=min(count, groups.kept)), bool(hierarchy.level))


def _groups(backend: Backend, nodes: Nodes, hierarchy: Hierarchy, undone: Array, least: Least) -> Groups:
    of_leaves, count = split(backend, hierarchy.merges, undone)
    if hierarchy.graph is not None:  # a late merge may have rested on an early one that is now undone
        of_leaves, count = backend.components(weakened(backend, hierarchy.graph, of_leaves, 0.0))
    if len(hierarchy.bridges):
        ends = backend.to_host(backend.take_rows(of_leaves, backend.from_host(hierarchy.bridges.ravel())))
        bridges = sparse.coo_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (count, count))
        count, numbers = connected_components(bridges, directed=False)
        of_leaves = backend.take_rows(backend.from_host(numbers), of_leaves)
    return _counted(backend, nodes, hierarchy.ground, hierarchy.leaves, of_leaves, count, least)


def _counted(
    backend: Backend, nodes: Nodes, ground: Array, leaves: Array, of_leaves: Array, count: int, least: Least
) -> Groups:
    xp = backend.xp
    labels = xp.full(len(ground), -1, np.int32)
    labels[leaves] = of_leaves + 1
    labels = xp.where(ground, np.int32(0), labels)
    alone = where(backend, labels < 0)  # a node in no tree is a group by itself
    labels[alone] = xp.arange(count + 1, count + 1 + len(alone), dtype=np.int32)
    count += len(alone)

    members = backend.group(labels, count + 1)
    rows, sizes = backend.group_sums(members, nodes.counts.astype(float)), xp.diff(members.starts)
    rows = rows * (rows >= least.rows if least.rows else sizes >= least.nodes)
    return Groups(labels, rows, sizes, backend.count(rows > 0))


def _absorbed(backend: Backend, nodes: Nodes, groups: Groups, outliers: bool = True) -> Segments:
    """The ground and the largest groups stay. Each other one joins the segment that comes nearest to it.

    If there may be `outliers`, a speck is left as such if that segment is ISOLATED or is the ground.
    """
    xp, count = backend.xp, groups.kept
    if not count:
        return Segments(xp.zeros(len(groups.labels), np.int32), 1)
    priority = -groups.rows
    priority[:1] *= 2**31
    numbers = xp.argsort(xp.argsort(priority, kind="stable")).astype(np.int32)
    labels = backend.take_rows(numbers, groups.labels)
    small = where(backend, labels >= count)
    if len(small):
        large, own = where(backend, labels < count), backend.take_rows(labels, small)
        nearest, squared = nearest_among(backend, nodes.points, large, small)
        closest = backend.least_of_groups(own, len(numbers), squared)[own]
        labels[small] = labels[nearest[closest]]
        if outliers:
            specks = groups.sizes[groups.labels[small]] < LEAST_NODES
            far = (squared[closest] > ISOLATED**2) | ((labels[small] == 0) & (groups.rows[:1] > 0))
            labels[small] = xp.where(specks & far, np.int32(-1), labels[small])
    return Segments(labels, count)
