"""The neighbour graph in parts: the very graph that one device would build.

A part first searches itself, which bounds how far each point's neighbours can be. A point whose ball reaches
another part is sent there, and it and the points that its ball holds there become ghosts. So a border is as
wide as each point needs, and a far stray costs k ghosts, where one width for all would swallow whole parts.
"""

import math
from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..backends.interface.weights import Scales
from ..graph import weights
from ..graph.network import Network
from ..neighbours.spaces import PointSpace
from ..operators.device import DeviceOperator
from ..settings import Settings
from ..sparse.laplacian import pencil_level
from .partition import Cut, route
from .parts import Borders, Part, Parts
from .tasks import Spread, Tasks, in_order, numbers

ROUNDING = 1 + 1e-9  # two parts may round one distance differently


def search(tasks: Tasks, cuts: Cut | int, points: Spread, sizes: Spread, k: int) -> tuple[Any, ...]:
    """The borders, and each part's points with its ghosts, and its own points' neighbours among those."""
    near, asked, balls = tasks.unzip(tasks.each(_look, numbers(points), points, cuts=cuts, k=k), 3)
    borders = Borders(tasks, tasks.each(_answer, points, asked, tasks.deliver(balls), k=k), sizes)
    points = borders.exchange(points)
    return borders, points, tasks.each(_look_again, points, near, asked)


def sample_distances(tasks: Tasks, found: Spread, sizes: dict[int, int]) -> Neighbours:
    """On the host, to choose the kernel from. Each part gives its share."""
    samples, each = tasks.collect(tasks.each(weights.sample, found)), weights.SAMPLE / sum(sizes.values())
    shares = {part: min(len(rows), math.ceil(each * sizes[part])) for part, rows in samples.items()}
    rows = [samples[part][np.arange(share) * len(samples[part]) // share] for part, share in shares.items()]
    return Neighbours(None, np.concatenate(rows))


def connect(
    borders: Borders,
    points: Spread,
    counts: Spread,
    found: Spread,
    kernel: weights.Kernel,
    settings: Settings,
) -> Parts:
    tasks = borders.tasks
    traits = borders.exchange(tasks.each(_describe, found, counts, kernel=kernel))
    weighed = tasks.each(_weigh, found, traits, borders.names(), borders.exports, kernel=kernel)
    lists, outboxes = tasks.unzip(weighed, 2)
    spreads = numbers(lists), lists, borders.inboxes(outboxes), points, traits
    return Parts(tasks.each(_join, *spreads, kernel=kernel, settings=settings), borders)


def _look(backend: Backend, part: int, points: Array, cuts: Cut | int, k: int) -> tuple[Any, ...]:
    """The neighbours within the part, the points whose balls reach each other part, and those balls."""
    xp, shape = backend.xp, (len(points), k)
    if len(points) > k:
        near = backend.tree_neighbours(points, k)
    else:
        near = Neighbours(xp.zeros(shape, np.int32), xp.full(shape, np.inf))
    squared = near.squared[:, -1] * ROUNDING
    asked = {to: rows for to, rows in route(backend, cuts, points, xp.sqrt(squared)).items() if to != part}
    return near, asked, {to: (points[rows], squared[rows]) for to, rows in asked.items()}


def _answer(backend: Backend, points: Array, asked: Spread, balls: Spread | None, k: int) -> Spread:
    """The part's exports."""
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


def _describe(backend: Backend, found: Neighbours, counts: Array, kernel: weights.Kernel) -> Array:
    """Each node's traits: its count, and its scales if the kernel has any."""
    return backend.xp.column_stack([counts, *(weights.local_scales(backend, kernel, found) or ())])


def _scales(traits: Array) -> Scales | None:
    return Scales(*(column.copy() for column in traits.T[1:])) if traits.shape[1] > 1 else None


def _weigh(
    backend: Backend, found: Neighbours, traits: Array, names: Array, exports: Spread, kernel: weights.Kernel
) -> tuple[tuple[Array, Array], Spread]:
    """The lists of neighbours with their weights, and the exported nodes' lists by name."""
    indices, _ = found = weights.nearest(backend, kernel, found)
    values = weights.neighbour_weights(
        backend, kernel, found, _scales(traits[: len(indices)]), _scales(traits)
    )
    return (indices, values), {to: (names[indices[nodes]], values[nodes]) for to, nodes in exports.items()}


def _join(
    backend: Backend,
    part: int,
    lists: tuple[Array, Array],
    inbox: Spread,
    points: Array,
    traits: Array,
    kernel: weights.Kernel,
    settings: Settings,
) -> Part:
    """Lists must be full, so a ghost's neighbours elsewhere are replaced by spare nodes, which are cut off."""
    xp, size, (own, k) = backend.xp, len(points), lists[0].shape
    slots, every = xp.arange(k, dtype=np.int32), [lists]
    for names, values in (outbox[part] for outbox in in_order(inbox)):
        every.append(
            (xp.where(names >> 32 == part, names & 0xFFFFFFFF, size + slots).astype(np.int32), values)
        )
    spares = size + (xp.arange(1, k + 2, dtype=np.int32)[:, None] + slots) % (k + 1)
    indices, values = map(
        xp.concatenate, zip(*every, (spares, xp.ones(spares.shape, np.float32)), strict=True)
    )
    graph = backend.symmetrise(indices, values, kernel.affinity == "mutual_neighbors")
    end = int(graph.indptr[own])
    graph = Graph(xp.minimum(graph.indptr[: size + 1], end), graph.indices[:end], graph.weights[:end])

    nodes, counts = xp.arange(size, dtype=np.int32), traits[:, 0].copy()
    copies, space = counts if float(counts.max()) > 1 else None, PointSpace(backend, points)
    network = Network(nodes, nodes, copies, space, graph=graph, kernel=kernel, scales=_scales(traits))
    operator = DeviceOperator.of(backend, network, settings)
    graph, loops = operator._weighted
    mass = pencil_level(backend, graph, settings.laplacian, counts, loops).mass
    return Part(graph, own, points, counts, counts if operator.by_size else operator._mass, mass)
