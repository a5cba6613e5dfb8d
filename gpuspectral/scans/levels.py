"""From a hierarchy to a label for every node, at its own level or for a given count."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend
from .arrays import where
from .hierarchy import CROWD, LEAST_NODES, Hierarchy, firmness, split
from .nodes import Nodes
from .surface import weakened

SLIVER = 5  # a superpoint this many times smaller than the mean joins a neighbour
HASTE = 1.3  # the growth of the least step in the search for a count


@dataclass(frozen=True, eq=False)
class Segments:
    labels: Array  # (nodes,) int32; the ground first, if it is one segment, and then by falling size
    count: int


class Groups(NamedTuple):
    """Segments before the small ones have joined others. The first is the ground, and may be empty."""

    labels: Array  # (nodes,) int32
    rows: Array  # (groups,) how many each has, or 0 if it is too small
    kept: int


class Least(NamedTuple):
    """The smallest segment."""

    nodes: int
    rows: int | None  # if the caller chose that; then `nodes` only says which merges may be undone


def at_own_level(backend: Backend, nodes: Nodes, hierarchy: Hierarchy, least_rows: int | None) -> Segments:
    least = Least(min(LEAST_NODES, least_rows or LEAST_NODES), least_rows)
    groups = _groups(
        backend, nodes, hierarchy, firmness(backend, hierarchy, least.nodes) < hierarchy.level, least
    )
    return _absorbed(backend, nodes, groups, groups.kept)


def with_count(
    backend: Backend, nodes: Nodes, hierarchy: Hierarchy, least_rows: int | None, count: int
) -> Segments:
    """Undo the weakest merges until there are `count` segments; fewer only if the hierarchy has no more."""
    xp = backend.xp
    usual = (
        LEAST_NODES if hierarchy.level else max(1, min(LEAST_NODES, len(nodes.counts) // (SLIVER * count)))
    )
    least = Least(min(usual, least_rows or usual), least_rows)
    held = firmness(backend, hierarchy, least.nodes)
    ranks, loose = xp.argsort(xp.argsort(held, kind="stable")), backend.count(held < np.inf)
    undone, step = 0, 1.0
    groups = _groups(backend, nodes, hierarchy, ranks < undone, least)
    while groups.kept < count and undone < loose:  # a merge that a bridge repeats frees nothing
        undone, step = min(undone + max(count - groups.kept, int(step)), loose), step * HASTE
        groups = _groups(backend, nodes, hierarchy, ranks < undone, least)
    return _absorbed(backend, nodes, groups, min(count, groups.kept))


def _groups(backend: Backend, nodes: Nodes, hierarchy: Hierarchy, undone: Array, least: Least) -> Groups:
    xp, n = backend.xp, len(nodes.counts)
    of_leaves, count = split(backend, hierarchy.merges, undone)
    if hierarchy.graph is not None:  # a late merge may have rested on an early one that is now undone
        of_leaves, count = backend.components(weakened(backend, hierarchy.graph, of_leaves, 0.0))
    numbers = np.arange(count)
    if len(hierarchy.bridges):
        ends = backend.to_host(backend.take_rows(of_leaves, backend.from_host(hierarchy.bridges.ravel())))
        bridges = sparse.coo_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (count, count))
        count, numbers = connected_components(bridges, directed=False)
    labels = xp.full(n, -1, np.int32)
    labels[hierarchy.leaves] = backend.take_rows(backend.from_host(numbers.astype(np.int32) + 1), of_leaves)
    labels = xp.where(hierarchy.ground, np.int32(0), labels)
    if not hierarchy.complete:  # a node in no tree is a group by itself
        strays = where(backend, labels < 0)
        labels[strays] = xp.arange(count + 1, count + 1 + len(strays), dtype=np.int32)
        count += len(strays)

    members = backend.group(labels, count + 1)
    rows, sizes = (
        backend.group_sums(members, nodes.counts.astype(float)),
        members.starts[1:] - members.starts[:-1],
    )
    rows = rows * (rows >= least.rows if least.rows else (sizes >= least.nodes) | (rows >= CROWD * sizes))
    return Groups(labels, rows, backend.count(rows > 0))


def _absorbed(backend: Backend, nodes: Nodes, groups: Groups, count: int) -> Segments:
    """The ground and the largest groups stay. Each other one joins the segment that comes nearest to it."""
    xp = backend.xp
    if count <= 1:
        return Segments(xp.zeros(len(groups.labels), np.int32), 1)
    priority = -groups.rows
    priority[:1] *= 2.0**31
    numbers = xp.argsort(xp.argsort(priority, kind="stable")).astype(np.int32)
    labels = backend.take_rows(numbers, groups.labels)
    small = where(backend, labels >= count)
    if len(small):
        large, own = where(backend, labels < count), backend.take_rows(labels, small)
        places = (backend.take_rows(nodes.points, each) for each in (large, small))
        nearest = backend.tree_neighbours(next(places), 1, next(places))
        closest = backend.least_of_groups(own, len(numbers), nearest.squared[:, 0])
        labels[small] = labels[large[nearest.indices[:, 0][closest[own]]]]
    return Segments(labels, count)
