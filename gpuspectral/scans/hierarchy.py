"""A scan's cluster tree, and the level at which its groups are objects."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..backends.interface.parts import LEAST_MASS
from ..tree.merging import grow
from .bridges import NONE, behind_things, over_rims, to_bodies, to_hosts
from .crowns import crown_tops, grafted
from .forest import forest_graph
from .parts import SPARSE, Parts, parts_of
from .prepare import Scan
from .surface import Surface, object_surface, patch_surface
from .terrain import Terrain

LEAST_NODES = 10  # in an object: fewer are noise
CROWD = 200  # rows to a node, which make a segment however few the nodes: a camera's invalid pixels at 0
OBJECT_LEVEL = 7e-4  # a merge that holds less is undone; a cut through a plane holds 0.02 to 0.1
TREE_LEVEL = 1e-6  # the same in a forest, where a single edge of wood must hold a crown
ROOFED = 0.7  # of the ground's area faces down on it, in a room
SIZE_POWER = 0.25  # see `holds`


@dataclass(frozen=True, eq=False)
class Hierarchy:
    leaves: Array  # (m,) int32, the node of each of the tree's leaves
    merges: Merges
    level: float  # 0 for superpoints, which have no level of their own
    bridges: np.ndarray  # (b, 2) int32 on the host, leaves that are together at every level
    ground: Array  # (nodes,) bool, one segment at every level
    graph: Graph | None = None  # of the leaves, if each segment must be connected in it
    complete: bool = True  # whether every node is a leaf or ground


def holds(backend: Backend, merges: Merges, least: int = LEAST_NODES) -> Array:
    """How firmly each merge holds; infinitely if one side has under `least` nodes.

    A cut across a surface has a tie near size^−½. Half of that power is taken out: none would halve a long
    wall before it freed a cup, and all would split small things wherever noise looks like a crease.
    """
    return backend.holds(merges, least, SIZE_POWER)


def firmness(backend: Backend, hierarchy: Hierarchy, least: int = LEAST_NODES) -> Array:
    """The merges are undone in the rising order of this."""
    held = holds(backend, hierarchy.merges, least)
    return held if hierarchy.level else backend.xp.where(held < np.inf, hierarchy.merges.tie, held)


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
    merges, parts = _own_level(backend, scan, surface, _without_crowds(backend, scan, surface, merges))
    if scan.nodes.facing is None and _inside_out(parts, scan, len(surface.nodes)):
        no_ground = Terrain(scan.terrain.heights, 0.0)
        return of_objects(backend, replace(scan, terrain=no_ground, ground=scan.ground & False))
    ground = scan.ground.copy()
    ground[surface.nodes] = backend.from_host(parts.ground)[parts.labels]
    sensor = None if scan.survey.viewpoint is None else scan.survey.place(scan.survey.viewpoint)
    bridges = [over_rims(backend, surface, parts), to_hosts(backend, surface, parts, sensor)]
    bridges.append(to_bodies(backend, surface, parts))
    if sensor is not None:
        bridges.append(behind_things(backend, surface, parts, scan.nodes.points, sensor))
    return Hierarchy(surface.nodes, merges, OBJECT_LEVEL, np.concatenate(bridges), ground)


def _without_crowds(backend: Backend, scan: Scan, surface: Surface, merges: Merges) -> Merges:
    """A node of many rows that is far from all others is no speck of the nearest thing."""
    xp = backend.xp
    alone = (backend.take_rows(scan.nodes.counts, surface.nodes) >= CROWD) & (surface.widths > SPARSE)
    return merges._replace(parent=xp.where(alone, xp.arange(len(alone), dtype=np.int32), merges.parent))


def _own_level(backend: Backend, scan: Scan, surface: Surface, merges: Merges) -> tuple[Merges, Parts]:
    """The tree with its diffuse parts made into crowns, and the parts that it then has."""
    heights = backend.take_rows(scan.terrain.heights, surface.nodes)

    def level(merges: Merges) -> tuple[Array, Parts]:
        undone = holds(backend, merges) < OBJECT_LEVEL
        return undone, parts_of(
            backend, surface, *split(backend, merges, undone), heights, scan.terrain.thickness
        )

    undone, parts = level(merges)
    tops = crown_tops(backend, surface.points, heights, parts, scan.nodes.seen)
    if tops is None:
        return merges, parts
    merges = grafted(backend, merges, undone, tops)
    return merges, level(merges)[1]


def of_trees(backend: Backend, scan: Scan) -> Hierarchy:
    ground, leaves, graph = forest_graph(backend, scan.nodes.points, scan.terrain)
    return Hierarchy(leaves, _grown(backend, graph), TREE_LEVEL, NONE, ground, complete=False)


def of_superpoints(backend: Backend, scan: Scan) -> Hierarchy:
    xp, surface = backend.xp, patch_surface(backend, scan.nodes, scan.ground)
    tree = _grown(backend, surface.graph, even=True)
    return Hierarchy(surface.nodes, tree, 0.0, NONE, xp.zeros(len(scan.ground), bool), surface.graph)


def _inside_out(parts: Parts, scan: Scan, standing: int) -> bool:
    """A room with nothing in it is more likely a solid, whose underside was taken for the ground."""
    if not scan.terrain.thickness or parts.bulging.any():
        return False
    overhead = parts.measures.sizes @ np.maximum(-parts.measures.normals[:, 2], 0)
    return bool(overhead > ROOFED * (len(scan.ground) - standing))
