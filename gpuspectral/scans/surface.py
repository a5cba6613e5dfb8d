"""The graph of a scan's surfaces, which is faint across the concave creases where objects meet."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..backends.interface.surfaces import Planes
from ..sparse.graphs import no_edges, within_clusters
from .arrays import dot, quantile, where
from .nodes import Nodes
from .operations import operations
from .operations.rules import Sided
from .terrain import Terrain

PLANE_POINTS = 24  # neighbours in a normal: fewer follow a depth camera's steps, and more blur a crease
LINKS = 8  # neighbours in the graph
SOFTNESS = 0.025  # the depth of crease that weakens an edge e times; a right angle is ten times as deep
PATCH_SOFTNESS = 0.1  # for superpoints, which should stay compact where there is only noise
PATCH_TURN = 3.0  # for them the normal is a feature too, times this, so that convex edges count
VOTERS = 4  # neighbours that say whether a normal is turned as theirs are
FOOT = 2.0  # voxels over the ground, from which a thing borrows the ground's side
SKIRT = 32  # nodes of the ground around each such node, enough for normals that are clear of the crease
ISOLATED = 8  # voxels to its neighbours, in the mean, from which a node lies on no surface
DISORDER = 0.05  # the share of neighbours with opposed normals past which given normals have no sides
FEATURE_NOISE = 4.0  # a feature's unit is its standard deviation and this many usual steps between neighbours
FEATURE_GAIN = 5.0  # a step of one such unit is then a full crease, while print and shading are not


class Surface(NamedTuple):
    """Some of the nodes, with what is known of the surface at each."""

    nodes: Array  # (m,) int32, ascending
    points: Array  # (m, 3)
    normals: Array  # (m, 3) outward
    roughness: Array  # (m,)
    widths: Array  # (m,) the mean distance to the neighbours
    graph: Graph


def object_surface(backend: Backend, nodes: Nodes, ground: Array, terrain: Terrain) -> Surface:
    """Of the nodes that are neither ground nor isolated.

    With no sensor, the ground around their feet lends them a side.
    """
    take, wanted = backend.take_rows, ~ground
    if not nodes.seen and backend.count(ground):
        floor = where(backend, ground)
        feet = where(backend, wanted & (terrain.heights < terrain.thickness + FOOT))
        if len(feet):
            search = backend.tree_search(take(nodes.points, floor))
            skirt = search.nearest(min(SKIRT, len(floor)), take(nodes.points, feet))
            wanted[take(floor, skirt.indices.ravel())] = True
    wide = _surface(backend, nodes, where(backend, wanted), ground, patches=False)
    kept = where(backend, ~ground[wide.nodes] & (wide.widths < ISOLATED))
    if len(kept) == len(wide.nodes):
        return wide
    return Surface._make([*(take(each, kept) for each in wide[:-1]), backend.subgraph(wide.graph, kept)])


def patch_surface(backend: Backend, nodes: Nodes, ground: Array) -> Surface:
    """Of all nodes, for superpoints."""
    return _surface(backend, nodes, backend.xp.arange(len(ground), dtype=np.int32), ground, patches=True)


def weakened(backend: Backend, graph: Graph, labels: Array, factor: float) -> Graph:
    """With the edges between different int32 labels multiplied by `factor`."""
    within = within_clusters(backend, graph, labels)
    return graph.with_weights(backend.xp.where(within, graph.weights, graph.weights * np.float32(factor)))


def _surface(backend: Backend, nodes: Nodes, which: Array, ground: Array, patches: bool) -> Surface:
    xp, points, n = backend.xp, backend.take_rows(nodes.points, which), len(which)
    if n < 2:
        ones = xp.ones(n, np.float32)
        return Surface(which, points, xp.zeros_like(points), ones, ones, no_edges(backend, n))
    neighbours, k = backend.tree_neighbours(points, min(PLANE_POINTS, n - 1)), min(LINKS, n - 1)
    links = xp.ascontiguousarray(neighbours.indices[:, :k])
    facing = None if nodes.facing is None else backend.take_rows(nodes.facing, which)
    if facing is not None and (nodes.seen or _have_sides(backend, facing, neighbours)):
        normals, roughness = backend.fit_planes(points, neighbours.indices, facing)
    else:
        normals, roughness = backend.fit_planes(points, neighbours.indices)
        voters = xp.ascontiguousarray(links[:, :VOTERS])
        normals = operations(backend).outward(Sided(points, normals, roughness, ground[which]), voters)

    creases = operations(backend).creases(points, Planes(normals, roughness), neighbours, k)
    columns = [normals * (np.float32(PATCH_TURN) * (1 - roughness))[:, None]] if patches else []
    if nodes.features is not None:
        columns.append(_scaled(backend, backend.take_rows(nodes.features, which), links))
    features = xp.concatenate(columns, axis=1) if columns else None
    softness = PATCH_SOFTNESS if patches else SOFTNESS
    weights = operations(backend).crease_weights(neighbours, k, creases, features, softness)
    graph = backend.symmetrise(links, weights, False)
    return Surface(which, points, normals, roughness, creases.width, graph)


def _have_sides(backend: Backend, given: Array, neighbours: Neighbours) -> bool:
    """Many programs write normals of any sign, and these cancel in a voxel or oppose their neighbours'."""
    agreement = dot(given, backend.take_rows(given, backend.xp.ascontiguousarray(neighbours.indices[:, 0])))
    return backend.count(agreement <= 0) <= DISORDER * len(given)


def _scaled(backend: Backend, features: Array, links: Array) -> Array:
    """In units of a step that matters, whatever each column's unit, and however many there are."""
    xp = backend.xp
    steps = abs(features - backend.take_rows(features, xp.ascontiguousarray(links[:, -1])))
    scale = FEATURE_NOISE * quantile(backend, steps, 0.75) + features.std(axis=0)
    scale *= np.float32(features.shape[1] ** 0.5 / FEATURE_GAIN)
    return features / xp.where(scale > 0, scale, np.float32(np.inf))
