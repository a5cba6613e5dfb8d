"""The neighbour graph in parts: the very graph that one device would build.

A part first searches itself, which bounds how far each point's neighbours can be. A point whose ball reaches
another part is sent there, and it and the points that its ball holds there become ghosts. So a border is as
wide as each point needs, and a far stray costs k ghosts, where one width for all would swallow whole parts.
"""

import math
from typing import Any

import numpy as np

from ..backends import select
from ..backends.interface import Array, Backend, Graph, Neighbours
from ..backends.interface.weights import Scales
from ..graph import defaults, weights
from ..graph.build import choose_kernel
from ..graph.network import Network
from ..graph.weights import Kernel
from ..neighbours.spaces import PointSpace
from ..operators.device import DeviceOperator
from ..operators.parts.graph import Borders, Part, Parts
from ..operators.parts.tasks import Spread, in_order, numbers
from ..report import Report
from ..settings import Settings
from .boxes import Boxes, route
from .nodes import Nodes

ROUNDING = 1 + 1e-9  # two parts may round one distance differently


def build_graph(nodes: Nodes, settings: Settings, report: Report) -> tuple[Parts, Kernel]:
    """As `pipeline.build_network`. It takes the points and the counts away from `nodes`."""
    tasks, size, dimensions = nodes.chunks.tasks, sum(nodes.sizes.values()), nodes.frame.varying or 1
    k = min(settings.n_neighbors or defaults.neighbour_count(size, dimensions), size - 1)
    with report.stage("neighbours"):
        looked = tasks.each(_look, numbers(nodes.sizes), nodes.points, boxes=nodes.boxes, k=k)
        found, asked, balls = tasks.unzip(looked, 3)
        del looked
        exports = tasks.each(_answer, nodes.points, asked, tasks.deliver(balls), k=k)
        borders = Borders(tasks, exports, nodes.sizes)
        points = borders.exchange(nodes.points)
        found = tasks.each(_look_again, points, found, asked)
        sample = _pooled(tasks.collect(tasks.each(weights.sample, found)), nodes.sizes)
    with report.stage("graph"):
        kernel = choose_kernel(select("cpu", 1), sample, dimensions, settings, nodes.frame.scale)
        traits = borders.exchange(tasks.each(_describe, found, nodes.counts, kernel=kernel))
        del nodes.points, nodes.counts
        weighed = tasks.each(_weigh, found, traits, borders.names(), exports, kernel=kernel)
        (lists, sent), mutual = tasks.unzip(weighed, 2), kernel.affinity == "mutual_neighbors"
        graphs = tasks.each(_symmetrise, numbers(lists), lists, borders.inboxes(sent), mutual=mutual)
        parts = tasks.each(_make_part, graphs, points, traits, nodes.sizes, kernel=kernel, settings=settings)
    return Parts(parts, borders), kernel


