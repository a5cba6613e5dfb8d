"""The neighbour graph in parts: the very graph that one device would build.

A part first searches its own points, which bounds how far each point's neighbours can be. A point whose ball
of that radius reaches another part is sent there; it becomes a ghost there, and the points inside the ball
become ghosts here. So a far outlier costs k ghosts, where a halo of one width would swallow whole parts.
"""

import math
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..backends.interface.weights import Scales
from ..graph import defaults, weights
from ..graph.build import choose_kernel
from ..graph.near_copies import copy_radius, note_near_copies
from ..graph.network import Network
from ..graph.search import more_neighbours
from ..graph.weights import Kernel
from ..neighbours.spaces import PointSpace
from ..operators.device import DeviceOperator
from ..operators.parts.graph import Halo, Part, Parts
from ..operators.parts.tasks import Spread, in_order, numbers
from ..report import Report
from ..settings import Settings
from .boxes import Boxes, route
from .nodes import Nodes

ROUNDING = 1 + 1e-9  # two parts may round one distance differently


def build_graph(nodes: Nodes, settings: Settings, report: Report) -> tuple[Parts, Kernel]:
    """Does in parts what `pipeline.build_network` does. It deletes `nodes.points` and `nodes.counts`."""
    tasks, size = nodes.chunks.tasks, sum(nodes.sizes.values())
    dimensions = nodes.frame.varying or 1

    def search(k: int | None) -> tuple[Spread, Halo, Spread, np.ndarray]:
        k = min(k or defaults.neighbour_count(size, dimensions), size - 1)
        searched = tasks.each(_search_own, numbers(nodes.sizes), nodes.points, boxes=nodes.boxes, k=k)
        found, asked, balls = tasks.unzip(searched, 3)
        del searched
        halo = Halo(tasks, tasks.each(_exports, nodes.points, asked, tasks.deliver(balls), k=k), nodes.sizes)
        points = halo.exchange(nodes.points)
        found = tasks.each(_search_ghosts, points, found, asked)
        return found, halo, points, _pooled(tasks.collect(tasks.each(weights.sample, found)), nodes.sizes)

    with report.stage("neighbours"):
        found, halo, points, sample = search(settings.n_neighbors)
        radius = copy_radius(sample) if settings.repairs else 0
        if radius and (merged := nodes.merge_near_copies(radius, sample.shape[1], settings.fewest_clusters)):
            note_near_copies(report, merged)
            size -= merged
            found, halo, points, sample = search(settings.n_neighbors)
        if more := more_neighbours(sample, size, dimensions, settings):
            found, halo, points, sample = search(more)
    with report.stage("graph"):
        kernel = choose_kernel(sample, size, dimensions, settings, nodes.frame.scale)
        traits = halo.exchange(tasks.each(_counts_and_scales, found, nodes.counts, kernel=kernel))
        del nodes.points, nodes.counts
        weighed = tasks.each(_weigh, found, traits, halo.ids(), halo.exports, kernel=kernel)
        lists, sent = tasks.unzip(weighed, 2)
        mutual = kernel.affinity == "mutual_neighbors"
        graphs = tasks.each(_symmetrise, numbers(lists), lists, halo.inboxes(sent), mutual=mutual)
        parts = tasks.each(_make_part, graphs, points, traits, nodes.sizes, kernel=kernel, settings=settings)
    return Parts(parts, halo), kernel


