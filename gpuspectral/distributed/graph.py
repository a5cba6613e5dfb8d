"""The neighbour graph of all the parts: the one that a single device would build."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph, Level, Neighbours
from ..backends.interface.weights import Scales
from ..graph import weights
from ..graph.build import choose_kernel
from ..graph.network import Network
from ..graph.weights import Kernel
from ..settings import Settings
from ..sparse.laplacian import pencil_level
from .borders import Border, Traits, leaving, outward_weight, paired
from .search import Found, fetch, with_ghosts
from .tasks import Spread, Tasks, in_order


class Nodes(NamedTuple):
    counts: Array  # float32, how many rows each stands for
    scales: Scales | None

    def strength(self, backend: Backend) -> Array:
        return backend.xp.ones_like(self.counts) if self.scales is None else self.scales.strength


class Headcount(NamedTuple):
    size: int
    lightest: float  # the least of the counts


@dataclass(frozen=True)
class Parts:
    """A network that is spread over the workers. No part is empty."""

    boxes: np.ndarray
    part_size: int  # about the most points that one task may hold
    kernel: Kernel
    points: Spread
    nodes: Spread
    graphs: Spread  # among each part's own nodes
    borders: Spread
    headcounts: dict[int, Headcount]

    @property
    def size(self) -> int:
        return sum(each.size for each in self.headcounts.values())

    @property
    def lightest(self) -> float:
        return min(each.lightest for each in self.headcounts.values())


def headcount(backend: Backend, counts: Array) -> Headcount:
    return Headcount(len(counts), float(counts.min()))


def settle_kernel(
    tasks: Tasks, found: Spread, sizes: dict[int, int], dimensions: int, settings: Settings, scale: float
) -> Kernel:
    """One kernel for all, from a sample to which each part gives its share."""
    total = sum(sizes.values())
    samples = tasks.each(_sample, found, share=weights.SAMPLE / total)
    return tasks.collect(tasks.one(_kernel, samples, dimensions=dimensions, settings=settings, scale=scale))


def connect(tasks: Tasks, found: Spread, ghosts: Spread, counts: Spread, kernel: Kernel) -> list[Spread]:
    """Each part's nodes, graph and border."""
    nodes, columns = tasks.unzip(tasks.each(_describe, found, counts, kernel=kernel), 2)
    weighed = tasks.each(_weigh, found, columns, fetch(tasks, ghosts, columns), kernel=kernel)
    graphs, arcs = tasks.unzip(weighed, 2)
    return [nodes, graphs, paired(tasks, arcs, mutual=kernel.affinity == "mutual_neighbors")]


def part_level(
    backend: Backend, graph: Graph, nodes: Nodes, border: Border, laplacian: str, lightest: float
) -> Level:
    """The part's own Laplacian with the whole graph's masses."""
    if float(nodes.counts.max()) > 1:
        graph, _ = Network(graph, None, None, nodes.counts).weighted(backend)
    outward = outward_weight(backend, border, graph.size)
    loops = (nodes.counts - np.float32(lightest)) * nodes.strength(backend)
    return pencil_level(backend, graph, laplacian, nodes.counts, loops + outward)


def _sample(backend: Backend, found: Found, share: float) -> Neighbours:
    size = len(found.neighbours.indices)
    count = min(size, math.ceil(share * size))
    places = (np.arange(count) + np.random.default_rng(0).random(count)) * (size / count)
    rows = backend.from_host(places.astype(np.int32))
    return Neighbours(*(backend.take_rows(each, rows) for each in found.neighbours))


def _kernel(backend: Backend, samples: Spread, dimensions: int, settings: Settings, scale: float) -> Kernel:
    sample = Neighbours(*map(backend.xp.concatenate, zip(*in_order(samples), strict=True)))
    return choose_kernel(backend, sample, dimensions, settings, scale)


def _describe(
    backend: Backend, found: Found, counts: Array, kernel: Kernel
) -> tuple[Nodes, tuple[Array, ...]]:
    scales = weights.local_scales(backend, kernel, found.neighbours)
    return Nodes(counts, scales), (backend.xp.arange(len(counts), dtype=np.int32), counts, *(scales or ()))


def _weigh(
    backend: Backend, found: Found, columns: tuple[Array, ...], fetched: Spread, kernel: Kernel
) -> tuple[Graph, Spread]:
    found = found._replace(neighbours=weights.nearest(backend, kernel, found.neighbours))
    names, counts, *scales = with_ghosts(backend, columns, fetched)
    own, theirs = (Scales(*columns[2:]), Scales(*scales)) if scales else (None, None)
    values = weights.neighbour_weights(backend, kernel, found.neighbours, own, theirs)
    traits = Traits(names, counts, Nodes(counts, theirs).strength(backend))
    arcs = leaving(backend, found, backend.xp.ones(values.shape, bool), values / 2, traits)
    return _inner_graph(backend, found, values, kernel.affinity == "mutual_neighbors"), arcs


def _inner_graph(backend: Backend, found: Found, values: Array, mutual: bool) -> Graph:
    """Lists must be full, so ghosts are replaced by a clique of spare nodes, which is then cut off."""
    xp, indices = backend.xp, found.neighbours.indices
    if not found.ghosts:
        return backend.symmetrise(indices, values, mutual)
    size, k = indices.shape
    slots = xp.arange(k, dtype=np.int32)
    clique = (xp.arange(1, k + 2, dtype=np.int32)[:, None] + slots) % (k + 1)
    lists = xp.concatenate([xp.where(indices < size, indices, size + slots), size + clique])
    graph = backend.symmetrise(lists, xp.concatenate([values, xp.ones(clique.shape, np.float32)]), mutual)
    return backend.subgraph(graph, xp.arange(size, dtype=np.int32))
