"""Linking what the neighbour graph leaves apart, by searching the parts' thinned copies (graph/links.py)."""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.weights import Scales
from ..graph import defaults, weights
from ..neighbours.links import LINKS, spanning_tree, thinned
from ..neighbours.spaces import PointSpace
from ..sparse.pieces import Pieces
from .borders import Traits, leaving, paired
from .graph import Nodes, Parts
from .search import Found, fetch, search, with_ghosts
from .tasks import Spread, Tasks, in_order


def widened(tasks: Tasks, parts: Parts, groups: Spread, fragments: Spread, stride: int) -> Parts:
    """With edges from the nodes in fragments to their neighbours in a thinned copy of the points."""
    chosen, points, sizes = tasks.unzip(tasks.each(_thin_groups, parts.points, groups, stride=stride), 3)
    found, ghosts = search(tasks, parts.boxes, points, min(LINKS, sum(tasks.collect(sizes).values()) - 1))
    columns = tasks.each(_describe, found, chosen, parts.nodes)
    linked = tasks.each(_link, parts.graphs, found, columns, fetch(tasks, ghosts, columns), fragments)
    graphs, arcs = tasks.unzip(linked, 2)
    return replace(parts, graphs=graphs, borders=paired(tasks, arcs, earlier=parts.borders))


def piece_tree(tasks: Tasks, parts: Parts, pieces: Pieces) -> scipy.sparse.coo_array:
    """The shortest links that join the pieces, measured on as many points as one part holds."""
    samples = tasks.each(
        _thin_pieces, parts.points, pieces.labels, stride=math.ceil(parts.size / parts.part_size)
    )
    return tasks.collect(tasks.one(_spanning_tree, samples, number=pieces.number))


def _every(backend: Backend, labels: Array, stride: int) -> Array:
    """Labels count across all parts, so most are not in use in this one."""
    distinct, local = backend.xp.unique(labels, return_inverse=True)
    return thinned(backend, backend.group(local.astype(np.int32), len(distinct)), stride)


def _thin_groups(backend: Backend, points: Array, groups: Array, stride: int) -> tuple[Array, Array, int]:
    chosen = _every(backend, groups, stride)
    return chosen, backend.take_rows(points, chosen), len(chosen)


def _describe(backend: Backend, found: Found, chosen: Array, nodes: Nodes) -> tuple[Array, ...]:
    scales = backend.local_scales(found.neighbours, 1, 1)
    if nodes.scales is not None:
        scales = scales._replace(strength=backend.take_rows(nodes.scales.strength, chosen))
    return chosen, nodes.counts[chosen], nodes.strength(backend)[chosen], *scales


def _link(
    backend: Backend, graph: Graph, found: Found, columns: tuple[Array, ...], fetched: Spread, fragment: Array
) -> tuple[Graph, Spread]:
    xp, indices, chosen = backend.xp, found.neighbours.indices, columns[0]
    names, counts, strength, *scales = with_ghosts(backend, columns, fetched)
    values = backend.tuned_weights(
        found.neighbours, Scales(*columns[3:]), Scales(*scales), defaults.SHAPES.sharpness, 1, weights.FLOOR
    )
    wanted = fragment[chosen][:, None]
    rows, slots = xp.nonzero(wanted & (indices < len(chosen)))
    ours, theirs, inner = chosen[rows], chosen[indices[rows, slots]], values[rows, slots]
    wider = backend.assemble(
        xp.concatenate([backend.entry_rows(graph), ours, theirs]),
        xp.concatenate([graph.indices, theirs, ours]),
        xp.concatenate([graph.weights, inner, inner]),
        graph.size,
    )
    return wider, leaving(backend, found, wanted, values, Traits(names, counts, strength))


def _thin_pieces(backend: Backend, points: Array, labels: Array, stride: int) -> tuple[Array, Array]:
    chosen = _every(backend, labels, stride)
    return backend.take_rows(points, chosen), backend.take_rows(labels, chosen)


def _spanning_tree(backend: Backend, samples: Spread, number: int) -> scipy.sparse.coo_array:
    points, labels = map(backend.xp.concatenate, zip(*in_order(samples), strict=True))
    return spanning_tree(backend, PointSpace(backend, points), Pieces(labels, number))