def _pooled(samples: Spread, sizes: dict[int, int]) -> np.ndarray:
    """The distances that the kernel is chosen from, to which each part gives its share."""
    rows = []
    for part, sample in samples.items():
        share = min(len(sample), math.ceil(weights.SAMPLE * sizes[part] / sum(sizes.values())))
        rows.append(sample[np.arange(share) * len(sample) // share])
    return np.concatenate(rows)


def _search_own(backend: Backend, part: int, points: Array, boxes: Boxes, k: int) -> tuple[Any, ...]:
    """The neighbours within the part, the points whose balls reach each other part, and those balls."""
    xp, shape = backend.xp, (len(points), k)
    if len(points) > k:
        near = backend.tree_neighbours(points, k)
    else:
        near = Neighbours(xp.zeros(shape, np.int32), xp.full(shape, np.inf))
    squared = near.squared[:, -1] * ROUNDING
    asked = {to: rows for to, rows in route(backend, boxes, points, xp.sqrt(squared)).items() if to != part}
    return near, asked, {to: (points[rows], squared[rows]) for to, rows in asked.items()}


def _exports(backend: Backend, points: Array, asked: Spread, balls: Spread | None, k: int) -> Spread:
    """For each other part, the points that it needs: those whose balls reach it, and those in its balls."""
    xp, exports, space = backend.xp, dict(asked), PointSpace(backend, points)
    for other, (centres, squared) in (balls or {}).items():
        found = space.query(centres, min(k, len(points)))
        inside = found.indices[found.squared <= squared[:, None]]
        exports[other] = xp.unique(xp.concatenate([inside, asked.get(other, inside[:0])]))
    return exports


def _search_ghosts(backend: Backend, points: Array, near: Neighbours, asked: Spread) -> Neighbours:
    """Search again for the points whose balls left the part, among their first neighbours and the ghosts."""
    if not asked:
        return near
    xp, (own, k) = backend.xp, near.indices.shape
    boundary = xp.unique(xp.concatenate(in_order(asked)))
    ghosts = xp.arange(own, len(points), dtype=np.int32)
    among = xp.unique(xp.concatenate([boundary, near.indices[boundary].ravel(), ghosts]))
    again, rows = backend.tree_neighbours(points[among], k), xp.searchsorted(among, boundary)
    found = Neighbours(near.indices.copy(), near.squared.copy())
    found.indices[boundary], found.squared[boundary] = among[again.indices[rows]], again.squared[rows]
    return found


def _counts_and_scales(backend: Backend, found: Neighbours, counts: Array, kernel: Kernel) -> Array:
    """A row of `traits` for each node: its count, and then its scales if the kernel has any."""
    return backend.xp.column_stack([counts, *(weights.local_scales(backend, kernel, found) or ())])


def _scales(traits: Array) -> Scales | None:
    return Scales(*(column.copy() for column in traits.T[1:])) if traits.shape[1] > 1 else None


def _weigh(
    backend: Backend, found: Neighbours, traits: Array, ids: Array, exports: Spread, kernel: Kernel
) -> tuple[tuple[Array, Array], Spread]:
    """The neighbour lists with their weights, and an outbox of the exported nodes' lists, in global ids."""
    indices, _ = found = weights.nearest(backend, kernel, found)
    own, every = _scales(traits[: len(indices)]), _scales(traits)
    values = weights.neighbour_weights(backend, kernel, found, own, every)
    return (indices, values), {to: (ids[indices[nodes]], values[nodes]) for to, nodes in exports.items()}


def _symmetrise(backend: Backend, part: int, lists: tuple, inbox: Spread, mutual: bool) -> Graph:
    """The symmetric graph of the part's own lists and its ghosts' lists, with rows for its own nodes only.

    `symmetrise` needs k valid entries in every list. So a ghost's neighbours outside this part are replaced
    by k + 1 dummy nodes, which are dropped afterwards.
    """
    xp, (own, k) = backend.xp, lists[0].shape
    ghosts = [outbox[part] for outbox in in_order(inbox)]
    size, slots = own + sum(len(ids) for ids, _ in ghosts), xp.arange(k)
    heads = [xp.where(ids >> 32 == part, ids & 0xFFFFFFFF, size + slots) for ids, _ in ghosts]
    dummies = size + (xp.arange(1, k + 2)[:, None] + slots) % (k + 1)  # each lists the other dummies
    indices = xp.concatenate([lists[0], xp.concatenate([*heads, dummies]).astype(np.int32)])
    values = xp.concatenate([lists[1], *(values for _, values in ghosts), xp.ones(dummies.shape, np.float32)])
    graph = backend.symmetrise(indices, values, mutual)
    end = int(graph.indptr[own])
    return Graph(xp.minimum(graph.indptr[: size + 1], end), graph.indices[:end], graph.weights[:end])


def _make_part(
    backend: Backend, graph: Graph, points: Array, traits: Array, own: int, kernel: Kernel, settings: Settings
) -> Part:
    counts, space = traits[:, 0].copy(), PointSpace(backend, points)
    copies = counts if float(counts.max()) > 1 else None
    network = Network.of(backend, graph, copies, space=space, kernel=kernel, scales=_scales(traits))
    return Part.of(DeviceOperator.of(backend, network, settings), own, points, settings.laplacian)
