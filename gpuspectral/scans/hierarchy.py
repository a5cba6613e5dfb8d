"""A scan's cluster tree, and the level at which its groups are objects."""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..tree.merging import grow
from .bridges import NONE, behind_things, over_rims, to_hosts
from .forest import forest_graph, forest_of
from .parts import BUMP, parts_of
from .prepare import Scan
from .surface import object_surface, patch_surface

LEAST_NODES = 10  # in an object: fewer are noise
LEAST_MASS = 1e-12  # of a node with no edge
OBJECT_LEVEL = 4e-4  # a merge that holds less is undone; a cut through a plane holds 0.02 to 0.1
SIZE_POWER = 0.25  # see `holds`


@dataclass(frozen=True, eq=False)
class Hierarchy:
    leaves: Array  # (m,) int32, the node of each of the tree's leaves
    merges: Merges
    level: float  # 0 for superpoints, which have no level of their own
    bridges: np.ndarray  # (b, 2) int32 on the host, leaves that are together at every level
    ground: Array  # (nodes,) bool, one segment at every level
    graph: Graph | None = None  # of the leaves, if each segment must be connected in it


def holds(backend: Backend, merges: Merges, least: int = LEAST_NODES) -> Array:
    """How firmly each merge holds; infinitely if one side has under `least` nodes.

    A cut across a surface has a linkage near size^−½. Half of that power is taken out: none would halve a
    long wall before it freed a cup, and all would split small things wherever noise looks like a crease.
    """
    xp, tiny = backend.xp, np.float32(LEAST_MASS)
    cuts = merges.weight / xp.maximum(merges.mass, tiny) + merges.weight / xp.maximum(merges.other_mass, tiny)
    firm = (merges.size < least) | (merges.other_mass == 0)
    return xp.where(firm, np.float32(np.inf), cuts * merges.size ** np.float32(SIZE_POWER))


def firmness(backend: Backend, hierarchy: Hierarchy, least: int = LEAST_NODES) -> Array:
    """The merges are undone in the rising order of this."""
    held = holds(backend, hierarchy.merges, least)
    return held if hierarchy.level else backend.xp.where(held < np.inf, hierarchy.merges.linkage, held)


def split(backend: Backend, merges: Merges, undone: Array) -> tuple[Array, int]:
    return backend.split_forest(merges.parent, undone) if len(undone) else (merges.parent, 0)


def _grown(backend: Backend, graph: Graph, even: bool = False) -> Merges:
    """With `even` sizes every node weighs the same, so that those in a crease choose a side last."""
    xp = backend.xp
    if not graph.entries:
        nothing, ones = xp.zeros(graph.size, np.float32), xp.ones(graph.size, np.float32)
        return Merges(xp.arange(graph.size, dtype=np.int32), nothing, nothing, nothing, ones, ones, nothing)
    if even:
        return grow(backend, graph, xp.ones(graph.size, np.float32), paris=True)
    return grow(backend, graph, xp.maximum(backend.row_sums(graph), np.float32(LEAST_MASS)))


def of_objects(backend: Backend, scan: Scan) -> Hierarchy:
    surface = object_surface(backend, scan.nodes, scan.ground, scan.terrain)
    merges = _grown(backend, surface.graph)
    if len(surface.nodes) < LEAST_NODES:
        return Hierarchy(surface.nodes, merges, OBJECT_LEVEL, NONE, scan.ground)
    labels, count = split(backend, merges, holds(backend, merges) < OBJECT_LEVEL)
    parts = parts_of(backend, surface, labels, count, scan.terrain)
    ground = scan.ground | (abs(scan.terrain.heights) < BUMP * scan.terrain.thickness)  # of isolated nodes
    ground[surface.nodes] = backend.from_host(parts.ground)[labels]
    bridges = [over_rims(backend, surface, parts), to_hosts(backend, surface, parts)]
    if scan.survey.viewpoint is not None:
        sensor = backend.from_host(scan.survey.place(scan.survey.viewpoint).astype(np.float32))
        bridges.append(behind_things(backend, surface, parts, scan.nodes.points, sensor))
    return Hierarchy(surface.nodes, merges, OBJECT_LEVEL, np.concatenate(bridges), ground)


def of_trees(backend: Backend, scan: Scan) -> Hierarchy:
    forest = forest_of(backend, scan)
    merges = _grown(backend, forest_graph(backend, scan.nodes.points, forest))
    return Hierarchy(forest.nodes, merges, OBJECT_LEVEL, NONE, forest.ground)


def of_superpoints(backend: Backend, scan: Scan) -> Hierarchy:
    xp, surface = backend.xp, patch_surface(backend, scan.nodes, scan.ground)
    tree = _grown(backend, surface.graph, even=True)
    return Hierarchy(surface.nodes, tree, 0.0, NONE, xp.zeros(len(scan.ground), bool), surface.graph)