def _pooled(samples: Spread, sizes: dict[int, int]) -> Neighbours:
    """The distances that the kernel is chosen from, to which each part gives its share."""
    rows = []
    for part, sample in samples.items():
        share = min(len(sample), math.ceil(weights.SAMPLE * sizes[part] / sum(sizes.values())))
        rows.append(sample[np.arange(share) * len(sample) // share])
    return Neighbours(None, np.concatenate(rows))


def _look(backend: Backend, part: int, points: Array, boxes: Boxes, k: int) -> tuple[Any, ...]:
    """The neighbours within the part, the points whose balls reach each other part, and those balls."""
    xp, shape = backend.xp, (len(points), k)
    if len(points) > k:
        near = backend.tree_neighbours(points, k)
    else:
        near = Neighbours(xp.zeros(shape, np.int32), xp.full(shape, np.inf))
    squared = near.squared[:, -1] * ROUNDING
    asked = {to: rows for to, rows in route(backend, boxes, points, xp.sqrt(squared)).items() if to != part}
    return near, asked, {to: (points[rows], squared[rows]) for to, rows in asked.items()}


def _answer(backend: Backend, points: Array, asked: Spread, balls: Spread | None, k: int) -> Spread:
    """The part's exports: its points that asked another part, and those that the other's balls hold."""
    xp, exports, space = backend.xp, dict(asked), PointSpace(backend, points)
    for other, (centres, squared) in (balls or {}).items():
        found = space.query(centres, min(k, len(points)))
        inside = found.indices[found.squared <= squared[:, None]]
        exports[other] = xp.unique(xp.concatenate([inside, asked.get(other, inside[:0])]))
    return exports


def _look_again(backend: Backend, points: Array, near: Neighbours, asked: Spread) -> Neighbours:
    """The points that asked search once more, among their first neighbours and the ghosts."""
    if not asked:
        return near
    xp, (own, k) = backend.xp, near.indices.shape
    rim, ghosts = xp.unique(xp.concatenate(in_order(asked))), xp.arange(own, len(points), dtype=np.int32)
    among = xp.unique(xp.concatenate([rim, near.indices[rim].ravel(), ghosts]))
    again, rows = backend.tree_neighbours(points[among], k), xp.searchsorted(among, rim)
    found = Neighbours(near.indices.copy(), near.squared.copy())
    found.indices[rim], found.squared[rim] = among[again.indices[rows]], again.squared[rows]
    return found


def _describe(backend: Backend, found: Neighbours, counts: Array, kernel: Kernel) -> Array:
    """Each node's traits: its count, and its scales if the kernel has any."""
    return backend.xp.column_stack([counts, *(weights.local_scales(backend, kernel, found) or ())])


def _scales(traits: Array) -> Scales | None:
    return Scales(*(column.copy() for column in traits.T[1:])) if traits.shape[1] > 1 else None


def _weigh(
    backend: Backend, found: Neighbours, traits: Array, names: Array, exports: Spread, kernel: Kernel
) -> tuple[tuple[Array, Array], Spread]:
    """The lists of neighbours with their weights, and an outbox with the exported nodes' lists, by name."""
    indices, _ = found = weights.nearest(backend, kernel, found)
    own, every = _scales(traits[: len(indices)]), _scales(traits)
    values = weights.neighbour_weights(backend, kernel, found, own, every)
    return (indices, values), {to: (names[indices[nodes]], values[nodes]) for to, nodes in exports.items()}


def _symmetrise(backend: Backend, part: int, lists: tuple, inbox: Spread, mutual: bool) -> Graph:
    """Lists must be full, so spare nodes stand in for a ghost's neighbours elsewhere, and are cut off."""
    xp, (own, k), ghosts = backend.xp, lists[0].shape, [outbox[part] for outbox in in_order(inbox)]
    size, slots = own + sum(len(names) for names, _ in ghosts), xp.arange(k)
    heads = [xp.where(names >> 32 == part, names & 0xFFFFFFFF, size + slots) for names, _ in ghosts]
    spares = size + (xp.arange(1, k + 2)[:, None] + slots) % (k + 1)  # each has the others as its neighbours
    indices = xp.concatenate([lists[0], xp.concatenate([*heads, spares]).astype(np.int32)])
    values = xp.concatenate([lists[1], *(values for _, values in ghosts), xp.ones(spares.shape, np.float32)])
    graph = backend.symmetrise(indices, values, mutual)
    end = int(graph.indptr[own])
    return Graph(xp.minimum(graph.indptr[: size + 1], end), graph.indices[:end], graph.weights[:end])


def _make_part(
    backend: Backend, graph: Graph, points: Array, traits: Array, own: int, kernel: Kernel, settings: Settings
) -> Part:
    every, counts = backend.xp.arange(len(points), dtype=np.int32), traits[:, 0].copy()
    copies, space = counts if float(counts.max()) > 1 else None, PointSpace(backend, points)
    network = Network(every, every, copies, space, graph=graph, kernel=kernel, scales=_scales(traits))
    return Part.of(DeviceOperator.of(backend, network, settings), own, points, settings.laplacian)
